/* Any type to a float type, through a batch of f32 values that stays in the first-level cache. */
#include "base/util.h"
#include "codec/unpack.h"
#include "cpu/kernels.h"
#include "cpu/neon.h"

/* A multiple of every block length. */
#define BATCH 1024u

typedef int8_t i8x16 __attribute__((vector_size(16)));
typedef int16_t i16x16 __attribute__((vector_size(32)));
typedef int32_t i32x16 __attribute__((vector_size(64)));
typedef float f32x16 __attribute__((vector_size(64)));

/* COUNT weights of the row at ROW, from FIRST on. */
typedef void load_fn(const uint8_t *row, size_t first, unsigned count, enum gk_type_id target, float *out);

#ifdef GK_NEON
GK_CODEC void expand_group(struct gk_group group, float *out)
{
    GK_UNROLL
    for (uint32_t n = 0; n < GK_GROUP_WEIGHTS; n += 4) {
        uint32x4_t places = (uint32x4_t){ 0, 1, 2, 3 } + n;
        gk_lane codes = gk_picked_bytes((int8x16_t)gk_codes_bytes(group.codes), places << 24 | GK_PICK_TOP);
        uint32x4_t signs = group.minus_zeros << (31 - places) & 0x80000000u;

        gk_put_across(out + n, group.scale * (gk_lane)((uint32x4_t)codes | signs) - group.offset);
    }
}

/* Unrolled over a block, its groups share their loads and the work on its scales. */
GK_CODEC void load_blocks(enum gk_type_id type, const uint8_t *row, size_t first, size_t count,
                          float *restrict out)
{
    const size_t groups = gk_packing_of(type).block_groups, length = groups * GK_GROUP_WEIGHTS;

    for (size_t index = first / length; index * length < first + count; index++, out += length) {
        struct gk_block block = gk_block_at(type, row, (uint32_t)index);

        GK_UNROLL
        for (size_t group = 0; group < groups; group++)
            expand_group(gk_unpack_block(type, block, (unsigned)group), out + group * GK_GROUP_WEIGHTS);
    }
}

#define LOAD_QUANTIZED(name, codec, ...)                                                               \
    static void load_##codec(const uint8_t *row, size_t first, unsigned count, enum gk_type_id target, \
                             float *out)                                                               \
    {                                                                                                  \
        (void)target;                                                                                  \
        load_blocks(GK_TYPE_##name, row, first, count, out);                                           \
    }
#else
GK_CODEC void expand_group(struct gk_group group, float *out)
{
    i8x16 codes;

    if (group.minus_zeros) {
        for (int n = 0; n < GK_GROUP_WEIGHTS; n++)
            out[n] = gk_group_weight(group, n);
        return;
    }
    /* Widening in two steps is what compilers turn into vector instructions. */
    memcpy(&codes, &group.codes, sizeof codes);
    i32x16 wide = __builtin_convertvector(__builtin_convertvector(codes, i16x16), i32x16);
    f32x16 weights = group.scale * __builtin_convertvector(wide, f32x16) - group.offset;
    memcpy(out, &weights, sizeof weights);
}

#define LOAD_QUANTIZED(name, codec, ...)                                                               \
    static void load_##codec(const uint8_t *row, size_t first, unsigned count, enum gk_type_id target, \
                             float *out)                                                               \
    {                                                                                                  \
        (void)target;                                                                                  \
        for (unsigned at = 0; at < count; at += GK_GROUP_WEIGHTS)                                      \
            expand_group(gk_unpack(GK_TYPE_##name, row, (uint32_t)((first + at) / GK_GROUP_WEIGHTS)),  \
                         out + at);                                                                    \
    }
#endif
GK_QUANTIZED_TYPES(LOAD_QUANTIZED)

static void load_f32(const uint8_t *row, size_t first, unsigned count, enum gk_type_id target, float *out)
{
    (void)target;
    memcpy(out, (const float *)row + first, count * sizeof *out);
}

static void load_f16(const uint8_t *row, size_t first, unsigned count, enum gk_type_id target, float *out)
{
    const uint16_t *in = (const uint16_t *)row + first;
    unsigned i = 0;

    (void)target;
#ifdef __F16C__
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(out + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(in + i))));
#elif defined(GK_NEON)
    for (size_t at = 0; at < count / 8 * 8; at += 8, i += 8) {
        float16x8_t halves = (float16x8_t)vld1q_u16(in + at);

        vst1q_f32(out + at, vcvt_f32_f16(vget_low_f16(halves)));
        vst1q_f32(out + at + 4, vcvt_high_f32_f16(halves));
    }
