/* Finding the model in a checkpoint: its architecture, and which of the tensors are its own. */
#ifndef GK_FORMAT_SAFETENSORS_CHECKPOINT_TENSORS_H
#define GK_FORMAT_SAFETENSORS_CHECKPOINT_TENSORS_H

#include "model/model.h"

/* This very string, in place of an architecture, has a checkpoint's tensors taken as they are. */
extern const char gk_any_architecture[];

/* For a model whose tensors are indexed; afterwards they need indexing again. Names the architecture, folds
 * scales into their weights, and of a bundle with a diffusion model keeps only that, without its prefix. */
int gk_checkpoint_tidy(struct gk_model *model, const struct gk_open_options *options, struct gk_error *err);

#endif
