/* The model in a tokenizer.json: the vocabulary, and how a word is cut into its tokens. */
#ifndef GK_FORMAT_HF_EXPORT_TOKEN_MODEL_H
#define GK_FORMAT_HF_EXPORT_TOKEN_MODEL_H

#include "format/hf/export/tokens.h"

/* TOKENS has an unknown one if KIND needs that. */
json_t *gk_token_model(struct gk_recovery *recovery, const struct gk_tokens *tokens, enum gk_vocab_kind kind,
                       bool ignores_merges);

/* As a JSON string. */
json_t *gk_token_text(const struct gk_tokens *tokens, uint32_t id);

#endif
