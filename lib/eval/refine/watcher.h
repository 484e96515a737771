/* Watches libllama run a batch that holds its text twice, and turns the second copy into the rounded model's
 * as each weight is used. */
#ifndef GK_EVAL_REFINE_WATCHER_H
#define GK_EVAL_REFINE_WATCHER_H

#include "eval/refine/product.h"

/* It lives in a child process. The caller sets the first four fields. */
struct gk_watcher {
    struct gk_child *child;
    const struct gk_rounder *rounder;
    const struct gk_model *model;
    unsigned threads;

    int64_t tokens;         /* of one copy; 0 while the graph is only being looked at */
    bool has_seen_both;     /* copies, one after the other */
    struct gk_buffer nodes; /* of the graph so far */
    struct gk_buffer known; /* the streams of products */
    enum gk_rounding_state state;
    struct gk_compute *computes;
    struct gk_error failure;
};

/* libllama's callback. After a batch, the watcher's failure must be looked at. */
bool gk_watch_twins(struct ggml_tensor *node, bool is_asking, void *context);

/* After a first batch of any text: learns from its graph, and readies for the one with twice TOKENS. */
int gk_watcher_begin(struct gk_watcher *watcher, int64_t tokens, struct gk_error *err);

#endif
