/* GGUF as a format: finding all the shards of a model from any of them, and checking that they belong
 * together. */
#ifndef GK_FORMAT_GGUF_SHARDS_H
#define GK_FORMAT_GGUF_SHARDS_H

#include "format/format.h"

extern const struct gk_format gk_gguf_format;

#endif
