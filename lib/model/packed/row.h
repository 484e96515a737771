/* One row of a packed matrix, on its way from the checkpoint's bits to a GGUF type. */
#ifndef GK_MODEL_PACKED_ROW_H
#define GK_MODEL_PACKED_ROW_H

#include "model/packed/packing.h"

struct gk_packed_row {
    const uint8_t *codes;   /* one for each column */
    const float *scales;    /* one for each group */
    const uint8_t *zeros;   /* likewise */
    const uint32_t *groups; /* NULL, or each column's */
};

/* Gives each code of the matrix's row ROW a byte. STORED is the row of words that has it. Returns STORED
 * itself if that will do, and otherwise OUT, which needs room for a multiple of 32. */
const uint8_t *gk_unpack_codes(const struct gk_packing *packing, uint64_t row, const uint8_t *stored,
                               uint8_t *out);

/* Likewise for its zero points. STORED starts at the row of them that gk_zeros_row gives. */
void gk_unpack_zeros(const struct gk_packing *packing, uint64_t row, const void *stored, uint8_t *out);
uint64_t gk_zeros_row(const struct gk_packing *packing, uint64_t row);

/* COUNT values of TENSOR, from their stored bytes. */
void gk_unpack_scales(const struct gk_tensor *tensor, const void *stored, size_t count, float *out);

/* Each writes COUNT columns from FIRST on. TYPE is one that holds the row, and the second returns false if
 * one of its scales is not finite there. */
void gk_row_to_floats(const struct gk_packing *packing, const struct gk_packed_row *row, uint32_t first,
                      uint32_t count, float *out);
bool gk_row_to_blocks(const struct gk_packing *packing, const struct gk_packed_row *row,
                      const struct gk_type *type, uint32_t first, uint32_t count, uint8_t *out);

#endif
