/* Every encoder: its error, its format's rules, awkward weights, and the same bytes everywhere. */
#include <stdlib.h>

#include "base/util.h"
#include "codec/unpack.h"
#include "model/header.h"
#include "objective.h"
#include "rig.h"
#include "synth.h"
#include "tap.h"

#define COLS 768u
#define SOURCE_ROWS 4u
#define SOURCE_COLS 512u
#define VECTOR_ROWS 8u
#define MOST_BYTES (ROWS * COLS * 5 / 4)

enum row_kind {
    USUAL,
    USUAL_TOO,
    OUTLIERS,
    ONE_SIDED,
    SPARSE,
    ZEROS,
    CONSTANT,
    FADING, /* from 1e-8 down into the subnormals */
    SMALL,  /* where f16 scales are subnormal */
    LARGE,  /* up to the type's limit */
    ON_A_GRID,
    TERNARY,
    ROWS
};

static struct rig portable, best;

static float awkward_weight(enum row_kind kind, uint32_t col, float limit, uint64_t *seed)
{
    float usual = synth_weight(seed);

    switch (kind) {
    case OUTLIERS:
        return col % 97 ? usual : 300 * usual;
    case ONE_SIDED:
        return (col < 256 ? 1.0f : -1.0f) + usual;
    case SPARSE:
        return col % 61 ? -0.0f : usual;
    case ZEROS:
        return col % 2 ? 0.0f : -0.0f;
    case CONSTANT:
        return col < 256 ? 0.37f : -0.37f;
    case FADING:
        return copysignf(powf(10, -8 - 36 * (float)col / COLS), usual);
    case SMALL:
        return usual * 1e-3f;
    case LARGE:
        return copysignf(nextafterf(limit, 0) * (col < 256 ? 1 : synth_uniform(seed)), usual);
    case ON_A_GRID:
        return (float)((int)(synth_next(seed) % (2 * (col / 32 % 7) + 3)) - (int)(col / 32 % 7) - 1) / 64;
    case TERNARY:
        return (float)((int)(synth_next(seed) % 3) - 1) * 0.03f;
    default:
        return usual;
    }
}

struct input {
    float weights[ROWS * COLS], importance[COLS];
};

/* The first 256 columns have no importance, and the last 256 span the whole range of f32. */
static void make_input(const struct gk_type *type, struct input *input)
{
    float limit = gk_encoding_of(gk_id_of(type), GK_EFFORT_DEFAULT).limit;
    uint64_t seed = type->id;

    for (uint32_t i = 0; i < ROWS * COLS; i++)
        input->weights[i] = awkward_weight((enum row_kind)(i / COLS), i % COLS, limit, &seed);
    for (uint32_t col = 0; col < COLS; col++)
        input->importance[col] = col < 256   ? 0
                                 : col < 512 ? synth_importance(&seed)
                                             : powf(10, 82 * synth_uniform(&seed) - 44);
}

static struct gk_outcome encode(struct rig *rig, const struct gk_type *type, enum gk_effort effort,
                                const float *weights, const float *importance, uint32_t rows, uint32_t cols)
{
    struct gk_encoding encoding = gk_encoding_of(gk_id_of(type), effort);

    return rig_encode(rig, type, &encoding, weights, importance, rows, cols);
}

static float decoded(const struct gk_type *type, const uint8_t *bytes, uint32_t i)
{
    const uint8_t *row = bytes + i / COLS * gk_row_bytes(type, COLS);

    return gk_group_weight(gk_unpack(gk_id_of(type), row, i % COLS / GK_GROUP_WEIGHTS),
                           (int)(i % GK_GROUP_WEIGHTS));
}

static bool is_near(double got, double want)
{
    return fabs(got - want) <= 1e-9 * want;
}

struct answer {
    uint8_t bytes[MOST_BYTES];
    struct gk_distance distance;
};

