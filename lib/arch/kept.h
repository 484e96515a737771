/* The tensors that presets leave in their source type. An engine decodes blocks only where it multiplies by a
 * matrix or looks up a row. Whatever it adds, transposes or convolves with, it reads raw. */
#ifndef GK_ARCH_KEPT_H
#define GK_ARCH_KEPT_H

#include "arch/facts.h"

bool gk_is_kept(const struct gk_facts *facts, const struct gk_tensor *tensor);

/* Whether it is kept only because the architecture is not known, and it may be no ordinary matrix. */
bool gk_is_kept_in_doubt(const struct gk_facts *facts, const struct gk_tensor *tensor);

/* Whether ComfyUI hands it to PyTorch as it lies in the file, which works only for F16 and F32. */
bool gk_is_raw_in_comfyui(const struct gk_facts *facts, const struct gk_tensor *tensor);

/* Whether ComfyUI wants this tensor of a checkpoint in F32. */
bool gk_stays_f32(const struct gk_facts *facts, const struct gk_tensor *tensor);

#endif
