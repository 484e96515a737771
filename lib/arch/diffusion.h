/* Telling a diffusion model by its tensors, and ComfyUI's record of a tensor that is stored in another shape.
 */
#ifndef GK_ARCH_DIFFUSION_H
#define GK_ARCH_DIFFUSION_H

#include "arch/architectures.h"
#include "model/model.h"

/* What a checkpoint that also has the encoders puts before the diffusion model's names. */
#define GK_BUNDLE_PREFIX "model.diffusion_model."

#define GK_KEY_ORIGINAL_SHAPE "comfy.gguf.orig_shape."

/* How many of the model's tensors have a name that starts with START. */
size_t gk_count_starting(const struct gk_model *model, const char *start);

/* The architecture whose marks are among the names that follow PREFIX, or NULL. */
const struct gk_architecture *gk_recognise(const struct gk_model *model, const char *prefix);

/* TENSOR with the shape that METADATA records for it, or as it is without a record that fits. */
struct gk_tensor gk_in_original_shape(const struct gk_metadata *metadata, const struct gk_tensor *tensor);

bool gk_has_shape_record(const struct gk_metadata *metadata, const struct gk_tensor *tensor);
int gk_record_shape(struct gk_metadata *metadata, const struct gk_tensor *tensor, struct gk_error *err);

/* A TENSOR of floats, with the same weights in the shape of LIKE. */
struct gk_tensor gk_in_shape_of(const struct gk_tensor *tensor, const struct gk_tensor *like);

#endif
