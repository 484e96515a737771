/* The keys that engines read: the type that each must have, and which they cannot do without. */
#ifndef GK_ARCH_KEYS_H
#define GK_ARCH_KEYS_H

#include "arch/facts.h"

enum gk_key_traits {
    GK_KEY_NEEDED = 1,    /* a model that has it does not load without it, or is then another model */
    GK_KEY_PER_LAYER = 2, /* may also be an array */
    GK_KEY_TOKEN_ID = 4
};

struct gk_known_key {
    const char *pattern; /* a shell's; a dot at its start stands for the architecture and a dot */
    enum gk_value_type type;
    unsigned traits;
};

/* NULL past the last one. */
const struct gk_known_key *gk_known_key_at(size_t index);

/* NULL for a key that engines are not known to read. */
const struct gk_known_key *gk_known_key_of(const struct gk_facts *facts, const char *name);

/* Whether a model with the keys in METADATA needs the key NAME as well. */
bool gk_is_needed_key(const struct gk_facts *facts, const struct gk_metadata *metadata, const char *name);

/* Whether llama.cpp reads a list of tokens from a model with these keys. */
bool gk_needs_tokens(const struct gk_metadata *metadata);

/* 0 if the keys do not tell. */
uint64_t gk_vocabulary_size(const struct gk_facts *facts, const struct gk_metadata *metadata);

#define GK_KEY_TOKENIZER "tokenizer.ggml.model"
#define GK_KEY_TOKENS "tokenizer.ggml.tokens"

#endif
