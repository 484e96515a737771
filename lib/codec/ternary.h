/* Types of two to four levels around zero: weight = scale * level. */
#ifndef GK_CODEC_TERNARY_H
#define GK_CODEC_TERNARY_H

#include "codec/fit.h"

/* Q1_0: 128 weights in 18 bytes.  level = +1 where the bit is set, else -1
 *   0  f16 scale    2  bits */
GK_CODEC struct gk_group gk_q1_0_unpack(struct gk_block block, unsigned group)
{
    struct gk_codes twice =
        gk_codes_join(gk_codes_of(0, 0, 0, 0), 1, gk_codes_from_bits(gk_u16(block, 2, group)));

    return gk_scaled_group(gk_codes_less(twice, 1), gk_f16(block, 0));
}

GK_CODEC uint32_t gk_q1_0_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    return ~gk_pack_signs(fit, n - 2);
}

/* Q2_0: 64 weights in 18 bytes.  level = code - 1
 *   0  f16 scale    2  packed 2-bit codes */
GK_CODEC struct gk_group gk_q2_0_unpack(struct gk_block block, unsigned group)
{
    uint32_t packed = gk_u32(block, 2, group);
    struct gk_codes codes;

    GK_UNROLL
    for (int w = 0; w < 4; w++) {
        uint32_t twice = (packed >> 8 * w & 255) * 0x1001;
        codes.word[w] = (twice | twice << 6) & 0x03030303;
    }
    return gk_scaled_group(gk_codes_less(codes, 1), gk_f16(block, 0));
}

GK_CODEC uint32_t gk_q2_0_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    return gk_pack_planar(gk_fit_codes(fit, 1), 0, 2, 1, n - 2);
}

/* TQ2_0: 256 weights in 66 bytes.  level = code - 1
 *   0  2-bit codes, in runs of 32    64  f16 scale */
GK_CODEC struct gk_group gk_tq2_0_unpack(struct gk_block block, unsigned group)
{
    return gk_scaled_group(gk_codes_less(gk_planar_codes(block, 0, 2, 32, group), 1), gk_f16(block, 64));
}

GK_CODEC uint32_t gk_tq2_0_pack(struct gk_fit fit, unsigned n)
{
    if (n < 64)
        return gk_pack_planar(gk_fit_codes(fit, 1), 0, 2, 32, n);
    return gk_pack_f16(fit.groups->scale, n);
}

/* IQ2_BN: 64 weights in 16 bytes of 2-bit codes, one run.  level = code - 1; the header is an f32 scale. */
GK_CODEC struct gk_group gk_iq2_bn_unpack(struct gk_block block, unsigned group)
{
    return gk_scaled_group(gk_codes_less(gk_planar_codes(block, 0, 2, 16, group), 1), gk_row_f32(block));
}

GK_CODEC uint32_t gk_iq2_bn_pack(struct gk_fit fit, unsigned n)
{
    return gk_pack_planar(gk_fit_codes(fit, 1), 0, 2, 16, n);
}

/* 3 to the power N, for N up to 4. */
GK_CODEC uint32_t gk_power_of_3(unsigned n)
{
    return (uint32_t)(0x511b090301u >> 8 * n) & 255;
}

/* A byte is a fraction of 256 in base 3. Multiplying by a power of 3 drops its leading digits, and once
 * more lifts the next one out. This takes that digit from bytes 0 and 2 of PRODUCTS. */
GK_CODEC uint32_t gk_leading_trits(uint32_t products)
{
    return (products & 0x00ff00ff) * 3 >> 8 & 0x00030003;
}

/* TQ1_0: 256 weights in 54 bytes.  level = trit - 1
 *   0  u8[32]  digit n of byte b is weight 32n + b
 *  32  u8[16]  weight 160 + 16n + b
 *  48  u8[4]   weight 240 + 4n + b
 *  52  f16     scale */
GK_CODEC struct gk_group gk_tq1_0_unpack(struct gk_block block, unsigned group)
{
    struct gk_codes codes = gk_u128(block, 0, group < 10 ? group % 2 : 2);
    uint32_t last = gk_u32(block, 48, 0);
    uint32_t shared_power = gk_power_of_3(group < 10 ? group / 2 : group - 10);

    GK_UNROLL
    for (unsigned w = 0; w < 4; w++) {
        uint32_t bytes = group < 15 ? codes.word[w] : last;
        uint32_t power = group < 15 ? shared_power : gk_power_of_3(w);
        codes.word[w] = gk_leading_trits((bytes & 0x00ff00ff) * power) |
                        gk_leading_trits((bytes >> 8 & 0x00ff00ff) * power) << 8;
    }
    return gk_scaled_group(gk_codes_less(codes, 1), gk_f16(block, 52));
}

/* COUNT levels, STRIDE apart, as a fraction of 256. Rounding up keeps the last digit from falling short. */
GK_CODEC uint32_t gk_pack_trits(const int8_t *levels, unsigned stride, unsigned count)
{
    uint32_t number = 0;

    GK_UNROLL
    for (unsigned digit = 0; digit < 5; digit++)
        number = 3 * number + (digit < count ? (uint32_t)(levels[digit * stride] + 1) : 0);
    return (256 * number + 242) / 243;
}

GK_CODEC uint32_t gk_tq1_0_pack(struct gk_fit fit, unsigned n)
{
    if (n < 32)
        return gk_pack_trits(fit.codes + n, 32, 5);
    if (n < 48)
        return gk_pack_trits(fit.codes + 160 + (n - 32), 16, 5);
    if (n < 52)
        return gk_pack_trits(fit.codes + 240 + (n - 48), 4, 4);
    return gk_pack_f16(fit.groups->scale, n);
}

/* IQ1_BN: 64 weights in 13 bytes.  level = trit - 1; the row header is an f16 scale.
 *   0  u8[12]  three bytes a group, five weights a byte, the first in the last digit
 *  12  u8      the sixteenth weight of each group */
GK_CODEC struct gk_group gk_iq1_bn_unpack(struct gk_block block, unsigned group)
{
    uint32_t products[GK_GROUP_WEIGHTS];
    struct gk_codes codes;

    GK_UNROLL
    for (unsigned n = 0; n < 15; n++)
        products[n] = gk_u8(block, n / 5, 3 * group) * gk_power_of_3(4 - n % 5);
    products[15] = gk_u8(block, 12, 0) * gk_power_of_3(4 - group);
    GK_UNROLL
    for (int n = 0; n < GK_GROUP_WEIGHTS; n += 4)
        codes.word[n / 4] = gk_leading_trits(products[n] + (products[n + 2] << 16)) |
                            gk_leading_trits(products[n + 1] + (products[n + 3] << 16)) << 8;
    return gk_scaled_group(gk_codes_less(codes, 1), gk_row_f16(block));
}

GK_CODEC uint32_t gk_iq1_bn_pack(struct gk_fit fit, unsigned n)
{
    const int8_t *first = fit.codes + (n < 12 ? n / 3 * 16 + n % 3 * 5 : 15);
    int8_t reversed[5];

    GK_UNROLL
    for (unsigned digit = 0; digit < 5; digit++)
        reversed[4 - digit] = (int8_t)(n < 12 ? first[digit] : digit < 4 ? first[16 * digit] : -1);
    return gk_pack_trits(reversed, 1, 5);
}

#endif
