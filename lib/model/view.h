/* What the makers of views share. Each changes a tensor in place, into a view of what it was. A source's name
 * must last as long as the model. */
#ifndef GK_MODEL_VIEW_H
#define GK_MODEL_VIEW_H

#include "model/tensor.h"

/* Gives TENSOR that shape, row length first, and the sizes that follow from it and its type. */
void gk_set_shape(struct gk_tensor *tensor, uint32_t rank, const uint64_t *shape);

struct gk_single_view {
    struct gk_view view;
    struct gk_tensor source;
};

/* Returns BYTES that start with a gk_single_view, or NULL if memory ran out. */
void *gk_wrap_tensor(struct gk_model *model, struct gk_tensor *tensor, gk_view_fn *read, size_t bytes);

#endif
