/* A job's compensations, each made once, kept on the device while its rows go by, and then dropped.
 *
 * Making one takes a thread about as long as the whole device takes for its matrix. So a worker that would
 * wait for one makes a later one meanwhile. */
#ifndef GK_RUN_COMPENSATIONS_H
#define GK_RUN_COMPENSATIONS_H

#include <pthread.h>

#include "format/imatrix/damping.h"
#include "run/chunk.h"

struct gk_compensations {
    struct gk_buffer needs; /* in the order of their first use */

    pthread_mutex_t lock;
    pthread_cond_t made;
    size_t next;            /* no need before it is still to be made ahead */
    size_t held_bytes;      /* by those that are made, or being made */
    struct gk_buffer spare; /* places on the device that are free again */
};

#define GK_COMPENSATIONS_INITIALIZER                                        \
    {                                                                       \
        .lock = PTHREAD_MUTEX_INITIALIZER, .made = PTHREAD_COND_INITIALIZER \
    }

/* The ticket of a tensor that is not compensated. */
#define GK_NO_TICKET 0

/* Before the job: says that all of TENSOR will be encoded to TYPE once, under SOURCE, which may be zeroed. */
int gk_compensations_expect(struct gk_compensations *compensations, struct gk_correlated_entry source,
                            const struct gk_tensor *tensor, const struct gk_type *type, size_t *ticket,
                            struct gk_error *err);

/* As gk_chunk_convert, for a chunk within one slice of the tensor that got TICKET. */
int gk_convert_compensated(struct gk_compensations *compensations, size_t ticket,
                           const struct gk_chunk *chunk, struct gk_worker *worker, struct gk_outcome *outcome,
                           struct gk_error *err);

void gk_compensations_free(struct gk_compensations *compensations, const struct gk_device *device);

#endif
