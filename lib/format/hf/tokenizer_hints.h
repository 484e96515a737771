/* What a tokenizer's own files do not tell. */
#ifndef GK_FORMAT_HF_TOKENIZER_HINTS_H
#define GK_FORMAT_HF_TOKENIZER_HINTS_H

#include <stdbool.h>
#include <stdint.h>

struct gk_tokenizer_hints {
    uint64_t vocab_size; /* the embedding's rows */
    bool is_gemma4;      /* llama.cpp has a tokenizer for this family alone */
    const char *pre;     /* NULL, or the user's --pre-tokenizer: a name that llama.cpp knows */
};

#endif
