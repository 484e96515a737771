/* The tensors that presets leave in their source type. */
#ifndef GK_ARCH_KEPT_H
#define GK_ARCH_KEPT_H

#include "arch/facts.h"

bool gk_is_kept(const struct gk_facts *facts, const struct gk_tensor *tensor);

/* Whether ComfyUI wants this tensor of a checkpoint in F32. */
bool gk_stays_f32(const struct gk_facts *facts, const struct gk_tensor *tensor);

#endif
