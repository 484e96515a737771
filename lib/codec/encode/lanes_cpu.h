/* A lane as an element of a vector, as wide as the instruction set being compiled for. */
#ifndef GK_CODEC_ENCODE_LANES_CPU_H
#define GK_CODEC_ENCODE_LANES_CPU_H

#define GK_HELD(parts) (parts)
#define GK_HELD_WEIGHTS GK_MOST_BLOCK_WEIGHTS
#define GK_UNROLL_WEIGHTS GK_GCC_UNROLL(4)
#define GK_UNROLL_BY_4 GK_GCC_UNROLL(4)
#define GK_NO_UNROLL GK_GCC_UNROLL(1)
#define GK_OUTLINED static __attribute__((noinline, unused))

#if defined(__AVX512F__)
#include <immintrin.h>
#define GK_LANES 16
#define GK_SIMD(operation) _mm512_##operation
#elif defined(__AVX2__) && defined(__FMA__)
#include <immintrin.h>
#define GK_LANES 8
#define GK_SIMD(operation) _mm256_##operation
#else
#define GK_LANES 4
#endif

#define GK_ABREAST GK_LANES

#if defined(GK_SIMD) || defined(GK_NEON)
#define GK_UNROLL_ROWS GK_GCC_UNROLL(2048)
#else
#define GK_UNROLL_ROWS /* without vector instructions, unrolling costs minutes of compiling */
#endif

typedef float gk_lane __attribute__((vector_size(4 * GK_LANES)));
typedef int32_t gk_lane_int __attribute__((vector_size(4 * GK_LANES)));

#if GK_LANES == 16
typedef __mmask16 gk_mask;
#else
typedef gk_lane_int gk_mask;
#endif

struct gk_table {
#ifdef GK_NEON
    int8x16_t values;
#else
    gk_lane values[16 / GK_LANES];
#endif
};

GK_CODEC gk_lane gk_all(float value)
{
    return value - (gk_lane){ 0 };
}

GK_CODEC gk_lane_int gk_lane_bits(gk_lane value)
{
    return (gk_lane_int)value;
}

GK_CODEC gk_lane gk_lane_of_bits(gk_lane_int bits)
{
    return (gk_lane)bits;
}

GK_CODEC gk_lane gk_abs(gk_lane value)
{
#ifdef GK_NEON
    return vabsq_f32(value);
#else
    return gk_lane_of_bits(gk_lane_bits(value) & 0x7fffffff);
#endif
}

GK_CODEC gk_mask gk_less(gk_lane a, gk_lane b)
{
#if GK_LANES == 16
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
#else
    return a < b;
#endif
}

GK_CODEC bool gk_any(gk_mask mask)
{
#ifdef GK_NEON
    return vmaxvq_u32((uint32x4_t)mask);
#else
    const gk_mask none = { 0 };

    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c): it has no padding */
    return memcmp(&mask, &none, sizeof mask) != 0;
#endif
}

GK_CODEC bool gk_any_together(gk_mask mask)
{
    return gk_any(mask);
}

GK_CODEC gk_lane gk_select(gk_mask mask, gk_lane yes, gk_lane no)
{
#if GK_LANES == 16
    return _mm512_mask_blend_ps(mask, no, yes);
#elif defined(GK_NEON)
    return vbslq_f32((uint32x4_t)mask, yes, no);
#else
    return (gk_lane)((mask & (gk_lane_int)yes) | (~mask & (gk_lane_int)no));
#endif
}

GK_CODEC gk_lane gk_min(gk_lane a, gk_lane b)
{
#ifdef GK_SIMD
    return GK_SIMD(min_ps)(a, b);
#elif defined(GK_NEON)
    return vminnmq_f32(a, b); /* which, like the GPU's, passes over a NaN */
#else
    return gk_select(a < b, a, b);
#endif
}

GK_CODEC gk_lane gk_max(gk_lane a, gk_lane b)
{
#ifdef GK_SIMD
    return GK_SIMD(max_ps)(a, b);
#elif defined(GK_NEON)
    return vmaxnmq_f32(a, b);
#else
    return gk_select(a > b, a, b);
#endif
}

/* For the bits of finite floats that are not negative, which are ordered as the floats are. */
GK_CODEC gk_lane_int gk_min_int(gk_lane_int a, gk_lane_int b)
{
#ifdef GK_NEON
    return vminq_s32(a, b);
#else
    return (gk_lane_int)gk_min((gk_lane)a, (gk_lane)b);
#endif
}

GK_CODEC gk_lane gk_fma(gk_lane a, gk_lane b, gk_lane c)
{
#ifdef GK_SIMD
    return GK_SIMD(fmadd_ps)(a, b, c);
#elif defined(GK_NEON)
    return vfmaq_f32(c, a, b);
#else
    return (gk_lane){ fmaf(a[0], b[0], c[0]), fmaf(a[1], b[1], c[1]), fmaf(a[2], b[2], c[2]),
                      fmaf(a[3], b[3], c[3]) };
#endif
}

