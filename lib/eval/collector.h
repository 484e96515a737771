/* Watches libllama's graphs, and adds the input of every product with a weight to that weight's moments. */
#ifndef GK_EVAL_COLLECTOR_H
#define GK_EVAL_COLLECTOR_H

#include "base/buffer.h"
#include "eval/moments.h"

struct gk_weight {
    const struct gk_tensor *tensor;
    bool has_other_use; /* such as being looked up, for which no importance is needed */

    /* NULL until it is multiplied. Weights with one input share these, and the first of them adds to them.
     * They differ only for experts that all read one input: each has its own importances, but too few tokens
     * for correlations, which are therefore of what all of them saw. */
    struct gk_moments *importances, *correlations;
    bool adds_importances, adds_correlations;
};

struct gk_collector {
    struct gk_weight *weights; /* in order of name */
    size_t weight_count;
    struct gk_buffer moments; /* struct gk_moments * */
    uint64_t batch;           /* for the caller to count */
    struct gk_error failure;

    struct gk_child *child;
    unsigned threads;
    long rank;
    struct gk_buffer sources; /* for each of the moments */
    struct gk_compute *computes;
};

/* It lives in a child process. */
int gk_collector_open(struct gk_collector *collector, struct gk_child *child,
                      const struct gk_eval_options *options, const struct gk_model *model,
                      struct gk_error *err);

/* libllama's callback, for a collector. After a batch, the collector's failure must be looked at. */
bool gk_collector_watch(struct ggml_tensor *node, bool is_asking, void *context);

#endif