#endif
    for (; i < count; i++)
        out[i] = gk_from_f16(in[i]);
}

static void load_bf16(const uint8_t *row, size_t first, unsigned count, enum gk_type_id target, float *out)
{
    (void)target;
    for (unsigned i = 0; i < count; i++)
        out[i] = gk_from_bf16(((const uint16_t *)row)[first + i]);
}

static void load_f64(const uint8_t *row, size_t first, unsigned count, enum gk_type_id target, float *out)
{
    for (unsigned i = 0; i < count; i++)
        out[i] = gk_from_f64(((const double *)row)[first + i], target);
}

static load_fn *loader_of(enum gk_type_id type)
{
    switch (type) {
#define CASE(name, codec, ...) \
    case GK_TYPE_##name:       \
        return load_##codec;
        GK_FLOAT_TYPES(CASE)
        GK_QUANTIZED_TYPES(CASE)
    default:
        __builtin_unreachable();
    }
}

static void store_f16(const float *values, unsigned count, uint16_t *out)
{
    unsigned i = 0;

#ifdef __F16C__
    for (; i + 8 <= count; i += 8)
        _mm_storeu_si128((__m128i *)(out + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(values + i), _MM_FROUND_TO_NEAREST_INT));
#elif defined(GK_NEON)
    for (size_t at = 0; at < count / 8 * 8; at += 8, i += 8)
        vst1q_u16(out + at, (uint16x8_t)vcvt_high_f16_f32(vcvt_f16_f32(vld1q_f32(values + at)),
                                                          vld1q_f32(values + at + 4)));
#endif
    for (; i < count; i++)
        out[i] = gk_to_f16(values[i]);
}

static void store(enum gk_type_id target, const float *values, unsigned count, uint8_t *out, size_t first)
{
    if (target == GK_TYPE_F32)
        memcpy((float *)out + first, values, count * sizeof *values);
    else if (target == GK_TYPE_F16)
        store_f16(values, count, (uint16_t *)out + first);
    else if (target == GK_TYPE_BF16)
        for (unsigned i = 0; i < count; i++)
            ((uint16_t *)out)[first + i] = gk_to_bf16(values[i]);
    else if (target == GK_TYPE_F64)
        for (unsigned i = 0; i < count; i++)
            ((double *)out)[first + i] = values[i];
}

/* Returns the largest magnitude's bits. Ordered as integers, NaN is above infinity. */
static uint32_t multiply(float *values, unsigned count, float factor)
{
    uint32_t largest = 0;

    GK_UNROLL_NARROW
    for (unsigned i = 0; i < count; i++) {
        values[i] *= factor;
        largest = GK_MAX(largest, gk_float_bits(values[i]) & 0x7fffffff);
    }
    return largest;
}

bool GK_FOR_THIS_ISA(gk_decode)(const struct gk_task *task, const uint8_t *in, uint8_t *out)
{
    enum gk_type_id target = gk_decode_target(task);
    uint32_t threshold = gk_float_bits(gk_task_limit(task));
    load_fn *load = loader_of(gk_id_of(task->from));
    _Alignas(64) float values[BATCH];

    /* Rows without headers run on as one. */
    size_t rows = task->from->header_bytes ? task->rows : 1;
    size_t cols = task->from->header_bytes ? task->cols : (size_t)task->rows * task->cols;

    for (size_t row = 0; row < rows; row++, in += gk_row_bytes(task->from, cols)) {
        for (size_t col = 0; col < cols; col += BATCH) {
            unsigned count = (unsigned)GK_MIN(BATCH, cols - col);

            load(in, col, count, target, values);
            if (multiply(values, count, task->factor) >= threshold)
                return false;
            store(target, values, count, out, row * cols + col);
        }
    }
    return true;
}
