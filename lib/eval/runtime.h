/* A model in libllama, which runs batches of windows. It lives in a child process, whose end frees it. */
#ifndef GK_EVAL_RUNTIME_H
#define GK_EVAL_RUNTIME_H

#include <llama.h>

#include "convert/runnable.h"
#include "eval/child.h"

enum gk_runtime_kind {
    GK_DECODER,
    GK_ENCODER_DECODER, /* the first half of a window is encoded, and the second decoded */
    GK_EMBEDDER,
    GK_RERANKER
};

/* Windows are run apart from each other. Window W has its tokens from W * context on. */
struct gk_batch {
    uint32_t windows;
    uint32_t *lengths;
    llama_token *tokens;
    bool *is_scored; /* the output at this token, which predicts the next */
};

struct gk_runtime {
    struct gk_child *child;
    const char *name;
    struct llama_model *model;
    const struct llama_vocab *vocab;
    enum gk_runtime_kind kind;
    uint32_t width;        /* of an output: the vocabulary, or the embedding */
    uint32_t context;      /* the most tokens in a window */
    uint32_t most_windows; /* in a batch */
    unsigned threads;
    char device[256];
    struct gk_batch batch; /* for the caller to fill */

    ggml_backend_dev_t *gpus; /* until a NULL */
    const struct gk_model *file;
    uint32_t at_once; /* tokens in a graph */
    struct llama_context *state;
    struct llama_batch input;
    int32_t *places; /* of the batch's tokens in the input */
};

/* After this the batch can be filled. */
int gk_runtime_load(struct gk_runtime *runtime, struct gk_child *child, const struct gk_eval_options *options,
                    const struct gk_runnable *runnable, struct gk_error *err);

/* Before starting: gives the batch so many windows, which all go through one graph. */
int gk_runtime_take_at_once(struct gk_runtime *runtime, uint32_t windows, struct gk_error *err);

/* WATCH, unless it is NULL, is libllama's callback for the nodes of each graph. */
int gk_runtime_start(struct gk_runtime *runtime, ggml_backend_sched_eval_callback watch, void *watcher,
                     struct gk_error *err);

/* Runs the batch. The last layer sees only the tokens that are scored, unless ALL_OUTPUTS is set. */
int gk_runtime_run(struct gk_runtime *runtime, bool all_outputs, struct gk_error *err);

/* Of all its GPUs that have memory of their own, as if each had the least, and were as full as the fullest.
 */
void gk_runtime_gpu_memory(const struct gk_runtime *runtime, uint64_t *total, uint64_t *used);

/* Of the last batch. Only one thread may call these. */
const float *gk_runtime_logits(const struct gk_runtime *runtime, size_t token);
const float *gk_runtime_embedding(const struct gk_runtime *runtime, uint32_t window);

#endif
