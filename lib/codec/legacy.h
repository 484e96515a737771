/* Types with one scale a block and evenly spaced levels. */
#ifndef GK_CODEC_LEGACY_H
#define GK_CODEC_LEGACY_H

#include "codec/fit.h"

/* Q4_0: 32 weights in 18 bytes.  weight = scale * (nibble - 8)
 *   0  f16     scale
 *   2  u8[16]  weights 0-15 in the low nibbles, 16-31 in the high ones
 * The 8 comes off the code, not through the offset: a zero keeps the scale's sign. */
GK_CODEC struct gk_group gk_q4_0_unpack(struct gk_block block, unsigned group)
{
    return gk_scaled_group(gk_codes_less(gk_planar_codes(block, 2, 4, 16, group), 8), gk_f16(block, 0));
}

GK_CODEC uint32_t gk_q4_0_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    return gk_pack_planar(gk_fit_codes(fit, 8), 0, 4, 16, n - 2);
}

/* Q4_1: 32 weights in 20 bytes.  weight = scale * nibble + base
 *   0  f16 scale    2  f16 base    4  nibbles, as in Q4_0 */
GK_CODEC struct gk_group gk_q4_1_unpack(struct gk_block block, unsigned group)
{
    return gk_shifted_group(gk_planar_codes(block, 4, 4, 16, group), gk_f16(block, 0), -gk_f16(block, 2));
}

GK_CODEC uint32_t gk_q4_1_pack(struct gk_fit fit, unsigned n)
{
    if (n < 4)
        return gk_pack_f16(n < 2 ? fit.groups->scale : -fit.groups->min_scale, n);
    return gk_pack_planar(gk_fit_codes(fit, 0), 0, 4, 16, n - 4);
}

/* 32 fifth bits at AT, then nibbles as in Q4_0. */
GK_CODEC struct gk_codes gk_q5_codes(struct gk_block block, unsigned at, unsigned group)
{
    return gk_codes_join(gk_planar_codes(block, at + 4, 4, 16, group), 4,
                         gk_codes_from_bits(gk_u16(block, at, group)));
}

/* Q5_0: 32 weights in 22 bytes.  weight = scale * (code - 16)
 *   0  f16 scale    2  fifth bits    6  nibbles */
GK_CODEC struct gk_group gk_q5_0_unpack(struct gk_block block, unsigned group)
{
    return gk_scaled_group(gk_codes_less(gk_q5_codes(block, 2, group), 16), gk_f16(block, 0));
}

GK_CODEC uint32_t gk_q5_0_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    if (n < 6)
        return gk_pack_planar(gk_fit_codes(fit, 16), 4, 1, 1, n - 2);
    return gk_pack_planar(gk_fit_codes(fit, 16), 0, 4, 16, n - 6);
}

/* Q5_1: 32 weights in 24 bytes.  weight = scale * code + base
 *   0  f16 scale    2  f16 base    4  fifth bits    8  nibbles */
GK_CODEC struct gk_group gk_q5_1_unpack(struct gk_block block, unsigned group)
{
    return gk_shifted_group(gk_q5_codes(block, 4, group), gk_f16(block, 0), -gk_f16(block, 2));
}

GK_CODEC uint32_t gk_q5_1_pack(struct gk_fit fit, unsigned n)
{
    if (n < 4)
        return gk_pack_f16(n < 2 ? fit.groups->scale : -fit.groups->min_scale, n);
    if (n < 8)
        return gk_pack_planar(gk_fit_codes(fit, 0), 4, 1, 1, n - 4);
    return gk_pack_planar(gk_fit_codes(fit, 0), 0, 4, 16, n - 8);
}

/* Q6_0: 32 weights in 26 bytes.  weight = scale * (code - 32)
 *   0  f16 scale
 *   2  u8[8]  top two bits; from the low end, of weights 0-7, 16-23, 8-15 and 24-31
 *  10  nibbles */
GK_CODEC struct gk_group gk_q6_0_unpack(struct gk_block block, unsigned group)
{
    uint64_t tops = gk_u64(block, 2, 0);
    struct gk_codes high = gk_codes_field(gk_codes_of_halves(tops, tops >> 4), 2 * group, 2);
    struct gk_codes codes = gk_codes_join(gk_planar_codes(block, 10, 4, 16, group), 4, high);

    return gk_scaled_group(gk_codes_less(codes, 32), gk_f16(block, 0));
}

GK_CODEC uint32_t gk_q6_0_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    if (n >= 10)
        return gk_pack_planar(gk_fit_codes(fit, 32), 0, 4, 16, n - 10);

    /* In a run of 8, the middle two planes have traded places. */
    uint32_t tops = gk_pack_planar(gk_fit_codes(fit, 32), 4, 2, 8, n - 2);
    return (tops & 0xc3) | (tops & 0x0c) << 2 | (tops & 0x30) >> 2;
}

/* Q8_0: 32 weights in 34 bytes.  weight = scale * code
 *   0  f16 scale    2  i8[32] */
GK_CODEC struct gk_group gk_q8_0_unpack(struct gk_block block, unsigned group)
{
    return gk_scaled_group(gk_u128(block, 2, group), gk_f16(block, 0));
}

GK_CODEC uint32_t gk_q8_0_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    return (uint8_t)fit.codes[n - 2];
}

/* Q8_1: 32 weights in 36 bytes.
 *   0  f16 scale    2  f16 scale * sum of the codes    4  i8[32] */
GK_CODEC struct gk_group gk_q8_1_unpack(struct gk_block block, unsigned group)
{
    return gk_scaled_group(gk_u128(block, 4, group), gk_f16(block, 0));
}

GK_CODEC uint32_t gk_q8_1_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    if (n < 4)
        return gk_pack_f16(fit.groups->scale * (float)gk_sum_codes(fit.codes, 32), n);
    return (uint8_t)fit.codes[n - 4];
}

/* Q8_K: 256 weights in 292 bytes.
 *   0  f32 scale    4  i8[256]    260  i16[16] sum of each group's codes */
GK_CODEC struct gk_group gk_q8_k_unpack(struct gk_block block, unsigned group)
{
    return gk_scaled_group(gk_u128(block, 4, group), gk_bits_float(gk_u32(block, 0, 0)));
}

GK_CODEC uint32_t gk_q8_k_pack(struct gk_fit fit, unsigned n)
{
    if (n < 4)
        return gk_float_bits(fit.groups->scale) >> 8 * n;
    if (n < 260)
        return (uint8_t)fit.codes[n - 4];
    return (uint32_t)gk_sum_codes(fit.codes + (n - 260) / 2 * GK_GROUP_WEIGHTS, GK_GROUP_WEIGHTS) >>
           8 * (n % 2);
}

/* Q8_KV: 32 weights in 32 bytes, i8[32]. The row header is an f32 scale and the i32 sum of the codes. */
GK_CODEC struct gk_group gk_q8_kv_unpack(struct gk_block block, unsigned group)
{
    return gk_scaled_group(gk_u128(block, 0, group), gk_row_f32(block));
}

GK_CODEC uint32_t gk_q8_kv_pack(struct gk_fit fit, unsigned n)
{
    return (uint8_t)fit.codes[n];
}

#endif
