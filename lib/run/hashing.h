/* Hashing whole files in the background, beside a conversion. */
#ifndef GK_RUN_HASHING_H
#define GK_RUN_HASHING_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "io/input.h"

#define GK_HASHING_THREADS 4

/* Zeroed, it has nothing to do. */
struct gk_hashing {
    struct gk_buffer tasks;
    atomic_size_t next;
    atomic_bool stopped;
    pthread_t threads[GK_HASHING_THREADS];
    unsigned thread_count;
    struct gk_error failure; /* belongs to the thread that stopped it */
};

/* INPUT must last until the end. */
void gk_hashing_add(struct gk_hashing *hashing, const struct gk_input *input, char sha256[GK_SHA256_SIZE]);
void gk_hashing_start(struct gk_hashing *hashing);

/* Waits for the hashes if STATUS is 0, and otherwise gives them up. Returns the first failure. */
int gk_hashing_end(struct gk_hashing *hashing, int status, struct gk_error *err);

#endif
