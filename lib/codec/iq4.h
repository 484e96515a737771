/* The mainline types whose nibbles index a table of unevenly spaced values. */
#ifndef GK_CODEC_IQ4_H
#define GK_CODEC_IQ4_H

#include "codec/fit.h"
#include "codec/tables/values.h"

/* Nibbles at AT, in runs of 16. */
GK_CODEC struct gk_codes gk_iq4_codes(struct gk_block block, unsigned at, unsigned group)
{
    return gk_nibbles_lookup(gk_u128(block, at, group / 2), group % 2, group % 2, gk_iq4_values);
}

/* IQ4_NL: 32 weights in 18 bytes.  weight = scale * value
 *   0  f16 scale    2  nibbles */
GK_CODEC struct gk_group gk_iq4_nl_unpack(struct gk_block block, unsigned group)
{
    return gk_scaled_group(gk_iq4_codes(block, 2, group), gk_f16(block, 0));
}

GK_CODEC uint32_t gk_iq4_nl_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    return gk_pack_indices(fit, gk_iq4_values, 16, n - 2);
}

/* IQ4_XS: 256 weights in 136 bytes.  weight = scale * (sub-scale - 32) * value, a sub-scale for each 32
 *   0  f16 scale    2  sub-scales' top two bits    4  their nibbles    8  nibbles */
GK_CODEC struct gk_group gk_iq4_xs_unpack(struct gk_block block, unsigned group)
{
    uint64_t head = gk_u64(block, 0, 0);
    uint32_t sub_scale =
        ((uint32_t)(head >> 32) >> group / 2 * 4 & 15) | ((uint32_t)head >> (16 + group / 2 * 2) & 3) << 4;

    return gk_scaled_group(gk_iq4_codes(block, 8, group),
                           gk_from_f16((uint32_t)head) * gk_unbias(sub_scale, 32));
}

GK_CODEC uint32_t gk_iq4_xs_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    if (n < 4)
        return gk_pack_planar(gk_fit_sub_scales(fit, 2, 32), 4, 2, 1, n - 2);
    if (n < 8)
        return gk_pack_planar(gk_fit_sub_scales(fit, 2, 32), 0, 4, 1, n - 4);
    return gk_pack_indices(fit, gk_iq4_values, 16, n - 8);
}

#endif
