/* Any byte of a block of any quantized type. Callers pass a constant TYPE, so that only its codec remains. */
#ifndef GK_CODEC_PACK_H
#define GK_CODEC_PACK_H

#include "codec/unpack.h"

/* Byte N of block BLOCK of those in ALL. */
GK_CODEC uint8_t gk_pack(enum gk_type_id type, struct gk_fit all, size_t block, unsigned n)
{
    size_t first_group = block * gk_packing_of(type).block_groups;
    struct gk_fit fit = { all.codes + first_group * GK_GROUP_WEIGHTS, all.groups + first_group };

    switch (type) {
#define GK_PACK(name, codec, ...) \
    case GK_TYPE_##name:          \
        return (uint8_t)gk_##codec##_pack(fit, n);
        GK_QUANTIZED_TYPES(GK_PACK)
#undef GK_PACK
    default:
        __builtin_unreachable();
    }
}

/* Byte N of a row's header, from its first group: an f16 scale, or an f32 one and perhaps the sum of the
 * codes. */
GK_CODEC uint8_t gk_pack_header(unsigned header_bytes, const struct gk_group_fit *first, unsigned n)
{
    if (header_bytes == 2)
        return (uint8_t)gk_pack_f16(first->scale, n);
    return (uint8_t)((n < 4 ? gk_float_bits(first->scale) : (uint32_t)(int32_t)first->min_scale) >>
                     8 * (n % 4));
}

#endif