/* A * B + C, clamped to [0, 1]. */
GK_CODEC gk_lane gk_fma_unit(gk_lane a, gk_lane b, gk_lane c)
{
    return gk_min(gk_max(gk_fma(a, b, c), gk_all(0)), gk_all(1));
}

GK_CODEC gk_lane gk_sqrt(gk_lane value)
{
#ifdef GK_SIMD
    return GK_SIMD(sqrt_ps)(value);
#elif defined(GK_NEON)
    return vsqrtq_f32(value);
#else
    return (gk_lane){ sqrtf(value[0]), sqrtf(value[1]), sqrtf(value[2]), sqrtf(value[3]) };
#endif
}

GK_CODEC struct gk_table gk_table_of(const int8_t *values, unsigned count)
{
    struct gk_table table = { 0 };

    GK_UNROLL
    for (unsigned i = 0; i < 16; i++)
#ifdef GK_NEON
        table.values[i] = values[i % count];
#else
        table.values[i / GK_LANES][i % GK_LANES] = values[i % count];
#endif
    return table;
}

#ifdef GK_NEON
/* A place past the sixteenth picks a zero, so with this a lane's top byte alone is picked. */
#define GK_PICK_TOP 0x00ffffffu

GK_CODEC gk_lane gk_picked_bytes(int8x16_t bytes, uint32x4_t places)
{
    return vcvtq_n_f32_s32((int32x4_t)vqtbl1q_s8(bytes, (uint8x16_t)places), 24);
}
#endif

/* Uses the lowest four bits of INDEX. */
GK_CODEC gk_lane gk_table_at(struct gk_table table, gk_lane_int index)
{
#if GK_LANES == 16
    return _mm512_permutexvar_ps((__m512i)index, table.values[0]);
#elif GK_LANES == 8
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(table.values[0], (__m256i)index),
                            _mm256_permutevar8x32_ps(table.values[1], (__m256i)index),
                            (gk_lane)_mm256_slli_epi32((__m256i)index, 28));
#elif defined(GK_NEON)
    uint32x4_t top = vshlq_n_u32((uint32x4_t)index, 24);

    return gk_picked_bytes(table.values, vbslq_u32(vdupq_n_u32(15 << 24), top, vdupq_n_u32(GK_PICK_TOP)));
#else
    gk_lane out = { 0 };

    for (int lane = 0; lane < GK_LANES; lane++)
        out[lane] = table.values[index[lane] >> 2 & 3][index[lane] & 3];
    return out;
#endif
}

GK_CODEC gk_lane gk_lookup(const float *table, gk_lane_int index)
{
#if GK_LANES == 16
    return _mm512_i32gather_ps((__m512i)index, table, 4);
#elif GK_LANES == 8
    return _mm256_i32gather_ps(table, (__m256i)index, 4);
#else
    return (gk_lane){ table[index[0]], table[index[1]], table[index[2]], table[index[3]] };
#endif
}

/* Of a lane that has the same value everywhere. */
GK_CODEC float gk_only(gk_lane value)
{
    return value[0];
}

/* Which of a team of 32 the lane's part HELD is. */
GK_CODEC int gk_part_number(int held)
{
    return held;
}

GK_CODEC gk_lane gk_load_across(const float *values)
{
    gk_lane out;

    memcpy(&out, values, sizeof out);
    return out;
}

GK_CODEC void gk_put_across(float *values, gk_lane lanes)
{
    memcpy(values, &lanes, sizeof lanes);
}

/* Between all lanes' reads of some memory and one lane's write. */
GK_CODEC void gk_await_lanes(void)
{
}

GK_CODEC gk_lane gk_lane_numbers(void)
{
    static const float numbers[16] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };

    return gk_load_across(numbers);
}

/* Byte N of each word, less BIAS, which must leave a signed byte. */
GK_CODEC gk_lane gk_byte_across(const int32_t *words, int n, float bias)
{
    gk_lane_int loaded;

    memcpy(&loaded, words, sizeof loaded);
#ifdef GK_NEON
    return gk_picked_bytes((int8x16_t)((uint8x16_t)loaded - (uint8_t)bias),
                           ((uint32x4_t){ 0, 4, 8, 12 } + (uint32_t)n) << 24 | GK_PICK_TOP);
#else
    return __builtin_convertvector(loaded >> 8 * n & 255, gk_lane) - bias;
#endif
}

GK_CODEC void gk_store_across(int8_t *codes, gk_lane values)
{
#ifdef GK_NEON
    int8x16_t low_bytes = vqtbl1q_s8((int8x16_t)vcvtq_s32_f32(values), (uint8x16_t){ 0, 4, 8, 12 });

    memcpy(codes, &low_bytes, GK_LANES);
#else
    for (int lane = 0; lane < GK_LANES; lane++)
        codes[lane] = (int8_t)values[lane];
#endif
}

GK_CODEC float gk_least_across(gk_lane value)
{
#ifdef GK_NEON
    return vminnmvq_f32(value);
#else
    float least = value[0];

    GK_UNROLL
    for (int lane = 1; lane < GK_LANES; lane++)
        least = value[lane] < least ? value[lane] : least;
    return least;
#endif
}

#endif
