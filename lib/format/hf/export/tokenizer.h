/* tokenizer.json and tokenizer_config.json, for a tokenizer that cuts text as llama.cpp does. */
#ifndef GK_FORMAT_HF_EXPORT_TOKENIZER_H
#define GK_FORMAT_HF_EXPORT_TOKENIZER_H

#include "format/hf/export/tokens.h"

void gk_recover_tokenizer(struct gk_recovery *recovery, struct gk_tokens *tokens);

#endif
