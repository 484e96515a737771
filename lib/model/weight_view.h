/* Views that move or change single weights, and so take only the floating-point types. */
#ifndef GK_MODEL_WEIGHT_VIEW_H
#define GK_MODEL_WEIGHT_VIEW_H

#include "model/row_view.h"

/* The period divides the length of a row. */
int gk_view_swap_columns(struct gk_model *model, struct gk_tensor *tensor, struct gk_swap swap,
                         struct gk_error *err);

/* Each matrix of a stack by itself. A window of this view may also be some columns of several rows. */
int gk_view_transpose(struct gk_model *model, struct gk_tensor *tensor, struct gk_error *err);

/* The same weights in another shape, which has the row length first. */
int gk_view_reshape(struct gk_model *model, struct gk_tensor *tensor, uint32_t rank, const uint64_t *shape,
                    struct gk_error *err);

/* Each weight x becomes the F32 (x + shift) * factor, with e^x for x if EXPONENTIAL. */
struct gk_map {
    float shift, factor;
    bool exponential;
};

int gk_view_map(struct gk_model *model, struct gk_tensor *tensor, struct gk_map map, struct gk_error *err);

/* Makes *OUT a vector that is in no file. Returns its weights, to be filled in, or NULL if memory ran out. */
float *gk_view_make(struct gk_model *model, uint64_t count, struct gk_tensor *out);

/* Follows a weight down through these views and those of rows, to a tensor that is none of them. */
struct gk_origin gk_trace_weight(const struct gk_tensor *tensor, uint64_t index);

/* Whether a map on that way changes the weights. The second turns weights of TENSOR into their origins'. */
bool gk_is_mapped(const struct gk_tensor *tensor);
void gk_unmap(const struct gk_tensor *tensor, float *weights, size_t count);

#endif
