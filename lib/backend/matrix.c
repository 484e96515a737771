/* A tensor as the matrix kernels see it. */
#include "ggufkit.h"

void gk_matrix_of(const struct gk_tensor *tensor, struct gk_matrix *out)
{
    uint64_t rows = tensor->shape[1];

    *out = (struct gk_matrix){ tensor->type, tensor->layout, rows, tensor->shape[0],
                               rows ? tensor->rows / rows : 0 };
}

uint64_t gk_matrix_bytes(const struct gk_matrix *matrix)
{
    return matrix->type ? matrix->experts * matrix->rows * gk_row_bytes(matrix->type, matrix->cols) : 0;
}
