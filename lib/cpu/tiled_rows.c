#include "cpu/tiled_rows.h"

#include "backend/backend.h"
#include "base/util.h"
#include "codec/unpack.h"

#define TILE_GROUPS (GK_TILE_COLS / GK_GROUP_WEIGHTS)

/* A full tile's shape is a constant, which takes the divisions out of its addresses. */
GK_CODEC void unpack_groups(enum gk_type_id type, struct gk_tile_row row, unsigned first, unsigned end,
                            struct gk_group *out)
{
    unsigned full = TILE_GROUPS / gk_packing_of(type).block_groups;

    for (unsigned group = first; group < end; group++)
        *out++ =
            row.blocks == full
                ? gk_unpack_tiled(type, (struct gk_tile_row){ row.header, row.tile, row.rows, full, row.row },
                                  group, 0)
                : gk_unpack_tiled(type, row, group, 0);
}

typedef void unpack_fn(struct gk_tile_row row, unsigned first, unsigned end, struct gk_group *out);

#define UNPACK(name, codec, ...)                                                                           \
    static void unpack_##codec(struct gk_tile_row row, unsigned first, unsigned end, struct gk_group *out) \
    {                                                                                                      \
        unpack_groups(GK_TYPE_##name, row, first, end, out);                                               \
    }
GK_QUANTIZED_TYPES(UNPACK)

#define ENTRY(name, codec, id, ...) [id] = unpack_##codec,
static unpack_fn *const unpackers[] = { GK_QUANTIZED_TYPES(ENTRY) };

void gk_unpack_tiled_row(const struct gk_product *product, const uint8_t *matrix, uint32_t row,
                         uint32_t first, uint32_t count, struct gk_group *out)
{
    const struct gk_type *type = product->type;
    uint32_t first_row = row - row % GK_TILE_ROWS, rows = GK_MIN(GK_TILE_ROWS, product->rows - first_row);
    const uint8_t *band = matrix + first_row * gk_row_bytes(type, product->cols);

    for (uint32_t group = first, taken; group < first + count; group += taken) {
        uint32_t col = group / TILE_GROUPS * GK_TILE_COLS, in_tile = group % TILE_GROUPS;
        struct gk_tile_row place = { band + (size_t)(row - first_row) * type->header_bytes,
                                     band + rows * gk_row_bytes(type, col), rows,
                                     GK_MIN(GK_TILE_COLS, product->cols - col) / type->block_weights,
                                     row - first_row };

        taken = GK_MIN(TILE_GROUPS - in_tile, first + count - group);
        unpackers[type->id](place, in_tile, in_tile + taken, out + (group - first));
    }
}
