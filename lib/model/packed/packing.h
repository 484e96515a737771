/* How a quantized checkpoint holds a matrix, or a stack of them: as codes, with scales in other tensors.
 *
 *     weight = (the code's level - the zero point) * scale * factor
 *
 * A scale covers a group of columns in some rows. A zero point covers such a group in one row. */
#ifndef GK_MODEL_PACKED_PACKING_H
#define GK_MODEL_PACKED_PACKING_H

#include "model/tensor.h"

enum gk_level_kind {
    GK_INTEGER_LEVELS,
    GK_E4M3_LEVELS,
    GK_E5M2_LEVELS,
    GK_E2M1_LEVELS
};

/* Packed codes start at the low bits of a little-endian word, and may straddle two. Shapes are as Hugging
 * Face writes them. */
enum gk_code_order {
    GK_ROW_ORDER,  /* [rows, cols * bits / 32], or the same as bytes */
    GK_GPTQ_ORDER, /* [cols * bits / 32, rows]; scales and zero points are transposed too */
    GK_AWQ_ORDER   /* [cols, rows / 8], and likewise; a word has rows 0, 2, 4, 6, 1, 3, 5, 7 */
};

enum gk_packed_part {
    GK_PACKED_CODES,
    GK_PACKED_SCALES,       /* floats, or bytes for powers of two */
    GK_PACKED_ZEROS,        /* words that are packed across rows, or signed bytes */
    GK_PACKED_GROUPS,       /* each column's, if they need not be in order */
    GK_PACKED_FACTOR,       /* one F32 */
    GK_PACKED_INPUT_FACTOR, /* likewise, for activations */
    GK_PACKED_PARTS
};

struct gk_packing {
    enum gk_level_kind levels;
    enum gk_code_order order;
    unsigned bits;
    uint32_t cols, rows, slices;
    uint32_t group_cols, group_rows;

    bool is_signed;         /* codes are two's complement bytes */
    bool has_lowered_zeros; /* GPTQ's first format stores each less one */
    bool has_dividing_factors;
    bool is_linear; /* it is a linear layer's matrix, even where the float one is transposed */

    /* The checkpoint's own word, which reading checks: zero points are all half way, and groups in order. */
    bool is_symmetric, is_in_order;

    const struct gk_tensor *parts[GK_PACKED_PARTS]; /* only the first two must be there */
    struct gk_panels *panels;                       /* unless the codes are in the order of rows */
};

static inline uint32_t gk_groups_in_row(const struct gk_packing *packing)
{
    return (packing->cols - 1) / packing->group_cols + 1;
}

#endif
