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

/* IQ3_K, 110 bytes.
 *   0  f16 scale    2  shift bits    4  sub-scale signs    6  sub-scale nibbles, s for 2s + 1    14  codes */
GK_CODEC struct gk_group gk_iq3_k_unpack(struct gk_block block, unsigned group)
{
    float magnitude = (float)(2 * gk_packed(block, 6, 4, group) + 1);

    return gk_scaled_group(gk_ik3_codes(block, 14, group, gk_packed(block, 2, 1, group)),
                           gk_f16(block, 0) * (gk_packed(block, 4, 1, group) ? -magnitude : magnitude));
}

/* The 16 bytes that open IQ4_K and IQ5_K.
 *   0  f16 scale    2  shift bits    4  top two bits of the sub-scales, less 32    8  their nibbles */
GK_CODEC float gk_iq4_k_scale(struct gk_block block, unsigned group)
{
    return gk_f16(block, 0) *
           gk_unbias(gk_packed(block, 8, 4, group) | gk_packed(block, 4, 2, group) << 4, 32);
}

/* IQ4_K, 144 bytes.   16  nibbles, in runs of 16 */
GK_CODEC struct gk_group gk_iq4_k_unpack(struct gk_block block, unsigned group)
{
    return gk_scaled_group(gk_codes_plus(gk_iq4_codes(block, 16, group), 4 * gk_packed(block, 2, 1, group)),
                           gk_iq4_k_scale(block, group));
}

/* IQ5_K, 176 bytes.   16  codes */
GK_CODEC struct gk_group gk_iq5_k_unpack(struct gk_block block, unsigned group)
{
    return gk_scaled_group(gk_ik5_codes(block, 16, group, gk_packed(block, 2, 1, group)),
                           gk_iq4_k_scale(block, group));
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

/* IQ2_KS, 70 bytes, f16 header.
 *   0  shift bits    1  fifth bits of the sub-scales, less 16    2  their nibbles    6  codes */
GK_CODEC struct gk_group gk_iq2_ks_unpack(struct gk_block block, unsigned group)
{
    uint32_t sub_scale = gk_packed(block, 2, 4, group / 2) | gk_packed(block, 1, 1, group / 2) << 4;

    return gk_scaled_group(gk_ik2_codes(block, 6, group, gk_packed(block, 0, 1, group / 2)),
                           gk_row_f16(block) * gk_unbias(sub_scale, 16));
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

/* The next three have an f32 header, and for each 32 weights a byte: an odd sub-scale over the shift bit. */
GK_CODEC float gk_ks_scale(struct gk_block block, uint32_t byte)
{
    return gk_row_f32(block) * gk_unbias(byte & 254, 127);
}

/* IQ4_KS, 136 bytes.   0  those bytes    8  nibbles, in runs of 16 */
GK_CODEC struct gk_group gk_iq4_ks_unpack(struct gk_block block, unsigned group)
{
    uint32_t byte = gk_u8(block, 0, group / 2);

    return gk_scaled_group(gk_codes_plus(gk_iq4_codes(block, 8, group), 4 * (byte & 1)),
                           gk_ks_scale(block, byte));
}

/* IQ5_KS, 168 bytes.   0  those bytes    8  codes */
GK_CODEC struct gk_group gk_iq5_ks_unpack(struct gk_block block, unsigned group)
{
    uint32_t byte = gk_u8(block, 0, group / 2);

    return gk_scaled_group(gk_ik5_codes(block, 8, group, byte & 1), gk_ks_scale(block, byte));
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

#endif
