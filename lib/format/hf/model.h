/* A Hugging Face folder as a format. It opens as the GGUF model that llama.cpp would want. */
#ifndef GK_FORMAT_HF_MODEL_H
#define GK_FORMAT_HF_MODEL_H

#include "format/format.h"
#include "format/hf/family/draft.h"

/* Unless the draft has failed, its model gets its keys, tensors and settings. The rest is freed. */
void gk_draft_finish(struct gk_draft *draft);

extern const struct gk_format gk_hf_format;

/* Finds the family of the class in the draft's configuration, once its settings are read. */
void gk_choose_family(struct gk_draft *draft);

#endif
