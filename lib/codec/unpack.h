/* Any group of any quantized type. Callers pass a constant TYPE, so that only its codec remains. */
#ifndef GK_CODEC_UNPACK_H
#define GK_CODEC_UNPACK_H

#include "codec/fp4.h"
#include "codec/ik_tables.h"
#include "codec/iq4.h"
#include "codec/kquants.h"
#include "codec/lattice.h"
#include "codec/legacy.h"
#include "codec/ternary.h"
#include "codec/trellis.h"

struct gk_layout {
    unsigned block_groups, block_bytes, header_bytes;
};

GK_CODEC struct gk_layout gk_layout_of(enum gk_type_id type)
{
    struct gk_layout layout = { 1, 0, 0 };

#define GK_LAYOUT(name, codec, id, weights, bytes, header, ...)                           \
    if (type == GK_TYPE_##name)                                                           \
        layout.block_groups = (weights) / GK_GROUP_WEIGHTS, layout.block_bytes = (bytes), \
        layout.header_bytes = (header);
    GK_QUANTIZED_TYPES(GK_LAYOUT)
#undef GK_LAYOUT
    return layout;
}

GK_CODEC size_t gk_layout_row_bytes(struct gk_layout layout, uint32_t row_groups)
{
    return layout.header_bytes + (size_t)(row_groups / layout.block_groups) * layout.block_bytes;
}

/* On the GPU, the tensor that holds ROW starts on a multiple of 16. */
GK_CODEC struct gk_block gk_block_at(enum gk_type_id type, const uint8_t *row, uint32_t index)
{
    struct gk_layout layout = gk_layout_of(type);
    struct gk_block block = { row, row + layout.header_bytes + (size_t)index * layout.block_bytes,
                              gk_alignment(layout.block_bytes | layout.header_bytes) };
    return block;
}

GK_CODEC struct gk_group gk_unpack_block(enum gk_type_id type, struct gk_block block, unsigned group)
{
    switch (type) {
#define GK_UNPACK(name, codec, ...) \
    case GK_TYPE_##name:            \
        return gk_##codec##_unpack(block, group);
        GK_QUANTIZED_TYPES(GK_UNPACK)
#undef GK_UNPACK
    default:
        __builtin_unreachable();
    }
}

/* Group GROUP of the row at ROW. */
GK_CODEC struct gk_group gk_unpack(enum gk_type_id type, const uint8_t *row, uint32_t group)
{
    unsigned groups = gk_layout_of(type).block_groups;

    return gk_unpack_block(type, gk_block_at(type, row, group / groups), group % groups);
}

#endif
