/* A model in safetensors files: gathering them, and making their tensors those of a GGUF file. */
#ifndef GK_FORMAT_SAFETENSORS_CHECKPOINT_H
#define GK_FORMAT_SAFETENSORS_CHECKPOINT_H

#include "model/model.h"

struct gk_checkpoint {
    struct gk_model *model;
    const struct gk_open_options *options;
    struct json_t *index; /* NULL without one */
    char *index_path;
};

/* INPUT is a safetensors file or an index. It is taken over, even on failure. */
int gk_checkpoint_add(struct gk_checkpoint *checkpoint, struct gk_input input, struct gk_error *err);

/* Adds the files that those lead to, and checks that none is missing. */
int gk_checkpoint_complete(struct gk_checkpoint *checkpoint, struct gk_error *err);
void gk_checkpoint_free(struct gk_checkpoint *checkpoint);

/* For a model whose tensors are indexed; afterwards they need indexing again. Folds FP8's scales into their
 * weights, and of a bundle with a diffusion model keeps only that. */
int gk_checkpoint_tidy(struct gk_model *model, const struct gk_open_options *options, struct gk_error *err);

/* COUNT weights of an FP8 tensor start BYTES as they are stored, and then fill it in the tensor's type. */
void gk_widen_fp8(const struct gk_tensor *tensor, uint8_t *bytes, size_t count);

#endif