/* The portable code's, a row at a time. It is slow, so each is worked out once. */
static const struct answer *portable_answer(const struct gk_type *type, enum gk_effort effort,
                                            const float *weights, const float *importance)
{
    static struct answer answers[GK_TYPE_COUNT][GK_EFFORT_MAX + 1][2];
    struct answer *answer = &answers[type - gk_type_at(0)][effort][importance != NULL];
    size_t row_bytes = gk_row_bytes(type, COLS);

    for (uint32_t row = answer->distance.norm > 0 ? ROWS : 0; row < ROWS; row++) {
        gk_add_distance(&answer->distance,
                        encode(&portable, type, effort, weights + row * COLS, importance, 1, COLS).distance);
        memcpy(answer->bytes + row * row_bytes, portable.slot->output, row_bytes);
    }
    return answer;
}

static bool gives_portable_answer(struct rig *rig, const struct gk_type *type, enum gk_effort effort,
                                  bool informed)
{
    static struct input input;
    const float *importance = informed ? input.importance : NULL;
    size_t row_bytes = gk_row_bytes(type, COLS);

    make_input(type, &input);

    const struct answer *answer = portable_answer(type, effort, input.weights, importance);
    struct gk_outcome outcome = encode(rig, type, effort, input.weights, importance, ROWS, COLS);
    struct gk_distance got = outcome.distance, want = answer->distance;
    for (size_t at = 0; at < ROWS * row_bytes; at++) {
        if (rig->slot->output[at] != answer->bytes[at]) {
            diag("effort %d, importance %d: row %zu differs at byte %zu", effort, informed, at / row_bytes,
                 at % row_bytes);
            return false;
        }
    }
    return !outcome.refused && is_near(got.error, want.error) && is_near(got.norm, want.norm) &&
           is_near(got.weighted_error, want.weighted_error) && is_near(got.weighted_norm, want.weighted_norm);
}

static bool gives_portable_answers(struct rig *rig, const struct gk_type *type)
{
    return gives_portable_answer(rig, type, GK_EFFORT_FAST, false) &&
           gives_portable_answer(rig, type, GK_EFFORT_DEFAULT, true) &&
           gives_portable_answer(rig, type, GK_EFFORT_MAX, false);
}

static bool refuses_what_does_not_fit(struct rig *rig, const struct gk_type *type)
{
    const float bad[] = { 1e9f, -gk_encoding_of(gk_id_of(type), GK_EFFORT_FAST).limit, NAN, INFINITY };
    bool refused = true;

    for (size_t i = 0; i < GK_COUNT(bad); i++) {
        float weights[256] = { [200] = bad[i] };
        refused &= encode(rig, type, GK_EFFORT_FAST, weights, NULL, 1, 256).refused;
    }
    return refused;
}

static void test_back_end(struct rig *rig)
{
    const struct gk_type *type;

    for (size_t i = 0; (type = gk_type_at(i)); i++) {
        if (!gk_is_quantized(type))
            continue;
        ok(gives_portable_answers(rig, type),
           "%s: %s has the bytes and the error that the portable code gives row by row", rig->name,
           type->name);
        ok(refuses_what_does_not_fit(rig, type), "%s: %s refuses weights that it cannot hold", rig->name,
           type->name);
    }
}

