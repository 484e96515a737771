/* From a header's bytes, in any version and byte order, to keys and a table of tensors. */
#ifndef GK_FORMAT_GGUF_PARSE_H
#define GK_FORMAT_GGUF_PARSE_H

#include "model/header.h"

/* It leaves offsets as they are stored, and tensors without sizes. */
int gk_gguf_parse(const struct gk_input *input, struct gk_header *header, struct gk_error *err);

#endif
