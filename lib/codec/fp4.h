/* The 4-bit float types: weight = scale * E2M1 value. The table is doubled, so the scales are halved. */
#ifndef GK_CODEC_FP4_H
#define GK_CODEC_FP4_H

#include "codec/fit.h"
#include "codec/tables/values.h"

/* 2^(exponent - 128). The first two are f32 subnormals, and 255 is E8M0's NaN. */
GK_CODEC float gk_mxfp4_scale(uint32_t exponent)
{
    if (exponent == 255)
        return gk_bits_float(0x7fc00000);
    return gk_bits_float(exponent < 2 ? 0x00200000u << exponent : (exponent - 1) << 23);
}

/* MXFP4: 32 weights in 17 bytes.
 *   0  u8 exponent    1  nibbles, as in Q4_0 */
GK_CODEC struct gk_group gk_mxfp4_unpack(struct gk_block block, unsigned group)
{
    return gk_scaled_group(gk_nibbles_lookup(gk_u128(block, 1, 0), group, group, gk_fp4_values),
                           gk_mxfp4_scale(gk_u8(block, 0, 0)));
}

GK_CODEC uint32_t gk_mxfp4_pack(struct gk_fit fit, unsigned n)
{
    if (n < 1)
        return fit.groups->scale > 0 ? (gk_float_bits(fit.groups->scale) >> 23) + 1 : 0;
    return gk_pack_indices(fit, gk_fp4_values, 16, n - 1);
}

/* Half an unsigned E4M3 number, as ggml's CPU decoder reads it: bit 7 is ignored and 0x7f is zero.
 * E4M3 is the top of an f16 whose exponent has one bit less, subnormals included. */
GK_CODEC float gk_nvfp4_scale(uint32_t byte)
{
    return byte == 127 ? 0.0f : gk_from_f16((byte & 127) << 7) * 128.0f;
}

/* NVFP4: 64 weights in 36 bytes.
 *   0  u8[4]   a scale for each group
 *   4  u8[32]  eight bytes a group: weights 0-7 in the low nibbles, 8-15 in the high ones */
GK_CODEC struct gk_group gk_nvfp4_unpack(struct gk_block block, unsigned group)
{
    uint64_t bytes = gk_u64(block, 4, group);

    return gk_scaled_group(gk_nibbles_lookup(gk_codes_of_halves(bytes, bytes), 0, 1, gk_fp4_values),
                           gk_nvfp4_scale(gk_u8(block, 0, group)));
}

GK_CODEC uint32_t gk_nvfp4_pack(struct gk_fit fit, unsigned n)
{
    if (n < 4)
        return (uint32_t)gk_to_f16(fit.groups[n].scale / 128) >> 7;
    return gk_pack_indices(fit, gk_fp4_values, 8, n - 4);
}

#endif
