/* Every type, to every float type, on every back end: against the reference decoders' known answers, and
 * against rounding worked out here in another way than the library does it. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "rig.h"
#include "synth.h"
#include "tap.h"

#define VECTOR_ROWS 8u
#define VECTOR_COLS 512u
#define VECTOR_WEIGHTS ((size_t)VECTOR_ROWS * VECTOR_COLS)

static const struct format {
    enum gk_type_id id;
    int precision, least_exponent; /* of its normal numbers, as frexp counts */
    double largest;
} formats[] = {
    { GK_TYPE_F16, 11, -13, 65504 },
    { GK_TYPE_BF16, 8, -125, 0x1.fep127 },
    { GK_TYPE_F32, 24, -125, FLT_MAX },
    { GK_TYPE_F64, 53, -1021, DBL_MAX },
};

static struct rig portable;

static double rounded(double value, const struct format *format)
{
    int exponent;

    frexp(value, &exponent);
    exponent = GK_MAX(exponent, format->least_exponent) - format->precision;
    return ldexp(nearbyint(ldexp(value, -exponent)), exponent);
}

static double half_value(enum gk_type_id type, int bits)
{
    int fraction_bits = type == GK_TYPE_F16 ? 10 : 7;
    int bias = type == GK_TYPE_F16 ? 15 : 127, exponent = (bits & 0x7fff) >> fraction_bits;
    int significand = (bits & ((1 << fraction_bits) - 1)) | (exponent ? 1 << fraction_bits : 0);
    double magnitude =
        exponent > 2 * bias ? NAN : ldexp(significand, GK_MAX(exponent, 1) - bias - fraction_bits);
    return bits >> 15 ? -magnitude : magnitude;
}

static double element(enum gk_type_id type, const void *array, size_t i)
{
    if (type == GK_TYPE_F64)
        return ((const double *)array)[i];
    return type == GK_TYPE_F32 ? ((const float *)array)[i] : half_value(type, ((const uint16_t *)array)[i]);
}

/* Either every value is EXACT's, rounded once, or one is out of range and the task is refused. */
static bool converts_right(struct rig *rig, struct gk_task task, const void *input, const double *exact,
                           const struct format *format)
{
    size_t count = (size_t)task.rows * task.cols;
    bool refused = rig_run(rig, task, input).refused, in_range = true;

    for (size_t i = 0; i < count; i++)
        in_range &= fabs(rounded(exact[i], format)) <= format->largest;
    if (refused || !in_range)
        return refused == !in_range;
    for (size_t i = 0; i < count; i++) {
        double want = rounded(exact[i], format), got = element(format->id, rig->slot->output, i);

        if (got != want || !signbit(got) != !signbit(want)) {
            diag("%s to %s, weight %zu: got %a, want %a", task.from->name, task.to->name, i, got, want);
            return false;
        }
    }
    return true;
}

/* Some of the random rows pass f16's range: those must be refused, and are then tried again scaled down. */
static bool matches_vector(struct rig *rig, const struct gk_type *type)
{
    static const float factors[] = { 1, 0x1p-10f, 0.3f };
    size_t size, row_bytes = gk_row_bytes(type, VECTOR_COLS);
    uint8_t *bytes = read_data(&size, "vectors/%s.bin", type->name);
    bool right = size == VECTOR_ROWS * row_bytes;
    float *known = read_data(&size, "vectors/%s.f32", type->name);
    double exact[VECTOR_WEIGHTS];

    for (size_t f = 0; right && f < (type->kind == GK_KIND_FLOAT ? 1 : GK_COUNT(factors)); f++) {
        for (size_t i = 0; i < VECTOR_WEIGHTS; i++)
            exact[i] = type->id == GK_TYPE_F64 ? element(GK_TYPE_F64, bytes, i) : known[i] * factors[f];
        for (const struct format *to = formats; to < formats + GK_COUNT(formats); to++) {
            struct gk_task task = task_of(gk_id_of(type), to->id, VECTOR_ROWS, VECTOR_COLS);

            if (task.from == task.to)
                continue;
            task.factor = factors[f];
            right &= converts_right(rig, task, bytes, exact, to);
            task.rows = 1;
            for (size_t row = 0; row < VECTOR_ROWS; row++)
                right &= converts_right(rig, task, bytes + row * row_bytes, exact + row * VECTOR_COLS, to);
        }
    }
    free(known);
    free(bytes);
    return right;
}

/* Odd counts of rows and blocks: the last warp is partly idle, and rows start at every alignment. */
static bool agrees_on_ragged_shapes(struct rig *rig, const struct gk_type *type)
{
    static const uint32_t shapes[][2] = { { 1, 1 }, { 7, 3 }, { 37, 5 }, { 3, 43 } };
    bool right = true;

    for (size_t s = 0; s < GK_COUNT(shapes); s++) {
        uint32_t rows = shapes[s][0], cols = shapes[s][1] * type->block_weights;
        uint8_t *bytes = malloc(rows * gk_row_bytes(type, cols));

        synth_rows(type, rows, cols, s, bytes);
        for (size_t f = 0; f < GK_COUNT(formats); f++) {
            struct gk_task task = task_of(gk_id_of(type), formats[f].id, rows, cols);

            right &= !rig_run(rig, task, bytes).refused && !rig_run(&portable, task, bytes).refused &&
                     memcmp(rig->slot->output, portable.slot->output, task_output_bytes(task)) == 0;
        }
        right &= !rig_run(rig, task_of(gk_id_of(type), GK_TYPE_NONE, rows, cols), bytes).refused;
        free(bytes);
    }
    return right;
}

