/* Added tokens, which are cut out of a text before the rest is tokenized. */
#ifndef GK_FORMAT_HF_VOCAB_ADDED_H
#define GK_FORMAT_HF_VOCAB_ADDED_H

#include "format/hf/vocab/vocabulary.h"

/* A token is given as its text, or as an object with a "content". Empty if TOKEN is neither. */
const char *gk_token_content(const json_t *token);

int gk_add_token(struct gk_vocab *vocab, uint32_t id, const json_t *token, struct gk_error *err);

/* Warns once if any in TOKENS, a list in the file NAME, has settings that GGUF cannot hold. */
void gk_check_added_tokens(struct gk_vocab *vocab, const char *name, const json_t *tokens);

/* Adds those of tokenizer_config.json, or else of added_tokens.json. */
int gk_read_added_tokens(struct gk_vocab *vocab, struct gk_error *err);

#endif
