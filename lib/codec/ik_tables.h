/* ik_llama.cpp's value-table types, 256 weights a block.  weight = scale * sub-scale * (value + shift)
 *
 * A set shift bit raises the whole table by 5, 4, 4, 2 or 1, for codes of 2 to 6 bits. The _K types have an
 * f16 scale a block, and a sub-scale and shift bit for each 16 weights. The others keep the scale in the
 * row header, and have a sub-scale and shift bit for each 32. */
#ifndef GK_CODEC_IK_TABLES_H
#define GK_CODEC_IK_TABLES_H

#include "codec/iq4.h"

/* Two-bit codes at AT, in runs of 32. */
GK_CODEC struct gk_codes gk_ik2_codes(struct gk_block block, unsigned at, unsigned group, uint32_t shifted)
{
    return gk_codes_plus(gk_codes_lookup(gk_planar_codes(block, at, 2, 32, group), gk_iq2_k_values, 4),
                         5 * shifted);
}

/* The low two bits at AT, then the third bits, both in runs of 32. */
GK_CODEC struct gk_codes gk_ik3_codes(struct gk_block block, unsigned at, unsigned group, uint32_t shifted)
{
    struct gk_codes codes = gk_codes_join(gk_planar_codes(block, at, 2, 32, group), 2,
                                          gk_planar_codes(block, at + 64, 1, 32, group));

    return gk_codes_plus(gk_codes_lookup(codes, gk_iq3_k_values, 8), 4 * shifted);
}

/* Nibbles at AT, then the fifth bits, both in runs of 32. */
GK_CODEC struct gk_codes gk_ik5_codes(struct gk_block block, unsigned at, unsigned group, uint32_t shifted)
{
    struct gk_codes codes = gk_codes_join(gk_planar_codes(block, at, 4, 32, group), 4,
                                          gk_planar_codes(block, at + 128, 1, 32, group));

    return gk_codes_plus(gk_codes_lookup(codes, gk_iq5_k_values, 32), 2 * shifted);
}

/* IQ2_K, 76 bytes.   0  f16 scale    2  shift bits    4  sub-scale nibbles, less 8    12  codes */
GK_CODEC struct gk_group gk_iq2_k_unpack(struct gk_block block, unsigned group)
{
    return gk_scaled_group(gk_ik2_codes(block, 12, group, gk_packed(block, 2, 1, group)),
                           gk_f16(block, 0) * gk_unbias(gk_packed(block, 4, 4, group), 8));
}

GK_CODEC uint32_t gk_iq2_k_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    if (n < 4)
        return gk_pack_planar(gk_fit_shifts(fit, 1), 0, 1, 1, n - 2);
    if (n < 12)
        return gk_pack_planar(gk_fit_sub_scales(fit, 1, 8), 0, 4, 1, n - 4);
    return gk_pack_planar(gk_fit_codes(fit, 0), 0, 2, 32, n - 12);
}

/* IQ3_K, 110 bytes.
 *   0  f16 scale    2  shift bits    4  sub-scale signs    6  sub-scale nibbles, s for 2s + 1    14  codes */
GK_CODEC struct gk_group gk_iq3_k_unpack(struct gk_block block, unsigned group)
{
    float magnitude = (float)(2 * gk_packed(block, 6, 4, group) + 1);

    return gk_scaled_group(gk_ik3_codes(block, 14, group, gk_packed(block, 2, 1, group)),
                           gk_f16(block, 0) * (gk_packed(block, 4, 1, group) ? -magnitude : magnitude));
}

GK_CODEC uint32_t gk_iq3_k_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    if (n < 4)
        return gk_pack_planar(gk_fit_shifts(fit, 1), 0, 1, 1, n - 2);
    if (n < 6)
        return gk_pack_planar(gk_fit_sub_scales(fit, 1, 0), 7, 1, 1, n - 4);
    if (n < 14)
        return gk_pack_planar(gk_fit_sub_scales(fit, 1, 0), 0, 4, 1, n - 6) ^
               15 * (gk_pack_planar(gk_fit_sub_scales(fit, 1, 0), 4, 4, 1, n - 6) & 0x11);
    if (n < 78)
        return gk_pack_planar(gk_fit_codes(fit, 0), 0, 2, 32, n - 14);
    return gk_pack_planar(gk_fit_codes(fit, 0), 2, 1, 32, n - 78);
}

