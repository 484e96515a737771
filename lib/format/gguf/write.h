/* Writing a GGUF file's header. */
#ifndef GK_FORMAT_GGUF_WRITE_H
#define GK_FORMAT_GGUF_WRITE_H

#include "model/header.h"

/* As a format's write_header. The header is little-endian, of version 3, and unpadded. */
int gk_gguf_write(struct gk_buffer *out, const char *path, const struct gk_metadata *metadata,
                  struct gk_planned_tensor *tensors, size_t count, uint64_t *file_bytes,
                  struct gk_error *err);

#endif
