/* Transposing a matrix in memory. */
#ifndef GK_MODEL_TRANSPOSE_H
#define GK_MODEL_TRANSPOSE_H

#include <stddef.h>
#include <stdint.h>

/* ROWS and COLS are those of FROM. Each element has WIDTH bytes, and the strides count bytes too. */
struct gk_transposing {
    const uint8_t *from;
    uint8_t *to;
    size_t rows, cols, width;
    size_t from_stride, to_stride;
};

void gk_transpose(struct gk_transposing job);

#endif
