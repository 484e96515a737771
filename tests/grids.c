/* Weights that already lie on a type's grid come back as they were, on every back end. */
#include <stdlib.h>

#include "base/util.h"
#include "codec/unpack.h"
#include "rig.h"
#include "synth.h"
#include "tap.h"

#define ROWS 8u
#define COLS 1024u

/* The levels of a source, and the types that can hold them. */
static const struct grid {
    const char *name;
    uint32_t block;
    int low, high;
    const char *holders[8];
} grids[] = {
    { "Q4_0", 32, -8, 7, { "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q8_1" } },
    { "Q5_0", 32, -16, 15, { "Q5_0", "Q5_1", "Q6_0", "Q8_0" } },
    { "Q8_0", 32, -127, 127, { "Q8_0" } },
    { "MXFP4", 32, -7, 7, { "MXFP4", "Q5_0", "Q8_0" } },
    { "Q2_0", 64, -1, 2, { "Q2_0", "Q4_0" } },
    { "BitNet", COLS, -1, 1, { "IQ1_BN", "IQ2_BN" } },
    { "ternary", 256, -1, 1, { "TQ1_0", "TQ2_0", "Q2_0", "Q4_0", "Q8_0" } },
};

static float rounded(float value, enum gk_type_id format)
{
    return format == GK_TYPE_F16    ? gk_from_f16(gk_to_f16(value))
           : format == GK_TYPE_BF16 ? gk_from_bf16(gk_to_bf16(value))
                                    : value;
}

/* Blocks use all the levels, or only some: those near zero, or those far from it. */
static void fill_block(const struct grid *grid, enum gk_type_id format, uint64_t *seed, float *out)
{
    static const float fp4[] = { 0, 1, 2, 3, 4, 6, 8, 12 };
    bool is_fp4 = strcmp(grid->name, "MXFP4") == 0;
    float scale = ldexpf(is_fp4 ? 1 : 1 + synth_uniform(seed), -3 - (int)(synth_next(seed) % 11));
    int reach = synth_next(seed) % 2 ? -grid->low + 1 : 1 + (int)(synth_next(seed) % (unsigned)-grid->low);
    int gap = synth_next(seed) % 4 ? 0 : (int)(synth_next(seed) % (unsigned)GK_MIN(reach, grid->high));

    scale = rounded(synth_next(seed) % 2 ? scale : -scale, GK_TYPE_F16);
    for (uint32_t i = 0; i < grid->block; i++) {
        int level;

        do
            level = grid->low + (int)(synth_next(seed) % (unsigned)(grid->high - grid->low + 1));
        while (abs(level) > reach || abs(level) < gap);
        out[i] = rounded(scale * (is_fp4 ? copysignf(fp4[abs(level)], (float)level) : (float)level), format);
    }
}

static bool comes_back(struct rig *rig, const struct grid *grid, const struct gk_type *type,
                       enum gk_type_id format, enum gk_effort effort, bool informed)
{
    static float weights[ROWS * COLS], importance[COLS];
    struct gk_encoding encoding = gk_encoding_of(gk_id_of(type), effort);
    uint64_t seed = 1000 * type->id + 10 * (unsigned)format + effort;

    for (uint32_t at = 0; at < ROWS * COLS; at += grid->block)
        fill_block(grid, format, &seed, weights + at);
    for (uint32_t col = 0; col < COLS; col++)
        importance[col] = col % 7 ? synth_importance(&seed) : 0;
    rig_encode(rig, type, &encoding, weights, informed ? importance : NULL, ROWS, COLS);
    for (uint32_t i = 0; i < ROWS * COLS; i++) {
        const uint8_t *row = rig->slot->output + i / COLS * gk_row_bytes(type, COLS);
        float back = gk_group_weight(gk_unpack(gk_id_of(type), row, i % COLS / GK_GROUP_WEIGHTS),
                                     (int)(i % GK_GROUP_WEIGHTS));

        if (rounded(back, format) != weights[i]) {
            diag("%s, effort %d, importance %d: weight %u is %a, not %a",
                 gk_type_by_id((uint32_t)format)->name, effort, informed, i, (double)back,
                 (double)weights[i]);
            return false;
        }
    }
    return true;
}

static void test_back_end(struct rig *rig)
{
    static const enum gk_type_id formats[] = { GK_TYPE_F32, GK_TYPE_F16, GK_TYPE_BF16 };

    for (const struct grid *grid = grids; grid < grids + GK_COUNT(grids); grid++) {
        for (const char *const *holder = grid->holders; *holder; holder++) {
            bool exact = true;

            for (unsigned n = 0; n < 9; n++)
                exact &= comes_back(rig, grid, gk_type_by_name(*holder), formats[n / 3],
                                    (enum gk_effort)(n % 3), n % 2);
            ok(exact, "%s: %s holds %s weights exactly, also from F16 and BF16", rig->name, *holder,
               grid->name);
        }
    }
}

/* As in a model that was trained for Q4_0 with F32 scales. */
static void test_unstorable_step(void)
{
    static float weights[COLS];
    struct gk_encoding encoding = gk_encoding_of(GK_TYPE_Q4_0, GK_EFFORT_FAST);
    struct rig rig = rig_open("cpu");
    uint64_t seed = 1;

    for (uint32_t i = 0; i < COLS; i++)
        weights[i] = (float)((int)(synth_next(&seed) % 11) - 5) * 0.0123456f;

    struct gk_distance distance =
        rig_encode(&rig, gk_type_by_id(GK_TYPE_Q4_0), &encoding, weights, NULL, 1, COLS).distance;
    ok(distance.error <= 0x1p-22 * distance.norm, "a step that is no f16 costs only its own rounding");
    rig_close(&rig);
}

int main(void)
{
    for_each_rig(test_back_end);
    test_unstorable_step();
    return done_testing();
}
