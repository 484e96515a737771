/* Any byte of a block of any mainline type. Callers pass a constant TYPE, so that only its codec remains. */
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
        GK_MAINLINE_TYPES(GK_PACK)
#undef GK_PACK
    default:
        __builtin_unreachable();
    }
}

#endif
