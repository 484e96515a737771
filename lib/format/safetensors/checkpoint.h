/* safetensors as a format: gathering the files of a checkpoint, by their index or their numbers. */
#ifndef GK_FORMAT_SAFETENSORS_CHECKPOINT_H
#define GK_FORMAT_SAFETENSORS_CHECKPOINT_H

#include "format/format.h"

extern const struct gk_format gk_safetensors_format;

#endif