/* The second half of each known answer is the reference quantizer's encoding of the source. */
static void test_against_reference(const struct gk_type *type)
{
    size_t size;
    float *source = read_data(&size, "vectors/source.f32"),
          *importance = read_data(&size, "vectors/importance.f32");
    uint8_t *reference = read_data(&size, "vectors/%s.bin", type->name);
    size_t row_bytes = size / VECTOR_ROWS;
    double ratios[3] = { 0 };

    for (enum gk_effort effort = GK_EFFORT_FAST; effort <= GK_EFFORT_MAX; effort++) {
        encode(&best, type, effort, source, importance, SOURCE_ROWS, SOURCE_COLS);
        for (uint32_t row = 0; row < SOURCE_ROWS; row++) {
            const float *weights = source + row * SOURCE_COLS;

            ratios[effort] +=
                objective(type, best.slot->output + row * row_bytes, weights, importance, 1, SOURCE_COLS) /
                objective(type, reference + (SOURCE_ROWS + row) * row_bytes, weights, importance, 1,
                          SOURCE_COLS) /
                SOURCE_ROWS;
        }
    }
    if (!ok(ratios[GK_EFFORT_FAST] < 1.1 && ratios[GK_EFFORT_DEFAULT] < 1 &&
                ratios[GK_EFFORT_MAX] <= ratios[GK_EFFORT_FAST],
            "%s has less error than the reference quantizer's, and no more for more effort", type->name))
        diag("fast %.3f, default %.3f, max %.3f", ratios[0], ratios[1], ratios[2]);
    free(reference);
    free(importance);
    free(source);
}

static bool obeys_rules(const struct gk_type *type, const uint8_t *block)
{
    enum gk_type_id id = gk_id_of(type);
    bool obeys = true;
    int block_sum = 0;

    for (uint32_t g = 0; g < type->block_weights / GK_GROUP_WEIGHTS; g++) {
        struct gk_group group = gk_unpack(id, block, g);
        int sum = 0;

        for (int n = 0; n < GK_GROUP_WEIGHTS; n++) {
            int code = gk_code_at(group.codes, n);

            sum += code;
            obeys &= code > -128 && (id != GK_TYPE_TQ2_0 || code < 2) && isfinite(gk_group_weight(group, n));
        }
        if (id == GK_TYPE_Q2_K || id == GK_TYPE_Q4_K || id == GK_TYPE_Q5_K || id == GK_TYPE_IQ1_S)
            obeys &= fabsf(group.scale) * (id == GK_TYPE_IQ1_S ? 8.0f : 1.0f) <= GK_F16_MAX &&
                     fabsf(group.offset) <= GK_F16_MAX;
        obeys &= id != GK_TYPE_Q8_K || (int16_t)gk_load_u16(block + 260 + 2 * g, 1) == sum;
        obeys &= id != GK_TYPE_NVFP4 || block[g] <= 0x7e;
        block_sum += sum;
    }
    if (id == GK_TYPE_Q8_1) {
        float sum = gk_from_f16(gk_load_u16(block, 1)) * (float)block_sum;
        obeys &= fabsf(sum) <= GK_F16_MAX && gk_load_u16(block + 2, 1) == gk_to_f16(sum);
    }
    return obeys && (id != GK_TYPE_MXFP4 || block[0] <= 252);
}

static bool row_obeys_rules(const struct gk_type *type, const uint8_t *row)
{
    bool obeys = true;
    int sum = 0;

    if (type->kind == GK_KIND_MAINLINE) {
        for (size_t at = 0; at < gk_row_bytes(type, COLS); at += type->block_bytes)
            obeys &= obeys_rules(type, row + at);
        return obeys;
    }
    for (uint32_t i = 0; i < COLS; i++) {
        int code = gk_code_at(gk_unpack(gk_id_of(type), row, i / GK_GROUP_WEIGHTS).codes,
                              (int)(i % GK_GROUP_WEIGHTS));

        sum += code;
        obeys &= code > -128 && (type->id != GK_TYPE_IQ2_BN || code < 2) && isfinite(decoded(type, row, i));
    }
    return obeys && (type->id != GK_TYPE_Q8_KV || memcmp(row + 4, &sum, sizeof sum) == 0);
}

static double relative_error(const struct gk_type *type, const uint8_t *bytes, const float *weights,
                             uint32_t first, uint32_t count)
{
    double error = 0, norm = 0;

    for (uint32_t i = first; i < first + count; i++) {
        error += pow((double)weights[i] - decoded(type, bytes, i), 2);
        norm += pow(weights[i], 2);
    }
    return error > 0 ? sqrt(error / norm) : 0;
}

