/* The unit of an engine's work on the host: up to 16 rows of one matrix, which tiles keep together. */
#ifndef GK_CPU_BAND_H
#define GK_CPU_BAND_H

#include "backend/backend.h"
#include "base/util.h"

/* The product of some rows, in the GGUF layout, and some vectors. */
struct gk_band {
    const struct gk_type *type;
    const uint8_t *weights;
    uint32_t rows, cols, count;
    const float *const *vectors;
    float (*sums)[GK_TILE_ROWS]; /* for each vector; they are added to */
};

struct gk_band_place {
    uint64_t first; /* its first row, counted through all the matrices */
    uint32_t rows;
};

static inline uint64_t gk_bands_in(const struct gk_matrix *matrix)
{
    return gk_round_up(matrix->rows, GK_TILE_ROWS) / GK_TILE_ROWS;
}

static inline struct gk_band_place gk_band_place(const struct gk_matrix *matrix, uint64_t expert,
                                                 uint64_t band)
{
    return (struct gk_band_place){ expert * matrix->rows + band * GK_TILE_ROWS,
                                   (uint32_t)GK_MIN(GK_TILE_ROWS, matrix->rows - band * GK_TILE_ROWS) };
}

/* Enough for a band of tiles to be turned into rows, and never 0. */
static inline size_t gk_band_room(const struct gk_matrix *matrix)
{
    return matrix->layout == GK_LAYOUT_GGUF
               ? 1
               : GK_MIN(matrix->rows, GK_TILE_ROWS) * gk_row_bytes(matrix->type, matrix->cols);
}

/* The band's rows in the GGUF layout: where they are, or else in ROOM. */
static inline const uint8_t *gk_band_rows(const struct gk_matrix *matrix, const uint8_t *weights,
                                          struct gk_band_place place, uint8_t *room)
{
    const uint8_t *band = weights + place.first * gk_row_bytes(matrix->type, matrix->cols);

    if (matrix->layout == GK_LAYOUT_GGUF)
        return band;
    gk_repack(&(struct gk_repacking){ matrix->type, place.rows, (uint32_t)matrix->cols, 1, GK_LAYOUT_GGUF },
              band, room);
    return room;
}

#endif
