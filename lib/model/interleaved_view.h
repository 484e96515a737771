/* A tensor of an interleaved type, or of I2_S, as rows of its plain type. */
#ifndef GK_MODEL_INTERLEAVED_VIEW_H
#define GK_MODEL_INTERLEAVED_VIEW_H

#include "model/tensor.h"

extern const struct gk_view gk_interleaved_view;

#endif
