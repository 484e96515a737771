/* Where a block's bytes lie in the tile layout. gguf-tile(5) is the specification, and files depend on it.
 *
 *   matrix   band | band | ...                    16 rows each, in the bytes that those rows had
 *   band     row headers | tile | tile | ...      256 columns each
 *   tile     field | field | ...                  the same part of every block, row after row
 *
 * The last band may have fewer rows, and the last tile of a band fewer blocks. Nothing is padded. */
#ifndef GK_CODEC_TILE_H
#define GK_CODEC_TILE_H

#include "codec/portable.h"

#define GK_TILE_ROWS 16u
#define GK_TILE_COLS 256u

/* In a tensor core's operand, four lanes share a row. Each takes a quarter of it, a piece at a time. */
#define GK_TILE_QUARTERS 4u
#define GK_TILE_PIECE 16u
#define GK_TILE_LINE (GK_TILE_QUARTERS * GK_TILE_PIECE)

/* The sizes of a block's fields as one number, so that they fold as any other constant does. */
#define GK_MOST_FIELDS 5
#define GK_FIELD_BITS 12
#define GK_FIELDS(...) GK_FIVE_FIELDS(__VA_ARGS__, 0, 0, 0, 0, 0)
#define GK_FIVE_FIELDS(a, b, c, d, e, ...) \
    ((uint64_t)(a) | (uint64_t)(b) << 12 | (uint64_t)(c) << 24 | (uint64_t)(d) << 36 | (uint64_t)(e) << 48)

struct gk_tile {
    uint64_t fields;
    unsigned rows, blocks;
};

struct gk_field {
    unsigned start, size; /* in a block */
};

/* The field that holds byte AT of a block. */
GK_CODEC struct gk_field gk_field_at(uint64_t fields, unsigned at)
{
    struct gk_field field = { 0, 0 };

    GK_UNROLL
    for (int n = 0; n < GK_MOST_FIELDS; n++) {
        if (at >= field.start + field.size) {
            field.start += field.size;
            field.size = (unsigned)(fields >> GK_FIELD_BITS * n) & ((1u << GK_FIELD_BITS) - 1);
        }
    }
    return field;
}

/* One byte of every row: row r has it at START + r * STRIDE in the tile. */
struct gk_tile_column {
    unsigned start, stride;
};

/* BYTE counts through a row's share of FIELD, block after block. A share that is whole lines is dealt out, so
 * that 32 lanes, each reading the next piece of its quarter, read 512 bytes in a row. */
GK_CODEC struct gk_tile_column gk_column_of(struct gk_tile tile, struct gk_field field, unsigned byte)
{
    unsigned share = field.size * tile.blocks, quarter = share / GK_TILE_QUARTERS;
    struct gk_tile_column column = { field.start * tile.blocks * tile.rows, share };

    if (share % GK_TILE_LINE || share == GK_TILE_LINE) {
        column.start += byte;
    } else {
        column.start += byte % quarter / GK_TILE_PIECE * GK_TILE_LINE * tile.rows +
                        byte / quarter * GK_TILE_PIECE + byte % GK_TILE_PIECE;
        column.stride = GK_TILE_LINE;
    }
    return column;
}

#endif
