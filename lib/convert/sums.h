/* Adds up each tensor's errors in the order of its chunks, so that they repeat to the last bit.
 *
 * The sums of a chunk that is early are set aside, since making its thread wait would idle a core. */
#ifndef GK_CONVERT_SUMS_H
#define GK_CONVERT_SUMS_H

#include <pthread.h>

#include "backend/backend.h"
#include "convert/output_tensors.h"

struct gk_chunk_sums {
    struct gk_output_tensor *first, *end; /* tensors with the same bytes */
    uint64_t start, weights;              /* the chunk's place in the tensor */
    struct gk_distance distance;
    uint64_t unweighted_blocks;
};

struct gk_sums {
    const struct gk_output_tensor *outputs;
    pthread_mutex_t lock; /* guards the rest, and the tensors' sums */
    pthread_cond_t moved;
    uint64_t *added; /* for each tensor: how many of its weights */
    struct gk_chunk_sums *early;
    size_t early_count;
    bool abandoned;
};

/* On failure it still needs freeing, as it may be when zeroed. */
int gk_sums_init(struct gk_sums *sums, const struct gk_output_tensors *outputs, struct gk_error *err);
void gk_sums_free(struct gk_sums *sums);

/* A tensor's sums are whole once this has returned for all its chunks. It waits only if very many are early.
 */
void gk_sums_add(struct gk_sums *sums, struct gk_chunk_sums chunk);

/* Ends all waiting, for when a chunk will never come. */
void gk_sums_abandon(struct gk_sums *sums);

#endif
