/* What quantized checkpoints keep beside their weights: scales, and notes on how to apply them. */
#ifndef GK_FORMAT_SAFETENSORS_CHECKPOINT_SCALES_H
#define GK_FORMAT_SAFETENSORS_CHECKPOINT_SCALES_H

#include "model/model.h"

/* Marks TENSOR, which may be NULL, to be left out. Its name stays, since tensors are looked up by them. */
static inline void gk_drop(const struct gk_tensor *tensor)
{
    if (tensor)
        ((struct gk_tensor *)tensor)->type = NULL;
}

/* Folds its scales into WEIGHT if that is FP8 or INT8, and drops them. Refuses a scheme that has more to it.
 */
int gk_fold_scales(struct gk_model *model, struct gk_tensor *weight, struct gk_error *err);

/* Refuses NOTE, which is ComfyUI's JSON about the layers of WHAT, if it says that weights were rotated. */
int gk_check_quantization_note(const char *path, const char *what, struct gk_text note, struct gk_error *err);

#endif
