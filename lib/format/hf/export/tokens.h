/* A model's vocabulary, as its keys have it. */
#ifndef GK_FORMAT_HF_EXPORT_TOKENS_H
#define GK_FORMAT_HF_EXPORT_TOKENS_H

#include "format/hf/export/recovery.h"
#include "format/hf/vocab/vocabulary.h"

#define GK_VOCAB_KEY "tokenizer.ggml."

struct gk_stored_token {
    struct gk_text text;
    enum gk_token_type type;
    float score;
};

struct gk_tokens {
    const struct gk_metadata *metadata;
    struct gk_stored_token *all; /* to be freed */
    uint32_t count;              /* without the unused ones at the end */
    uint32_t roles[GK_ROLES];
    bool has_scores;
};

/* Without the keys, there are none. */
struct gk_tokens gk_read_tokens(struct gk_recovery *recovery, const struct gk_metadata *metadata);

bool gk_tokens_flag(const struct gk_tokens *tokens, const char *name, bool otherwise);

/* Refuses a base whose tokenizer would give other ids. */
void gk_compare_tokens(struct gk_recovery *recovery, const struct gk_tokens *tokens);

#endif
