/* Refusing a matrix that its type cannot hold, such as one whose weights are too small for the type's scales.
 * A few such rows do not matter, so only the whole matrix tells. */
#ifndef GK_CONVERT_HOLDING_H
#define GK_CONVERT_HOLDING_H

#include <pthread.h>

#include "codec/limits.h"
#include "run/chunk.h"

/* The tensors that are under way. Zeroed, but for its lock, it is ready. */
struct gk_holding {
    pthread_mutex_t lock;
    struct gk_buffer open;
};

/* Takes each chunk of OUTPUT once it has been converted in SLOT, in any order and on any thread. None may
 * span two experts. The last one of a tensor that is not held gets GK_EVALUE. */
int gk_holding_add(struct gk_holding *holding, const struct gk_planned_tensor *output, enum gk_method method,
                   const struct gk_chunk *chunk, const struct gk_slot *slot, struct gk_distance distance,
                   struct gk_error *err);
void gk_holding_free(struct gk_holding *holding);

#endif
