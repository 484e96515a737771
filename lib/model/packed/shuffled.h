/* Rows whose columns are not in the order of their groups, as with GPTQ's desc_act. Along a row each weight
 * would need a look-up of its scale, so several rows are decoded side by side, a column at a time. */
#ifndef GK_MODEL_PACKED_SHUFFLED_H
#define GK_MODEL_PACKED_SHUFFLED_H

#include "model/packed/packing.h"

#define GK_SHUFFLED_ROWS 16

/* One group of each of those rows. */
struct gk_shuffled_group {
    float scales[GK_SHUFFLED_ROWS];
    int32_t zeros[GK_SHUFFLED_ROWS];
};

struct gk_shuffled_rows {
    const uint8_t *words; /* as they are stored, row after row */
    size_t row_bytes, count;
    const uint32_t *group_of; /* each column */
    const struct gk_shuffled_group *groups;
};

/* Its words must hold whole codes of one row. */
static inline bool gk_can_decode_side_by_side(const struct gk_packing *packing)
{
    return packing->order != GK_AWQ_ORDER && !packing->is_signed && 32 % packing->bits == 0;
}

/* Writes whole rows of such a matrix. */
void gk_shuffled_to_floats(const struct gk_packing *packing, struct gk_shuffled_rows rows, float *out);

#endif
