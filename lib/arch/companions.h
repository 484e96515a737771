/* NVFP4's second-level scales, which are tensors of their own. */
#ifndef GK_ARCH_COMPANIONS_H
#define GK_ARCH_COMPANIONS_H

#include "arch/architectures.h"

/* X.SUFFIX for a WEIGHT named X.weight, or NULL. SUFFIX is "scale" or "input_scale". */
const struct gk_tensor *gk_find_companion(const struct gk_model *model, const struct gk_tensor *weight,
                                          const char *suffix);

/* X.weight for the NAME X.scale, or NULL. */
const struct gk_tensor *gk_find_scaled(const struct gk_model *model, struct gk_text name);

/* The suffixes have other uses, which the shape tells apart. SCALE may be NULL. */
bool gk_is_scale_of(const struct gk_tensor *scale, const struct gk_tensor *weight);

/* Whether llama.cpp multiplies the weights of that NAME by their X.scale. Of some others it ignores that, and
 * for the rest it refuses the file. */
bool gk_applies_scale(const struct gk_architecture *known, struct gk_text name, bool has_bias);

#endif