/* Every finite number of a 16-bit FORMAT widens exactly, and around every midpoint between two of them,
 * f32 and f64 round to the right side. An f64 just off a midpoint is what rounding twice gets wrong. */
static bool rounds_at_every_tie(struct rig *rig, const struct format *format)
{
    enum {
        COUNT = 0x8000
    };
    uint16_t *bits = calloc(COUNT, sizeof *bits);
    static float floats[COUNT];
    static double exact[COUNT];
    uint32_t finite = format->id == GK_TYPE_F16 ? 0x7c00 : 0x7f80;

    for (uint32_t i = 0; i < finite; i++) {
        bits[i] = (uint16_t)(i | (i / 2 % 2) << 15);
        exact[i] = half_value(format->id, bits[i]);
    }

    bool right = converts_right(rig, task_of(format->id, GK_TYPE_F32, 1, finite), bits, exact, &formats[2]);
    for (int side = -1; side <= 1; side++) {
        for (uint32_t i = 0; i < finite - 1; i++) {
            double below = half_value(format->id, bits[i]);
            double middle = (below + copysign(half_value(format->id, bits[i + 1]), below)) / 2;

            exact[i] = middle * (1 + side * 0x1p-45);
            floats[i] = side ? nextafterf((float)middle, (float)side * INFINITY) : (float)middle;
        }
        right &= converts_right(rig, task_of(GK_TYPE_F64, format->id, 1, finite - 1), exact, exact, format);
        for (uint32_t i = 0; i < finite - 1; i++)
            exact[i] = floats[i];
        right &= converts_right(rig, task_of(GK_TYPE_F32, format->id, 1, finite - 1), floats, exact, format);
    }
    free(bits);
    return right;
}

static bool refuses_at_the_edges(struct rig *rig)
{
    static const double edges[] = { 65519.996, 65520,   -65520, 0x1.fefffep127, 0x1.ffp127,
                                    FLT_MAX,   0x1p128, 1e300,  INFINITY,       NAN };
    bool right = true;

    for (size_t e = 0; e < GK_COUNT(edges); e++) {
        for (size_t at = 0; at < 7; at += 3) {
            double values[7] = { 0 }, widened[7] = { 0 };
            float floats[7] = { 0 };

            values[at] = edges[e];
            widened[at] = floats[at] = (float)edges[e];
            for (const struct format *to = formats; to->id != GK_TYPE_F64; to++)
                right &= converts_right(rig, task_of(GK_TYPE_F64, to->id, 1, 7), values, values, to) &&
                         converts_right(rig, task_of(GK_TYPE_F32, to->id, 1, 7), floats, widened, to);
            right &=
                rig_run(rig, task_of(GK_TYPE_F64, GK_TYPE_NONE, 1, 7), values).refused == !isfinite(edges[e]);
        }
    }
    return right;
}

/* All bits set makes every float scale a NaN. Only NVFP4 has no scale that can be one. */
static bool refuses_nan_scale(struct rig *rig, const struct gk_type *type)
{
    uint8_t bytes[1024];

    memset(bytes, 0xff, sizeof bytes);
    return rig_run(rig, task_of(gk_id_of(type), GK_TYPE_NONE, 1, type->block_weights), bytes).refused ==
           (type->id != GK_TYPE_NVFP4);
}

static void test_back_end(struct rig *rig)
{
    const struct gk_type *type;

    for (size_t i = 0; (type = gk_type_at(i)); i++) {
        if (type->kind == GK_KIND_INTEGER)
            continue;
        ok(matches_vector(rig, type), "%s: %s decodes to the known answers, signs of zero included",
           rig->name, type->name);
        ok(refuses_nan_scale(rig, type), "%s: %s is refused just when a scale is NaN", rig->name, type->name);
        if (strcmp(rig->name, portable.name) != 0)
            ok(agrees_on_ragged_shapes(rig, type), "%s: %s gives the portable code's bytes on ragged shapes",
               rig->name, type->name);
    }
    ok(rounds_at_every_tie(rig, &formats[0]), "%s: F16 is rounded once, to nearest even", rig->name);
    ok(rounds_at_every_tie(rig, &formats[1]), "%s: BF16 is rounded once, to nearest even", rig->name);
    ok(refuses_at_the_edges(rig), "%s: exactly the values that would round to infinity are refused",
       rig->name);
}

int main(void)
{
    portable = rig_open("cpu:portable");
    for_each_rig(test_back_end);
    rig_close(&portable);
    return done_testing();
}