/* The 16 bytes that open IQ4_K and IQ5_K.
 *   0  f16 scale    2  shift bits    4  top two bits of the sub-scales, less 32    8  their nibbles */
GK_CODEC float gk_iq4_k_scale(struct gk_block block, unsigned group)
{
    return gk_f16(block, 0) *
           gk_unbias(gk_packed(block, 8, 4, group) | gk_packed(block, 4, 2, group) << 4, 32);
}

GK_CODEC uint32_t gk_pack_iq4_k_head(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    if (n < 4)
        return gk_pack_planar(gk_fit_shifts(fit, 1), 0, 1, 1, n - 2);
    if (n < 8)
        return gk_pack_planar(gk_fit_sub_scales(fit, 1, 32), 4, 2, 1, n - 4);
    return gk_pack_planar(gk_fit_sub_scales(fit, 1, 32), 0, 4, 1, n - 8);
}

/* IQ4_K, 144 bytes.   16  nibbles, in runs of 16 */
GK_CODEC struct gk_group gk_iq4_k_unpack(struct gk_block block, unsigned group)
{
    return gk_scaled_group(gk_codes_plus(gk_iq4_codes(block, 16, group), 4 * gk_packed(block, 2, 1, group)),
                           gk_iq4_k_scale(block, group));
}

GK_CODEC uint32_t gk_iq4_k_pack(struct gk_fit fit, unsigned n)
{
    if (n < 16)
        return gk_pack_iq4_k_head(fit, n);
    return gk_pack_planar(gk_fit_codes(fit, 0), 0, 4, 16, n - 16);
}

/* IQ5_K, 176 bytes.   16  codes */
GK_CODEC struct gk_group gk_iq5_k_unpack(struct gk_block block, unsigned group)
{
    return gk_scaled_group(gk_ik5_codes(block, 16, group, gk_packed(block, 2, 1, group)),
                           gk_iq4_k_scale(block, group));
}

GK_CODEC uint32_t gk_iq5_k_pack(struct gk_fit fit, unsigned n)
{
    if (n < 16)
        return gk_pack_iq4_k_head(fit, n);
    if (n < 144)
        return gk_pack_planar(gk_fit_codes(fit, 0), 0, 4, 32, n - 16);
    return gk_pack_planar(gk_fit_codes(fit, 0), 4, 1, 32, n - 144);
}

/* IQ6_K, 212 bytes. These are the values ik's matrix kernels use; its CPU row decoder has a cubic instead.
 *   0  f16 scale    2  shift bits    4  i8[16] sub-scales    20  nibbles    148  top two bits, in runs of 32
 */
GK_CODEC struct gk_group gk_iq6_k_unpack(struct gk_block block, unsigned group)
{
    struct gk_codes codes =
        gk_codes_join(gk_planar_codes(block, 20, 4, 32, group), 4, gk_planar_codes(block, 148, 2, 32, group));

    return gk_scaled_group(
        gk_codes_plus(gk_codes_lookup(codes, gk_iq6_k_values, 64), gk_packed(block, 2, 1, group)),
        gk_f16(block, 0) * (float)(int8_t)gk_u8(block, 4, group));
}

GK_CODEC uint32_t gk_iq6_k_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    if (n < 4)
        return gk_pack_planar(gk_fit_shifts(fit, 1), 0, 1, 1, n - 2);
    if (n < 20)
        return (uint8_t)fit.groups[n - 4].sub_scale;
    if (n < 148)
        return gk_pack_planar(gk_fit_codes(fit, 0), 0, 4, 32, n - 20);
    return gk_pack_planar(gk_fit_codes(fit, 0), 4, 2, 32, n - 148);
}

/* IQ2_KS, 70 bytes, f16 header.
 *   0  shift bits    1  fifth bits of the sub-scales, less 16    2  their nibbles    6  codes */
