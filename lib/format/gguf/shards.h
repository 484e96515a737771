/* GGUF as a format: finding all the shards of a model from any of them, and checking that they belong
 * together. */
#ifndef GK_FORMAT_GGUF_SHARDS_H
#define GK_FORMAT_GGUF_SHARDS_H

#include "format/format.h"

extern const struct gk_format gk_gguf_format;

/* Gives an INPUT that is still arriving the size that its header announces. *WHY_NOT is NULL, or why it
 * cannot be read as it arrives. */
int gk_gguf_size_to_come(struct gk_input *input, const char **why_not, struct gk_error *err);

#endif
