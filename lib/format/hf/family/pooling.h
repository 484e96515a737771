/* Models that embed or rank a text, and do not continue it. */
#ifndef GK_FORMAT_HF_FAMILY_POOLING_H
#define GK_FORMAT_HF_FAMILY_POOLING_H

#include "format/hf/family/draft.h"

/* From the modules of sentence-transformers, if the folder has them. */
void gk_draft_pooling(struct gk_draft *draft);

/* Once the card and the tokenizer are read. Qwen's rerankers are language models that answer yes or no. */
void gk_draft_reranker(struct gk_draft *draft);

#endif
