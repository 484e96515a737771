/* A loop whose turns are shared among threads. */
#ifndef GK_EVAL_PARALLEL_H
#define GK_EVAL_PARALLEL_H

#include "ggufkit.h"

typedef int gk_turn_fn(void *context, size_t index, struct gk_error *err);

/* THREADS 0 means one a core. DEVICE, unless it is NULL, is told of the progress and may cancel. */
int gk_parallel_for(size_t count, unsigned threads, const struct gk_device *device, gk_turn_fn *turn,
                    void *context, struct gk_error *err);

#endif
