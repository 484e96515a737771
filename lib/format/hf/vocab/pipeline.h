/* What FILE, a tokenizer.json, does to a text before and after its model. */
#ifndef GK_FORMAT_HF_VOCAB_PIPELINE_H
#define GK_FORMAT_HF_VOCAB_PIPELINE_H

#include "format/hf/vocab/vocabulary.h"

bool gk_is_byte_level(const json_t *file);

/* This needs the vocabulary's kind, and the next one its tokens. */
int gk_read_normalizers_and_splits(struct gk_vocab *vocab, const json_t *file, struct gk_error *err);
int gk_read_post_processors(struct gk_vocab *vocab, const json_t *file, struct gk_error *err);

#endif
