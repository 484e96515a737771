/* Cuts a corpus into a model's windows. The texts take turns, so that --tokens draws on all of them. */
#ifndef GK_EVAL_WINDOWS_H
#define GK_EVAL_WINDOWS_H

#include "eval/corpus.h"
#include "eval/runtime.h"

struct gk_window_source;

struct gk_windows {
    uint64_t tokens, count; /* given so far */

    struct gk_runtime *runtime;
    struct gk_window_source *sources;
    size_t source_count, turn;
    uint64_t most_tokens;
    bool only_scored;
    llama_token marks[4]; /* that the tokenizer puts round a text: the opening one, then any closing ones */
    uint32_t opening, closing;
};

/* With ONLY_SCORED, windows that have no token to score are left out. It lives in a child process. */
int gk_windows_open(struct gk_windows *windows, struct gk_runtime *runtime, struct gk_corpus *corpus,
                    const struct gk_eval_options *options, bool only_scored, struct gk_error *err);

/* Fills the runtime's batch, which at the end has no windows. It fails if there were none at all. */
int gk_windows_next(struct gk_windows *windows, struct gk_error *err);

/* How much of the job has been given, from 0 to 1; 0 if that is unknown. */
double gk_windows_share(const struct gk_windows *windows);

#endif
