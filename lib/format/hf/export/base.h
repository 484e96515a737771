/* What is taken from the folder of the model that a GGUF was made from. */
#ifndef GK_FORMAT_HF_EXPORT_BASE_H
#define GK_FORMAT_HF_EXPORT_BASE_H

#include "format/hf/export/recovery.h"

/* A JSON file of the base, with its integers kept as such; NULL if it is not there. Infinity is 1e308. */
json_t *gk_read_base_json(struct gk_recovery *recovery, const char *name);

/* Its configuration, for weights that are not quantized. This also opens the weights, if they can be used. */
json_t *gk_take_base_config(struct gk_recovery *recovery);

/* Once the draft has its family: lists the tensors that GGUF has no place for, as const struct gk_tensor *.
 * The second adds them to the contents, once the model's own are there. */
void gk_find_base_tensors(struct gk_recovery *recovery, struct gk_buffer *rest);
void gk_take_base_tensors(struct gk_recovery *recovery, const struct gk_buffer *rest);

/* The tokenizer, the templates, the processors and such. Returns whether there was a vocabulary. */
bool gk_take_base_files(struct gk_recovery *recovery);

#endif
