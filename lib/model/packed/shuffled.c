#include "model/packed/shuffled.h"

#include "base/util.h"
#include "model/floats.h"
#include "model/transpose.h"

/* These stay in the first-level cache, and are whole words. */
#define TILE_COLS 128

#define CACHE_LINE 64

/* WORDS and OUT have the rows of one column side by side. */
GK_FOR_EACH_ISA static void decode_columns(const uint32_t *restrict words, unsigned bits,
                                           const uint32_t *group_of,
                                           const struct gk_shuffled_group *restrict groups, size_t count,
                                           float *restrict out)
{
    for (size_t col = 0; col < count; col++, out += GK_SHUFFLED_ROWS) {
        const struct gk_shuffled_group *group = &groups[group_of[col]];
        const uint32_t *column = words + col * bits / 32 * GK_SHUFFLED_ROWS;
        unsigned shift = col * bits % 32, mask = (1u << bits) - 1;

        /* Unrolled whole, it would not be vectorized. */
#pragma GCC unroll 4
        for (size_t row = 0; row < GK_SHUFFLED_ROWS; row++)
            out[row] =
                (float)((int32_t)(column[row] >> shift & mask) - group->zeros[row]) * group->scales[row];
    }
}

/* For so few, GCC would make a slow string instruction of memcpy. */
GK_FOR_EACH_ISA static void copy_floats(const float *from, size_t count, float *to)
{
    for (size_t i = 0; i < count; i++)
        to[i] = from[i];
}

void gk_shuffled_to_floats(const struct gk_packing *packing, struct gk_shuffled_rows rows, float *out)
{
    _Alignas(CACHE_LINE) uint32_t words[TILE_COLS / 4][GK_SHUFFLED_ROWS] = { { 0 } };
    _Alignas(CACHE_LINE) float weights[TILE_COLS][GK_SHUFFLED_ROWS], tile[GK_SHUFFLED_ROWS][TILE_COLS];

    for (size_t first = 0; first < packing->cols; first += TILE_COLS) {
        size_t cols = GK_MIN(TILE_COLS, packing->cols - first);

        gk_transpose((struct gk_transposing){ .from = rows.words + first * packing->bits / 8,
                                              .to = (uint8_t *)words,
                                              .rows = rows.count,
                                              .cols = (cols * packing->bits + 31) / 32,
                                              .width = sizeof(uint32_t),
                                              .from_stride = rows.row_bytes,
                                              .to_stride = sizeof *words });
        decode_columns(*words, packing->bits, rows.group_of + first, rows.groups, cols, *weights);
        gk_transpose((struct gk_transposing){ .from = (const uint8_t *)weights,
                                              .to = (uint8_t *)tile,
                                              .rows = cols,
                                              .cols = rows.count,
                                              .width = sizeof *out,
                                              .from_stride = sizeof *weights,
                                              .to_stride = sizeof *tile });
        /* Transposing straight to OUT would keep more lines of one set in use than the cache has ways. */
        for (size_t row = 0; row < rows.count; row++)
            copy_floats(tile[row], cols, out + row * packing->cols + first);
    }
}
