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

struct gk_packing {
    unsigned block_groups, block_bytes, header_bytes;
    unsigned middle_code; /* 0 unless there is an offset */
    uint64_t fields;
};

GK_CODEC struct gk_packing gk_packing_of(enum gk_type_id type)
{
    struct gk_packing packing = { 1, 0, 0, 0, 0 };

#define GK_PACKING(name, codec, id, weights, bytes, header, span, middle, bias, unpacking, ...) \
    if (type == GK_TYPE_##name)                                                                 \
        packing.block_groups = (weights) / GK_GROUP_WEIGHTS, packing.block_bytes = (bytes),     \
        packing.header_bytes = (header), packing.middle_code = (middle),                        \
        packing.fields = GK_FIELDS(__VA_ARGS__);
    GK_QUANTIZED_TYPES(GK_PACKING)
#undef GK_PACKING
    return packing;
}

GK_CODEC size_t gk_packing_row_bytes(struct gk_packing packing, uint32_t row_groups)
{
    return packing.header_bytes + (size_t)(row_groups / packing.block_groups) * packing.block_bytes;
}

/* On the GPU, the tensor that holds ROW starts on a multiple of 16. */
GK_CODEC struct gk_block gk_block_at(enum gk_type_id type, const uint8_t *row, uint32_t index)
{
    struct gk_packing packing = gk_packing_of(type);
    struct gk_block block = { row,
                              row + packing.header_bytes + (size_t)index * packing.block_bytes,
                              gk_alignment(packing.block_bytes | packing.header_bytes),
                              { 0, 0, 0 },
                              0,
                              0 };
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
    unsigned groups = gk_packing_of(type).block_groups;

    return gk_unpack_block(type, gk_block_at(type, row, group / groups), group % groups);
}

/* A row of a tile. On the GPU, both pointers are multiples of 16. */
struct gk_tile_row {
    const uint8_t *header, *tile;
    unsigned rows, blocks; /* that the tile has */
    unsigned row;
};

/* Group FIRST + NEXT of that row, where FIRST is a multiple of a power of two above NEXT. Given apart, they
 * let the compiler see what neighbouring groups have in common. */
GK_CODEC struct gk_group gk_unpack_tiled(enum gk_type_id type, struct gk_tile_row row, unsigned first,
                                         unsigned next)
{
    struct gk_packing packing = gk_packing_of(type);
    unsigned groups = packing.block_groups;
    struct gk_block block = { row.header, row.tile,
                              16,         { packing.fields, row.rows, row.blocks },
                              row.row,    first / groups | next / groups };

    return gk_unpack_block(type, block, first % groups | next % groups);
}

#endif
