/* NVFP4's second-level scales, which are tensors of their own. */
#ifndef GK_ARCH_COMPANIONS_H
#define GK_ARCH_COMPANIONS_H

#include "ggufkit.h"

/* X.SUFFIX for a WEIGHT named X.weight, or NULL. SUFFIX is "scale" or "input_scale". */
const struct gk_tensor *gk_find_companion(const struct gk_model *model, const struct gk_tensor *weight,
                                          const char *suffix);

/* The suffixes have other uses, which the shape tells apart. SCALE may be NULL. */
bool gk_is_scale_of(const struct gk_tensor *scale, const struct gk_tensor *weight);

#endif
