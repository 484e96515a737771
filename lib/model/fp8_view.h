/* A tensor that is stored as FP8 with no scale, as BF16. */
#ifndef GK_MODEL_FP8_VIEW_H
#define GK_MODEL_FP8_VIEW_H

#include "model/tensor.h"

extern const struct gk_view gk_fp8_view;

float gk_from_fp8(enum gk_storage storage, uint32_t byte);

#endif
