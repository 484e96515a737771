/* A Hugging Face folder as a format. It opens as the GGUF model that llama.cpp would want. */
#ifndef GK_FORMAT_HF_MODEL_H
#define GK_FORMAT_HF_MODEL_H

#include "format/format.h"

extern const struct gk_format gk_hf_format;

#endif
