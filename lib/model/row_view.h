/* Views that move whole rows, and so work on any type. That is how a tensor is permuted, split from a fused
 * one, or stacked from one for each expert. The caller sees to it that the numbers suit the shape. */
#ifndef GK_MODEL_ROW_VIEW_H
#define GK_MODEL_ROW_VIEW_H

#include "model/tensor.h"

/* In every PERIOD of indices, the A * B * C from OFFSET on go from the order [a][b][c] to [b][a][c]. */
struct gk_swap {
    uint64_t period, offset, a, b, c;
};

/* The index whose value goes to INDEX. */
uint64_t gk_swapped_from(const struct gk_swap *swap, uint64_t index);

int gk_view_swap_rows(struct gk_model *model, struct gk_tensor *tensor, struct gk_swap swap,
                      struct gk_error *err);

/* Keeps COUNT rows of every PERIOD, from OFFSET on. PERIOD divides the rows of one matrix. */
int gk_view_pick(struct gk_model *model, struct gk_tensor *tensor, uint64_t period, uint64_t offset,
                 uint64_t count, struct gk_error *err);

/* Makes *OUT one matrix of all the rows of SOURCES, which have one type and row length, and are copied. */
int gk_view_join(struct gk_model *model, const struct gk_tensor *sources, size_t count, struct gk_tensor *out,
                 struct gk_error *err);

/* One weight, by its place in the whole tensor. */
struct gk_origin {
    const struct gk_tensor *tensor;
    uint64_t index;
};

/* If AT is in one of these views, moves it to the weight that is read for it. */
bool gk_trace_row_view(struct gk_origin *at);

#endif
