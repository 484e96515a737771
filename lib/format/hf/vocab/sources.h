/* The files that a vocabulary can come from. Each function reads vocab->source, which exists. */
#ifndef GK_FORMAT_HF_VOCAB_SOURCES_H
#define GK_FORMAT_HF_VOCAB_SOURCES_H

#include "format/hf/vocab/vocabulary.h"

int gk_read_tokenizer_json(struct gk_vocab *vocab, struct gk_error *err);
int gk_read_sentencepiece(struct gk_vocab *vocab, struct gk_error *err);
int gk_read_tiktoken(struct gk_vocab *vocab, struct gk_error *err);
int gk_read_vocab_json(struct gk_vocab *vocab, struct gk_error *err);
int gk_read_vocab_txt(struct gk_vocab *vocab, struct gk_error *err);

#endif
