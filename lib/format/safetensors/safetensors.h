/* safetensors: a length, a JSON table of that length, and the tensors' bytes with no gaps. */
#ifndef GK_FORMAT_SAFETENSORS_SAFETENSORS_H
#define GK_FORMAT_SAFETENSORS_SAFETENSORS_H

#include "model/header.h"

/* By a file's first bytes. An index is JSON that names a file for each tensor. */
bool gk_is_safetensors(struct gk_text start);
bool gk_is_safetensors_index(struct gk_text start);

/* As a format's read_header. Shapes are turned round, and FP8 tensors get the type BF16, which holds them
 * exactly. A tensor of a type that GGUF lacks, such as U8, has it as its stored_type, and the second refuses
 * one. */
int gk_safetensors_read(const struct gk_input *input, const struct gk_open_options *options,
                        struct gk_header *header, struct gk_error *err);
int gk_safetensors_check_type(const char *path, const struct gk_tensor *tensor, struct gk_error *err);

/* The index as a JSON object of file names by tensor name, to be freed. */
struct json_t;
int gk_safetensors_read_index(const struct gk_input *input, struct json_t **out, struct gk_error *err);

/* As a format's write_header. Of METADATA it takes ComfyUI's config and original shapes. */
int gk_safetensors_write(struct gk_buffer *out, const char *path, const struct gk_metadata *metadata,
                         struct gk_planned_tensor *tensors, size_t count, uint64_t *file_bytes,
                         struct gk_error *err);

#endif
