/* The tokenizer of a Hugging Face folder, as the keys that llama.cpp reads. */
#ifndef GK_FORMAT_HF_TOKENIZER_H
#define GK_FORMAT_HF_TOKENIZER_H

#include "format/hf/folder.h"
#include "model/metadata.h"

/* What the tokenizer's own files do not tell. */
struct gk_tokenizer_hints {
    uint64_t vocab_size; /* the embedding's rows */
    bool is_gemma4;      /* llama.cpp has a tokenizer for this family alone */
    const char *pre;     /* NULL, or the user's --pre-tokenizer: a name that llama.cpp knows */
};

/* Sets every tokenizer.* key but tokenizer.ggml.token_type_count, which describes a tensor. CONFIG is
 * config.json, with or without its text_config laid over it. */
int gk_tokenizer_read(struct gk_folder *folder, const json_t *config, const struct gk_tokenizer_hints *hints,
                      struct gk_metadata *metadata, struct gk_error *err);

#endif
