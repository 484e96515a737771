/* The tokenizer of a Hugging Face folder, as the keys that llama.cpp reads. */
#ifndef GK_FORMAT_HF_TOKENIZER_H
#define GK_FORMAT_HF_TOKENIZER_H

#include "format/hf/folder.h"
#include "format/hf/tokenizer_hints.h"
#include "model/metadata.h"

/* Sets every tokenizer.* key but tokenizer.ggml.token_type_count, which describes a tensor. CONFIG is
 * config.json, with or without its text_config laid over it. */
int gk_tokenizer_read(struct gk_folder *folder, const json_t *config, const struct gk_tokenizer_hints *hints,
                      struct gk_metadata *metadata, struct gk_error *err);

/* Whether a file of this name gives a folder its vocabulary. */
bool gk_is_vocabulary_name(const char *name);

#endif
