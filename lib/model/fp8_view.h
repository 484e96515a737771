/* A tensor that is stored as FP8, times its scale, as BF16 or F32. */
#ifndef GK_MODEL_FP8_VIEW_H
#define GK_MODEL_FP8_VIEW_H

#include "model/tensor.h"

extern const struct gk_view gk_fp8_view;

#endif
