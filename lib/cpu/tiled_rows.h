/* Reading tiles in place, by the addresses that the GPU's kernels use. */
#ifndef GK_CPU_TILED_ROWS_H
#define GK_CPU_TILED_ROWS_H

#include "backend/product.h"
#include "codec/block.h"

/* COUNT groups of ROW from FIRST on, out of one of the product's matrices. */
void gk_unpack_tiled_row(const struct gk_product *product, const uint8_t *matrix, uint32_t row,
                         uint32_t first, uint32_t count, struct gk_group *out);

#endif
