/* One chunk's way from a model's file into a slot's output. */
#ifndef GK_RUN_CHUNK_H
#define GK_RUN_CHUNK_H

#include "run/pipeline.h"

struct gk_chunk {
    const struct gk_model *model;
    const struct gk_tensor *tensor;
    struct gk_window window;
    struct gk_task task;
};

/* A chunk that is only to be checked. To convert it, fill in the rest of its task. */
struct gk_chunk gk_chunk_of(const struct gk_model *model, const struct gk_tensor *tensor,
                            struct gk_window window);

/* Reads the chunk into the worker's slot and runs its task. A weight that is refused is named in the error.
 */
int gk_chunk_run(const struct gk_chunk *chunk, struct gk_worker *worker, struct gk_outcome *outcome,
                 struct gk_error *err);

#endif
