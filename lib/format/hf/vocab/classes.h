/* What a tokenizer's Python class does that the older files do not record. */
#ifndef GK_FORMAT_HF_VOCAB_CLASSES_H
#define GK_FORMAT_HF_VOCAB_CLASSES_H

#include "format/hf/vocab/vocabulary.h"

#define GK_SAVE_TOKENIZER_JSON "save the tokenizer with transformers, to get a tokenizer.json"

/* Whether the class is NAME followed by Tokenizer or TokenizerFast. If the folder names no class, whether
 * its model_type is one of MODEL_TYPES, which ends with NULL. */
bool gk_has_class(const struct gk_vocab *vocab, const char *name, const char *const *model_types);

/* Fails with the name of the class, or else of the model's type. */
int gk_refuse_class(const struct gk_vocab *vocab, const char *advice, struct gk_error *err);

#endif
