/* Checkpoints' conventions: scales beside FP8 weights, and a diffusion model bundled with its encoders. */
#ifndef GK_FORMAT_SAFETENSORS_CHECKPOINT_TENSORS_H
#define GK_FORMAT_SAFETENSORS_CHECKPOINT_TENSORS_H

#include "model/model.h"

/* For a model whose tensors are indexed; afterwards they need indexing again. Folds FP8's scales into their
 * weights, and of a bundle with a diffusion model keeps only that. */
int gk_checkpoint_tidy(struct gk_model *model, const struct gk_open_options *options, struct gk_error *err);

#endif
