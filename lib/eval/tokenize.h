/* Passages as a model's tokens. */
#ifndef GK_EVAL_TOKENIZE_H
#define GK_EVAL_TOKENIZE_H

#include "eval/reader.h"
#include "eval/runtime.h"

struct gk_token {
    llama_token id;
    bool is_answer; /* is in an assistant's turn */
};

/* The end of the passage before, in the same document. Zeroed, there is none. */
struct gk_seam {
    char bytes[32];
    size_t size;
};

/* These append to OUT, a buffer of struct gk_token, and add nothing at either end of the text. */
int gk_tokenize_text(const struct gk_runtime *runtime, struct gk_text text, struct gk_seam *seam,
                     struct gk_buffer *out, struct gk_error *err);
int gk_tokenize_chat(const struct gk_runtime *runtime, const struct gk_passage *chat, struct gk_buffer *out,
                     struct gk_error *err);

#endif
