/* Writing a GGUF file's header. */
#ifndef GK_FORMAT_GGUF_WRITE_H
#define GK_FORMAT_GGUF_WRITE_H

#include "model/header.h"

/* As a format's write_header. The header is little-endian, of version 3, and unpadded. */
int gk_gguf_write(struct gk_buffer *out, const char *path, const struct gk_metadata *metadata,
                  struct gk_planned_tensor *tensors, size_t count, uint64_t *file_bytes,
                  struct gk_error *err);

/* Appends a header again, with other keys. BYTES are the old one's, which is little-endian and not of
 * version 1. */
int gk_gguf_replace_keys(struct gk_buffer *out, const struct gk_header *header, const uint8_t *bytes,
                         const struct gk_metadata *metadata, struct gk_error *err);

#endif
