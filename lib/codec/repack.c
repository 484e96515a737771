#include "codec/repack.h"

#include "base/util.h"
#include "codec/block.h"
#include "codec/types.h"

/* SIZE bytes that stay together in both layouts, in every row of a tile. */
struct move {
    unsigned size, in_row;
    struct gk_tile_column column;
};

/* No type has half as many. */
#define MOST_MOVES 96

struct moves {
    size_t count;
    struct move at[MOST_MOVES];
};

static void list_moves(struct gk_tiling tiling, struct gk_tile tile, struct moves *moves)
{
    moves->count = 0;
    for (unsigned byte = 0; byte < tile.blocks * tiling.block_bytes;) {
        unsigned block = byte / tiling.block_bytes, at = byte % tiling.block_bytes;
        struct gk_field field = gk_field_at(tile.fields, at);
        struct move move = { gk_alignment(field.size), byte,
                             gk_column_of(tile, field, block * field.size + at - field.start) };

        moves->at[moves->count++] = move;
        byte += move.size;
    }
}

/* SIZE is a constant, so each copy is one load and one store. */
GK_CODEC void copy_each(uint8_t *to, size_t to_stride, const uint8_t *from, size_t from_stride, size_t count,
                        size_t size)
{
    for (size_t n = 0; n < count; n++)
        memcpy(to + n * to_stride, from + n * from_stride, size);
}

struct band {
    const uint8_t *in;
    uint8_t *out;
    size_t rows, row_bytes;
    enum gk_layout to;
};

GK_CODEC void move_column(struct band band, size_t in_row, size_t in_band, size_t stride, size_t size)
{
    if (band.to == GK_LAYOUT_MMQ)
        copy_each(band.out + in_band, stride, band.in + in_row, band.row_bytes, band.rows, size);
    else
        copy_each(band.out + in_row, band.row_bytes, band.in + in_band, stride, band.rows, size);
}

/* The tile's blocks start at byte FIRST of each row. */
static void move_tile(struct band band, size_t first, const struct moves *moves)
{
    for (const struct move *move = moves->at; move < moves->at + moves->count; move++) {
        size_t in_row = first + move->in_row, in_band = first * band.rows + move->column.start;

        switch (move->size) {
#define SIZE(size)                                                     \
    case size:                                                         \
        move_column(band, in_row, in_band, move->column.stride, size); \
        break;
            SIZE(1) SIZE(2) SIZE(4) SIZE(8) SIZE(16) default : __builtin_unreachable();
        }
    }
}

/* COUNT bands of the same height. */
static void move_bands(struct band band, size_t count, struct gk_tiling tiling, unsigned row_blocks)
{
    size_t tile_row_bytes = (size_t)tiling.blocks * tiling.block_bytes;
    struct moves full, last;

    list_moves(tiling, (struct gk_tile){ tiling.fields, (unsigned)band.rows, tiling.blocks }, &full);
    list_moves(tiling, (struct gk_tile){ tiling.fields, (unsigned)band.rows, row_blocks % tiling.blocks },
               &last);
    for (; count; count--, band.in += band.rows * band.row_bytes, band.out += band.rows * band.row_bytes) {
        move_column(band, 0, 0, tiling.header_bytes, tiling.header_bytes);
        for (size_t first = tiling.header_bytes; first < band.row_bytes; first += tile_row_bytes)
            move_tile(band, first, first + tile_row_bytes <= band.row_bytes ? &full : &last);
    }
}

struct gk_tiling gk_tiling_of(const struct gk_type *type)
{
    struct gk_tiling tiling = { 0, GK_TILE_COLS / type->block_weights, type->block_bytes,
                                type->header_bytes };

#define FIELDS(name, codec, number, weights, bytes, header, span, middle, bias, unpacking, ...) \
    if (type->id == (number))                                                                   \
        tiling.fields = GK_FIELDS(__VA_ARGS__);
    GK_QUANTIZED_TYPES(FIELDS)
    return tiling;
}

void gk_repack(const struct gk_repacking *repacking, const uint8_t *in, uint8_t *out)
{
    struct gk_tiling tiling = gk_tiling_of(repacking->type);
    size_t row_bytes = gk_row_bytes(repacking->type, repacking->cols);
    size_t full_bands = repacking->rows / GK_TILE_ROWS, last_rows = repacking->rows % GK_TILE_ROWS;
    unsigned row_blocks = repacking->cols / repacking->type->block_weights;

    for (size_t expert = 0; expert < repacking->experts; expert++) {
        size_t start = expert * repacking->rows * row_bytes,
               last = start + full_bands * GK_TILE_ROWS * row_bytes;

        move_bands((struct band){ in + start, out + start, GK_TILE_ROWS, row_bytes, repacking->to },
                   full_bands, tiling, row_blocks);
        move_bands((struct band){ in + last, out + last, last_rows, row_bytes, repacking->to }, last_rows > 0,
                   tiling, row_blocks);
    }
}
