/* Threads that share out numbered tasks, while the caller's own reports progress and takes signals. */
#ifndef GK_RUN_POOL_H
#define GK_RUN_POOL_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "run/device.h"

/* Takes tasks until there are no more, or the pool is stopped. THREAD counts from 0. */
typedef void gk_work_fn(void *context, unsigned thread);

struct gk_pool {
    _Atomic uint64_t done; /* the threads add to it, for the progress callback */
    atomic_bool stopped;

    gk_work_fn *work;
    void *context;
    pthread_t *threads;
    unsigned count;
    atomic_uint begun;
    sem_t ended;

    pthread_mutex_t lock; /* guards the next two */
    uint64_t failed_task;
    struct gk_error failure;
};

/* Starts up to WANTED threads. If it can start none, gk_pool_end says why. */
void gk_pool_start(struct gk_pool *pool, unsigned wanted, gk_work_fn *work, void *context);

/* Stops the pool. Of several failures that of the lowest task is kept, so it repeats. */
void gk_pool_fail(struct gk_pool *pool, uint64_t task, const struct gk_error *err);

/* A gk_cancel_fn for its threads. It fails as the pool has, so that waiting hides no cause. */
int gk_pool_check(const void *pool, struct gk_error *err);

/* Waits for the threads, and frees them. Until the pool is stopped, DEVICE's callback is told how much of
 * TOTAL is done, and may stop it. DEVICE may be NULL. */
int gk_pool_end(struct gk_pool *pool, const struct gk_device *device, uint64_t total, struct gk_error *err);

#endif
