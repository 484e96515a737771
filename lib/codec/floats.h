/* The plain floating-point types. Every narrowing rounds once, to nearest, ties to even. */
#ifndef GK_CODEC_FLOATS_H
#define GK_CODEC_FLOATS_H

#include "codec/portable.h"
#include "codec/types.h"

#if defined(__CUDACC__)
#include <cuda_fp16.h>
#elif defined(__F16C__)
#include <immintrin.h>
#endif

#define GK_F16_MAX 65504.0f

/* The least magnitudes that round to infinity. */
#define GK_F16_OVERFLOW 65520.0f
#define GK_BF16_OVERFLOW 0x1.ffp127f

GK_CODEC float gk_from_f16(uint32_t bits)
{
#if defined(__CUDACC__)
    return __half2float(__ushort_as_half((unsigned short)bits));
#elif defined(__F16C__)
    return _cvtsh_ss((unsigned short)bits);
#elif defined(GK_NEON)
    uint16_t low = (uint16_t)bits;
    float16_t half;

    memcpy(&half, &low, sizeof half);
    return half;
#else
    uint32_t sign = (bits & 0x8000) << 16;
    uint32_t magnitude = (bits & 0x7fff) << 13;

    if (magnitude >= 0x7c00 << 13)
        return gk_bits_float(sign | magnitude | 0x7f800000);
    /* The product moves the exponent's bias, and normalises subnormals on the way. */
    return gk_bits_float(sign | gk_float_bits(gk_bits_float(magnitude) * 0x1p112f));
#endif
}

/* For values that are not NaN. */
GK_CODEC uint16_t gk_to_f16(float value)
{
#if defined(__CUDACC__)
    return __half_as_ushort(__float2half_rn(value));
#elif defined(__F16C__)
    return (uint16_t)_mm_cvtsi128_si32(_mm_cvtps_ph(_mm_set_ss(value), _MM_FROUND_TO_NEAREST_INT));
#elif defined(GK_NEON)
    float16_t half = (float16_t)value;
    uint16_t bits;

    memcpy(&bits, &half, sizeof bits);
    return bits;
#else
    uint32_t sign = gk_float_bits(value) >> 16 & 0x8000;
    uint32_t magnitude = gk_float_bits(fabsf(value));

    if (fabsf(value) >= GK_F16_OVERFLOW)
        return (uint16_t)(sign | 0x7c00);
    /* Beside 0.5, an f32's last place is an f16 subnormal's, so the addition does the rounding. */
    if (fabsf(value) < 0x1p-14f)
        return (uint16_t)(sign | (gk_float_bits(fabsf(value) + 0.5f) - gk_float_bits(0.5f)));
    return (uint16_t)(sign | (magnitude - (112u << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13);
#endif
}

GK_CODEC float gk_from_bf16(uint32_t bits)
{
    return gk_bits_float(bits << 16);
}

/* For values that are not NaN. */
GK_CODEC uint16_t gk_to_bf16(float value)
{
    uint32_t bits = gk_float_bits(value);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* An f64 as the f32 from which TARGET is made. For a narrower target it rounds to odd: the last bit
 * remembers that something was cut, so the second rounding gives what a single one would. */
GK_CODEC float gk_from_f64(double value, enum gk_type_id target)
{
    float nearest = (float)value;

    if (target == GK_TYPE_F32 || (double)nearest == value || nearest != nearest)
        return nearest;
    return gk_bits_float((gk_float_bits(nearest) - (fabs((double)nearest) > fabs(value))) | 1);
}

#endif