/* The fewest bits cannot say that most weights are zero, NVFP4 has no small scales, and no type has tiny
 * ones. */
static double tolerated_error(const struct gk_type *type, enum row_kind kind)
{
    double bits = fmin(8.0 * type->block_bytes / type->block_weights, 7.5);

    if (kind == FADING || (kind == SMALL && type->id == GK_TYPE_NVFP4))
        return 1;
    if (kind == TERNARY &&
        (type->id == GK_TYPE_TQ1_0 || type->id == GK_TYPE_TQ2_0 || strstr(type->name, "_BN") ||
         (type->kind == GK_KIND_MAINLINE && strstr(type->name, "_K"))))
        return 0.01;
    if (kind == OUTLIERS || kind == SPARSE)
        return bits < 2.3 ? 1 : bits < 4 ? 0.75 : type->id == GK_TYPE_IQ4_KT ? 0.25 : 0.15;
    return 2.4 * pow(2, -0.85 * bits) + (type->id == GK_TYPE_MXFP4 || type->id == GK_TYPE_NVFP4 ? 0.1 : 0);
}

static void test_awkward_weights(const struct gk_type *type)
{
    static struct input input;
    static uint8_t plain[MOST_BYTES];
    const uint8_t *informed = best.slot->output;
    size_t row_bytes = gk_row_bytes(type, COLS);
    bool lawful = true, as_plain = true, bounded = true;

    make_input(type, &input);

    struct gk_outcome outcome = encode(&best, type, GK_EFFORT_DEFAULT, input.weights, NULL, ROWS, COLS);
    memcpy(plain, best.slot->output, ROWS * row_bytes);
    encode(&best, type, GK_EFFORT_DEFAULT, input.weights, input.importance, ROWS, COLS);
    for (size_t at = 0; at < ROWS * row_bytes; at += row_bytes)
        lawful &= row_obeys_rules(type, plain + at) && row_obeys_rules(type, informed + at);
    for (uint32_t row = 0; row < ROWS; row++) {
        double error = relative_error(type, plain, input.weights, row * COLS, COLS);

        as_plain &= memcmp(plain + row * row_bytes, informed + row * row_bytes, gk_row_bytes(type, 256)) == 0;
        if (error > tolerated_error(type, (enum row_kind)row)) {
            diag("row %u has a relative error of %g", row, error);
            bounded = false;
        }
    }
    ok(!outcome.refused && lawful, "%s obeys its format's rules on weights from subnormal to its limit",
       type->name);
    ok(bounded && relative_error(type, plain, input.weights, ZEROS * COLS, COLS) == 0,
       "%s follows awkward rows, and keeps zeros exactly", type->name);
    if (type->header_bytes)
        ok(relative_error(type, informed, input.weights, 0, 256) < tolerated_error(type, USUAL),
           "%s fits blocks without importance too", type->name);
    else
        ok(as_plain, "%s fits blocks without importance as it does without a matrix", type->name);
    ok(is_near(sqrt(outcome.distance.error / outcome.distance.norm),
               relative_error(type, plain, input.weights, 0, ROWS * COLS)),
       "%s reports the error of the bytes it wrote", type->name);
    if (type->id == GK_TYPE_Q4_0 || type->id == GK_TYPE_Q5_0)
        ok(relative_error(type, plain, input.weights, ON_A_GRID * COLS, COLS) == 0 &&
               relative_error(type, informed, input.weights, ON_A_GRID * COLS, COLS) == 0,
           "%s finds the grid that weights are already on", type->name);
}

int main(void)
{
    const struct gk_type *type;

    portable = rig_open("cpu:portable");
    best = rig_open("cpu");
    for (size_t i = 0; (type = gk_type_at(i)); i++) {
        if (gk_is_quantized(type)) {
            test_against_reference(type);
            test_awkward_weights(type);
        }
    }
    for_each_rig(test_back_end);
    rig_close(&best);
    rig_close(&portable);
    return done_testing();
}
