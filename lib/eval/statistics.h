/* A file's score, from what each sample gave. */
#ifndef GK_EVAL_STATISTICS_H
#define GK_EVAL_STATISTICS_H

#include "eval/eval.h"

struct gk_sample {
    float distance;
    float surprise; /* less the log of the probability of the text's next token */
    bool has_same_top;
};

/* There is at least one sample. RUN of them in a row are not taken to be independent. It sorts them. */
int gk_summarize_samples(struct gk_sample *samples, size_t count, size_t run, struct gk_score *out,
                         struct gk_error *err);

#endif
