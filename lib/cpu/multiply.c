/* Products on the CPU. A GPU's kernels differ in how they share out the work, but all that shows in a result
 * is the layout that they read, and what they round. */
#include "base/util.h"
#include "codec/activations.h"
#include "codec/tile_rounding.h"
#include "codec/unpack.h"
#include "cpu/kernels.h"
#include "cpu/tiled_rows.h"

/* Groups of a row that are unpacked at a time, and then serve every vector. */
#define GROUPS 64u

/* Half a group: wider vectors go through memory unless the CPU has AVX-512. */
#define LANES 8u
typedef float f32x8 __attribute__((vector_size(4 * LANES)));

typedef void unpack_fn(const uint8_t *row, uint32_t first, uint32_t count, struct gk_group *out);

#define UNPACK(name, codec, ...)                                                                         \
    static void unpack_##codec(const uint8_t *row, uint32_t first, uint32_t count, struct gk_group *out) \
    {                                                                                                    \
        for (uint32_t n = 0; n < count; n++)                                                             \
            out[n] = gk_unpack(GK_TYPE_##name, row, first + n);                                          \
    }
GK_QUANTIZED_TYPES(UNPACK)

static unpack_fn *unpacker_of(enum gk_type_id type)
{
    switch (type) {
#define CASE(name, codec, ...) \
    case GK_TYPE_##name:       \
        return unpack_##codec;
        GK_QUANTIZED_TYPES(CASE)
    default:
        __builtin_unreachable();
    }
}

static float activation_at(enum gk_type_id type, const uint8_t *activations, size_t at)
{
    if (type == GK_TYPE_F32)
        return ((const float *)activations)[at];

    uint16_t bits = ((const uint16_t *)activations)[at];
    return type == GK_TYPE_F16 ? gk_from_f16(bits) : gk_from_bf16(bits);
}

static void round_run(float *run)
{
    float largest = 0;

    for (int n = 0; n < GK_ACTIVATION_RUN; n++)
        largest = GK_MAX(largest, fabsf(run[n]));

    struct gk_activation_scale by = gk_activation_scale_of(largest);
    for (int n = 0; n < GK_ACTIVATION_RUN; n++)
        run[n] = by.scale * rintf(run[n] * by.inverse);
}

static void prepare(const struct gk_product *product, const uint8_t *activations, size_t first, float *out)
{
    size_t count = (size_t)product->batch * product->cols;

    for (size_t at = 0; at < count; at++)
        out[at] = activation_at(gk_id_of(product->activation_type), activations, first + at);
    if (gk_rounding_of(product->kernel) == GK_ROUNDS_TO_Q8_1)
        for (size_t at = 0; at < count; at += GK_ACTIVATION_RUN)
            round_run(out + at);
    if (gk_rounding_of(product->kernel) == GK_ROUNDS_TO_BF16)
        for (size_t at = 0; at < count; at++)
            out[at] = gk_nearest_bf16(out[at]);
}

static void expand_to_bf16(const struct gk_group *groups, uint32_t count, unsigned middle_code,
                           float *restrict out)
{
    for (size_t g = 0; g < count; g++) {
        struct gk_bf16_line line = gk_bf16_line_of(groups[g], middle_code);
        int8_t codes[GK_GROUP_WEIGHTS];

        memcpy(codes, &groups[g].codes, sizeof codes);
        for (size_t n = 0; n < GK_GROUP_WEIGHTS; n++)
            out[g * GK_GROUP_WEIGHTS + n] = gk_bf16_weight(line, codes[n]);
    }
}

static void expand(const struct gk_group *groups, uint32_t count, float *restrict out)
{
    int8_t codes[GROUPS * GK_GROUP_WEIGHTS];

    for (size_t n = 0; n < count; n++)
        memcpy(codes + n * GK_GROUP_WEIGHTS, &groups[n].codes, GK_GROUP_WEIGHTS);
    for (size_t at = 0; at < (size_t)count * GK_GROUP_WEIGHTS; at++)
        out[at] = codes[at];
    for (size_t n = 0; n < count; n++)
        for (size_t at = n * GK_GROUP_WEIGHTS; at < (n + 1) * GK_GROUP_WEIGHTS; at++)
            out[at] = groups[n].scale * out[at] - groups[n].offset;
}

/* COUNT is whole runs. The lanes are added in one order, so every instruction set gives the same bits. */
static float dot(const float *weights, const float *activations, size_t count)
{
    f32x8 sums[GK_ACTIVATION_RUN / LANES] = { 0 };
    float sum = 0;

    for (size_t run = 0; run < count; run += GK_ACTIVATION_RUN) {
        GK_UNROLL
        for (size_t part = 0; part < GK_COUNT(sums); part++) {
            f32x8 x, y;

            memcpy(&x, weights + run + part * LANES, sizeof x);
            memcpy(&y, activations + run + part * LANES, sizeof y);
            sums[part] += x * y;
        }
    }

    f32x8 all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (unsigned lane = 0; lane < LANES; lane++)
        sum += all[lane];
    return sum;
}

static void multiply_row(const struct gk_product *product, const uint8_t *matrix, uint32_t row,
                         const float *activations, float *out)
{
    unpack_fn *unpack = unpacker_of(gk_id_of(product->type));
    unsigned middle_code = gk_packing_of(gk_id_of(product->type)).middle_code;
    uint32_t row_groups = product->cols / GK_GROUP_WEIGHTS;
    struct gk_group groups[GROUPS];
    float weights[GROUPS * GK_GROUP_WEIGHTS];

    for (uint32_t first = 0; first < row_groups; first += GROUPS) {
        uint32_t count = GK_MIN(GROUPS, row_groups - first);

        if (gk_takes_tiles(product->kernel))
            gk_unpack_tiled_row(product, matrix, row, first, count, groups);
        else
            unpack(matrix + row * gk_row_bytes(product->type, product->cols), first, count, groups);
        if (gk_rounding_of(product->kernel) == GK_ROUNDS_TO_BF16)
            expand_to_bf16(groups, count, middle_code, weights);
        else
            expand(groups, count, weights);
        for (size_t vector = 0; vector < product->batch; vector++) {
            float *sum = out + vector * product->rows;
            const float *piece = activations + vector * product->cols + (size_t)first * GK_GROUP_WEIGHTS;

            *sum = (first ? *sum : 0) + dot(weights, piece, (size_t)count * GK_GROUP_WEIGHTS);
        }
    }
}

void GK_FOR_THIS_ISA(gk_multiply)(const struct gk_product *product, const struct gk_product_buffers *buffers)
{
    size_t row_bytes = gk_row_bytes(product->type, product->cols);
    float *activations = (float *)buffers->scratch;

    for (size_t expert = 0; expert < product->experts; expert++) {
        prepare(product, buffers->activations, expert * product->batch * product->cols, activations);
        for (uint32_t row = 0; row < product->rows; row++)
            multiply_row(product, buffers->weights + expert * product->rows * row_bytes, row, activations,
                         buffers->out + expert * product->batch * product->rows + row);
    }
}