GK_CODEC struct gk_group gk_iq2_ks_unpack(struct gk_block block, unsigned group)
{
    uint32_t sub_scale = gk_packed(block, 2, 4, group / 2) | gk_packed(block, 1, 1, group / 2) << 4;

    return gk_scaled_group(gk_ik2_codes(block, 6, group, gk_packed(block, 0, 1, group / 2)),
                           gk_row_f16(block) * gk_unbias(sub_scale, 16));
}

GK_CODEC uint32_t gk_iq2_ks_pack(struct gk_fit fit, unsigned n)
{
    if (n < 1)
        return gk_pack_planar(gk_fit_shifts(fit, 2), 0, 1, 1, 0);
    if (n < 2)
        return gk_pack_planar(gk_fit_sub_scales(fit, 2, 16), 4, 1, 1, n - 1);
    if (n < 6)
        return gk_pack_planar(gk_fit_sub_scales(fit, 2, 16), 0, 4, 1, n - 2);
    return gk_pack_planar(gk_fit_codes(fit, 0), 0, 2, 32, n - 6);
}

/* IQ3_KS, 102 bytes, f16 header.
 *   0  fifth bits of the sub-scales, less 16    1  shift bits    2  sub-scale nibbles, a run of 4    6  codes
 */
GK_CODEC struct gk_group gk_iq3_ks_unpack(struct gk_block block, unsigned group)
{
    uint32_t sub_scale = gk_planar(block, 2, 4, 4, group / 2) | gk_packed(block, 0, 1, group / 2) << 4;

    return gk_scaled_group(gk_ik3_codes(block, 6, group, gk_packed(block, 1, 1, group / 2)),
                           gk_row_f16(block) * gk_unbias(sub_scale, 16));
}

GK_CODEC uint32_t gk_iq3_ks_pack(struct gk_fit fit, unsigned n)
{
    if (n < 1)
        return gk_pack_planar(gk_fit_sub_scales(fit, 2, 16), 4, 1, 1, n);
    if (n < 2)
        return gk_pack_planar(gk_fit_shifts(fit, 2), 0, 1, 1, 0);
    if (n < 6)
        return gk_pack_planar(gk_fit_sub_scales(fit, 2, 16), 0, 4, 4, n - 2);
    if (n < 70)
        return gk_pack_planar(gk_fit_codes(fit, 0), 0, 2, 32, n - 6);
    return gk_pack_planar(gk_fit_codes(fit, 0), 2, 1, 32, n - 70);
}

/* The next three have an f32 header, and for each 32 weights a byte: an odd sub-scale over the shift bit. */
GK_CODEC float gk_ks_scale(struct gk_block block, uint32_t byte)
{
    return gk_row_f32(block) * gk_unbias(byte & 254, 127);
}

GK_CODEC uint32_t gk_pack_ks_scale(struct gk_fit fit, unsigned sub_block)
{
    return (uint32_t)(2 * (fit.groups[2 * sub_block].sub_scale + 64) + fit.groups[2 * sub_block].sub_min);
}

/* IQ4_KS, 136 bytes.   0  those bytes    8  nibbles, in runs of 16 */
GK_CODEC struct gk_group gk_iq4_ks_unpack(struct gk_block block, unsigned group)
{
    uint32_t byte = gk_u8(block, 0, group / 2);

    return gk_scaled_group(gk_codes_plus(gk_iq4_codes(block, 8, group), 4 * (byte & 1)),
                           gk_ks_scale(block, byte));
}

GK_CODEC uint32_t gk_iq4_ks_pack(struct gk_fit fit, unsigned n)
{
    if (n < 8)
        return gk_pack_ks_scale(fit, n);
    return gk_pack_planar(gk_fit_codes(fit, 0), 0, 4, 16, n - 8);
}

/* IQ5_KS, 168 bytes.   0  those bytes    8  codes */
GK_CODEC struct gk_group gk_iq5_ks_unpack(struct gk_block block, unsigned group)
{
    uint32_t byte = gk_u8(block, 0, group / 2);

    return gk_scaled_group(gk_ik5_codes(block, 8, group, byte & 1), gk_ks_scale(block, byte));
}

