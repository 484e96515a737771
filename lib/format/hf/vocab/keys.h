/* A finished vocabulary as GGUF's keys. */
#ifndef GK_FORMAT_HF_VOCAB_KEYS_H
#define GK_FORMAT_HF_VOCAB_KEYS_H

#include "format/hf/vocab/vocabulary.h"
#include "model/metadata.h"

/* The values of tokenizer.ggml.model, and the keys of the roles. */
extern const char *const gk_vocab_names[GK_VOCAB_UNIGRAM + 1], *const gk_role_keys[GK_ROLES];

/* Respells the tokens as llama.cpp has them, and gives the embedding's other rows unused ones. */
int gk_write_vocab_keys(struct gk_vocab *vocab, struct gk_metadata *metadata, struct gk_error *err);

#endif
