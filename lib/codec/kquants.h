/* The K types: 256 weights under an f16 scale, with a small integer sub-scale for each 16 or 32. */
#ifndef GK_CODEC_KQUANTS_H
#define GK_CODEC_KQUANTS_H

#include "codec/fit.h"

/* Q2_K, 84 bytes.  weight = scale * sub-scale * code - minimum scale * minimum
 *   0  u8[16]  for each group, a sub-scale (low nibble) and a minimum
 *  16  2-bit codes, in runs of 32
 *  80  f16 scale    82  f16 minimum scale */
GK_CODEC struct gk_group gk_q2_k_unpack(struct gk_block block, unsigned group)
{
    uint32_t pair = gk_u8(block, 0, group);

    return gk_shifted_group(gk_planar_codes(block, 16, 2, 32, group), gk_f16(block, 80) * (float)(pair & 15),
                            gk_f16(block, 82) * (float)(pair >> 4));
}

GK_CODEC uint32_t gk_q2_k_pack(struct gk_fit fit, unsigned n)
{
    if (n < 16)
        return (uint32_t)(fit.groups[n].sub_scale | fit.groups[n].sub_min << 4);
    if (n < 80)
        return gk_pack_planar(gk_fit_codes(fit, 0), 0, 2, 32, n - 16);
    return gk_pack_scales(fit, n - 80);
}

/* Q3_K, 110 bytes.  weight = scale * (sub-scale - 32) * (code - 4)
 *   0  third bits    32  low two bits, both in runs of 32
 *  96  sub-scale nibbles, a run of 8    104  their top two bits, a run of 4
 * 108  f16 scale */
GK_CODEC struct gk_group gk_q3_k_unpack(struct gk_block block, unsigned group)
{
    uint32_t sub_scale = gk_planar(block, 96, 4, 8, group) | gk_planar(block, 104, 2, 4, group) << 4;
    struct gk_codes codes =
        gk_codes_join(gk_planar_codes(block, 32, 2, 32, group), 2, gk_planar_codes(block, 0, 1, 32, group));

    return gk_scaled_group(gk_codes_less(codes, 4), gk_f16(block, 108) * gk_unbias(sub_scale, 32));
}

GK_CODEC uint32_t gk_q3_k_pack(struct gk_fit fit, unsigned n)
{
    if (n < 32)
        return gk_pack_planar(gk_fit_codes(fit, 4), 2, 1, 32, n);
    if (n < 96)
        return gk_pack_planar(gk_fit_codes(fit, 4), 0, 2, 32, n - 32);
    if (n < 104)
        return gk_pack_planar(gk_fit_sub_scales(fit, 1, 32), 0, 4, 8, n - 96);
    if (n < 108)
        return gk_pack_planar(gk_fit_sub_scales(fit, 1, 32), 4, 2, 4, n - 104);
    return gk_pack_f16(fit.groups->scale, n);
}

/* The 16 bytes that open Q4_K and Q5_K.  weight = scale * sub-scale * code - minimum scale * minimum
 *   0  f16 scale    2  f16 minimum scale
 *   4  u8[4]  sub-scales 0-3, under the top two bits of sub-scales 4-7
 *   8  u8[4]  the same for the minimums
 *  12  u8[4]  the low nibbles of sub-scales 4-7, under those of minimums 4-7 */
GK_CODEC struct gk_group gk_q4_k_group(struct gk_block block, unsigned group, struct gk_codes codes)
{
    struct gk_codes head = gk_u128(block, 0, 0);
    unsigned late = group / 8, byte = group / 2 % 4;

    /* Without a branch, neighbouring groups share these. */
    uint32_t scales =
        ((late ? head.word[3] : head.word[1]) & 0x0f0f0f0f) | (head.word[1] >> 2 * late & 0x30303030);
    uint32_t minimums =
        ((late ? head.word[3] >> 4 : head.word[2]) & 0x0f0f0f0f) | (head.word[2] >> 2 * late & 0x30303030);

    return gk_shifted_group(codes, gk_from_f16(head.word[0]) * (float)gk_byte_of(scales, byte),
                            gk_from_f16(head.word[0] >> 16) * (float)gk_byte_of(minimums, byte));
}

/* Q4_K, 144 bytes.   16  nibbles, in runs of 32 */
GK_CODEC struct gk_group gk_q4_k_unpack(struct gk_block block, unsigned group)
{
    return gk_q4_k_group(block, group, gk_planar_codes(block, 16, 4, 32, group));
}

GK_CODEC uint32_t gk_pack_q4_k_head(struct gk_fit fit, unsigned n)
{
    const struct gk_group_fit *early = fit.groups + n % 4 * 2, *late = early + 8;

    if (n < 4)
        return gk_pack_scales(fit, n);
    if (n < 8)
        return (uint32_t)(early->sub_scale | late->sub_scale >> 4 << 6);
    if (n < 12)
        return (uint32_t)(early->sub_min | late->sub_min >> 4 << 6);
    return (uint32_t)((late->sub_scale & 15) | late->sub_min << 4);
}

GK_CODEC uint32_t gk_q4_k_pack(struct gk_fit fit, unsigned n)
{
    if (n < 16)
        return gk_pack_q4_k_head(fit, n);
    return gk_pack_planar(gk_fit_codes(fit, 0), 0, 4, 32, n - 16);
}

/* Q5_K, 176 bytes.   16  fifth bits    48  nibbles, both in runs of 32 */
GK_CODEC struct gk_group gk_q5_k_unpack(struct gk_block block, unsigned group)
{
    struct gk_codes codes =
        gk_codes_join(gk_planar_codes(block, 48, 4, 32, group), 4, gk_planar_codes(block, 16, 1, 32, group));

    return gk_q4_k_group(block, group, codes);
}

GK_CODEC uint32_t gk_q5_k_pack(struct gk_fit fit, unsigned n)
{
    if (n < 16)
        return gk_pack_q4_k_head(fit, n);
    if (n < 48)
        return gk_pack_planar(gk_fit_codes(fit, 0), 4, 1, 32, n - 16);
    return gk_pack_planar(gk_fit_codes(fit, 0), 0, 4, 32, n - 48);
}

/* Q6_K, 210 bytes.  weight = scale * sub-scale * (code - 32)
 *   0  nibbles, in runs of 64    128  top two bits, in runs of 32
 * 192  i8[16] sub-scales         208  f16 scale */
GK_CODEC struct gk_group gk_q6_k_unpack(struct gk_block block, unsigned group)
{
    struct gk_codes codes =
        gk_codes_join(gk_planar_codes(block, 0, 4, 64, group), 4, gk_planar_codes(block, 128, 2, 32, group));

    return gk_scaled_group(gk_codes_less(codes, 32),
                           gk_f16(block, 208) * (float)(int8_t)gk_u8(block, 192, group));
}

GK_CODEC uint32_t gk_q6_k_pack(struct gk_fit fit, unsigned n)
{
    if (n < 128)
        return gk_pack_planar(gk_fit_codes(fit, 32), 0, 4, 64, n);
    if (n < 192)
        return gk_pack_planar(gk_fit_codes(fit, 32), 4, 2, 32, n - 128);
    if (n < 208)
        return (uint8_t)fit.groups[n - 192].sub_scale;
    return gk_pack_f16(fit.groups->scale, n);
}

#endif