GK_CODEC uint32_t gk_iq5_ks_pack(struct gk_fit fit, unsigned n)
{
    if (n < 8)
        return gk_pack_ks_scale(fit, n);
    if (n < 136)
        return gk_pack_planar(gk_fit_codes(fit, 0), 0, 4, 32, n - 8);
    return gk_pack_planar(gk_fit_codes(fit, 0), 4, 1, 32, n - 136);
}

/* IQ4_KSS, 128 bytes: eight u16 for each 32 weights. Their lowest bits spell that byte, and the other
 * fifteen are a Gray code for four nibbles laid out as in IQ4_KS. */
GK_CODEC struct gk_group gk_iq4_kss_unpack(struct gk_block block, unsigned group)
{
    struct gk_codes codes = gk_u128(block, 0, group / 2);
    uint32_t byte = 0;

    GK_UNROLL
    for (int w = 0; w < 4; w++) {
        uint32_t gray = codes.word[w] & 0xfffefffe;
        byte |= (codes.word[w] & 0x00010001) << 2 * w;
        codes.word[w] = gray ^ gray >> 1;
    }
    byte |= byte >> 15;
    codes = gk_nibbles_lookup(codes, group % 2, group % 2, gk_iq4_values);
    return gk_scaled_group(gk_codes_plus(codes, 4 * (byte & 1)), gk_ks_scale(block, byte));
}

GK_CODEC uint32_t gk_iq4_kss_pack(struct gk_fit fit, unsigned n)
{
    uint32_t word = gk_pack_planar(gk_fit_codes(fit, 0), 0, 4, 16, n & ~1u) |
                    gk_pack_planar(gk_fit_codes(fit, 0), 0, 4, 16, n | 1) << 8;

    GK_UNROLL
    for (unsigned step = 1; step < 16; step *= 2)
        word ^= word >> step;
    return (word | (gk_pack_ks_scale(fit, n / 16) >> n / 2 % 8 & 1)) >> 8 * (n % 2);
}

/* IQ2_KL, 86 bytes, f16 header, no shift. A 5-bit index gives two neighbouring weights.
 *   0  top two bits of the sub-scales, less 32    2  their nibbles, a run of 4
 *   6  index nibbles    70  index fifth bits, both in runs of 16 */
GK_CODEC struct gk_group gk_iq2_kl_unpack(struct gk_block block, unsigned group)
{
    uint32_t sub_scale = gk_planar(block, 2, 4, 4, group / 2) | gk_packed(block, 0, 2, group / 2) << 4;
    uint64_t low = gk_u64(block, 6, group / 4 * 2 + group % 2) >> group / 2 % 2 * 4 & 0x0f0f0f0f0f0f0f0fu;
    uint64_t indices = low | (gk_u64(block, 70, group % 2) >> group / 2 & 0x0101010101010101u) << 4;
    struct gk_codes codes;

    GK_UNROLL
    for (int w = 0; w < 4; w++)
        codes.word[w] = gk_iq2_kl_pairs[indices >> 16 * w & 31] |
                        (uint32_t)gk_iq2_kl_pairs[indices >> (16 * w + 8) & 31] << 16;
    return gk_scaled_group(codes, gk_row_f16(block) * gk_unbias(sub_scale, 32));
}

GK_CODEC uint32_t gk_iq2_kl_pack(struct gk_fit fit, unsigned n)
{
    struct gk_fields pairs = { fit.codes, 2, 0 };

    if (n < 2)
        return gk_pack_planar(gk_fit_sub_scales(fit, 2, 32), 4, 2, 1, n);
    if (n < 6)
        return gk_pack_planar(gk_fit_sub_scales(fit, 2, 32), 0, 4, 4, n - 2);
    if (n < 70)
        return gk_pack_planar(pairs, 0, 4, 16, n - 6);
    return gk_pack_planar(pairs, 4, 1, 16, n - 70);
}

#endif
