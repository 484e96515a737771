/* Weights of one byte, FP8 or INT8, with scales that are a tensor of their own. They are read as F32. */
#ifndef GK_MODEL_SCALED_VIEW_H
#define GK_MODEL_SCALED_VIEW_H

#include "model/tensor.h"

/* Whether SCALE is a float for all of WEIGHT, or for each step of its outermost axis. */
bool gk_scales_rows(const struct gk_tensor *scale, const struct gk_tensor *weight);

/* Reads such a SCALE, and makes WEIGHT the view. */
int gk_make_scaled_view(struct gk_model *model, struct gk_tensor *weight, const struct gk_tensor *scale,
                        struct gk_error *err);

#endif
