/* A tensor with an adapter's change merged into it. Each thread computes the rows that it reads. */
#ifndef GK_MODEL_ADAPTED_VIEW_H
#define GK_MODEL_ADAPTED_VIEW_H

#include "model/tensor.h"

/* The weights W become W + scale * (adapted - W), where
 *
 *     adapted = (whole, or else W) + factor * left * right
 *
 * and with magnitudes, each of its rows is then stretched to that length. The tensors are the adapter's, and
 * one whose type is NULL is absent. In a stack, each matrix has a left and a right of its own. */
struct gk_adaptation {
    const struct gk_model *adapter;
    struct gk_tensor whole;      /* of W's shape */
    struct gk_tensor left;       /* W's rows, each as long as the rank */
    struct gk_tensor right;      /* as many rows as the rank, each as long as W's */
    struct gk_tensor magnitudes; /* W's rows, each of one weight */
    float factor, scale;
};

/* F16 and BF16 keep their type, and any other becomes F32. */
int gk_view_adapt(struct gk_model *model, struct gk_tensor *tensor, const struct gk_adaptation *adaptation,
                  struct gk_error *err);

#endif
