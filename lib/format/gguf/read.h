/* Reading a GGUF file's header, and checking that it makes sense. */
#ifndef GK_FORMAT_GGUF_READ_H
#define GK_FORMAT_GGUF_READ_H

#include "model/header.h"

/* On failure HEADER still needs freeing. */
int gk_gguf_read(const struct gk_input *input, struct gk_header *header, struct gk_error *err);

/* The same, but for how the tensors lie among each other and against the file's end. */
int gk_gguf_read_table(const struct gk_input *input, struct gk_header *header, struct gk_error *err);

#endif
