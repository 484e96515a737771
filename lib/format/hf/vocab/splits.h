/* Naming the way in which byte-level BPE splits a text into words. In llama.cpp such a name only selects
 * patterns, so any vocabulary with the same patterns can take it. */
#ifndef GK_FORMAT_HF_VOCAB_SPLITS_H
#define GK_FORMAT_HF_VOCAB_SPLITS_H

#include "format/hf/vocab/vocabulary.h"

#define GK_NAME_THE_PRE_TOKENIZER "if llama.cpp has it, give its name there with --pre-tokenizer"

/* Sets vocab->pre from STEPS, the pre-tokenizers of a tokenizer.json, unless the user has named one. */
int gk_choose_pre_tokenizer(struct gk_vocab *vocab, const json_t *steps, bool ignores_merges,
                            struct gk_error *err);

bool gk_is_known_pre_tokenizer(const char *name);

/* The other way: the pre_tokenizer of a tokenizer.json. *OUT is NULL if the patterns of NAME are not known.
 */
int gk_describe_pre_tokenizer(const char *name, json_t **out, bool *ignores_merges, struct gk_error *err);

#endif
