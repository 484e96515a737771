#include "run/pool.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "base/error.h"

#define PROGRESS_NANOSECONDS 100000000
#define NANOSECONDS 1000000000

static void *run_thread(void *context)
{
    struct gk_pool *pool = context;

    pool->work(pool->context, pool->begun++);
    sem_post(&pool->ended);
    return NULL;
}

void gk_pool_start(struct gk_pool *pool, unsigned wanted, gk_work_fn *work, void *context)
{
    sigset_t all, before;

    *pool = (struct gk_pool){ .work = work,
                              .context = context,
                              .threads = calloc(wanted + 1, sizeof(pthread_t)),
                              .lock = PTHREAD_MUTEX_INITIALIZER };
    sem_init(&pool->ended, 0, 0);

    int errnum = pool->threads ? 0 : ENOMEM;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    while (!errnum && pool->count < wanted) {
        errnum = pthread_create(&pool->threads[pool->count], NULL, run_thread, pool);
        pool->count += !errnum;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (errnum && !pool->count) {
        gk_set_error(&pool->failure, GK_ESYSTEM, errnum, "cannot start a thread");
        pool->stopped = true;
    }
}

void gk_pool_fail(struct gk_pool *pool, uint64_t task, const struct gk_error *err)
{
    pthread_mutex_lock(&pool->lock);
    if (!pool->failure.status || task < pool->failed_task) {
        pool->failed_task = task;
        pool->failure = *err;
    }
    pool->stopped = true;
    pthread_mutex_unlock(&pool->lock);
}

int gk_pool_check(const void *context, struct gk_error *err)
{
    struct gk_pool *pool = (struct gk_pool *)context;

    pthread_mutex_lock(&pool->lock);
    int status = (int)pool->failure.status;
    if (status)
        *err = pool->failure;
    pthread_mutex_unlock(&pool->lock);
    return status;
}

static void report_progress(struct gk_pool *pool, const struct gk_device *device, uint64_t total)
{
    struct gk_error cancelled;

    if (device && !pool->stopped && gk_device_report(device, pool->done, total, &cancelled))
        gk_pool_fail(pool, UINT64_MAX, &cancelled);
}

/* Gives up when it is time for a report, or a signal has been handled. */
static bool await_a_thread(struct gk_pool *pool)
{
    struct timespec until;

    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (until.tv_nsec + PROGRESS_NANOSECONDS) / NANOSECONDS;
    until.tv_nsec = (until.tv_nsec + PROGRESS_NANOSECONDS) % NANOSECONDS;
    return sem_clockwait(&pool->ended, CLOCK_MONOTONIC, &until) == 0;
}

int gk_pool_end(struct gk_pool *pool, const struct gk_device *device, uint64_t total, struct gk_error *err)
{
    for (unsigned i = 0; i < pool->count; i++)
        while (!await_a_thread(pool))
            report_progress(pool, device, total);
    for (unsigned i = 0; i < pool->count; i++)
        pthread_join(pool->threads[i], NULL);
    report_progress(pool, device, total);
    free(pool->threads);
    sem_destroy(&pool->ended);
    pthread_mutex_destroy(&pool->lock);
    if (pool->failure.status)
        *err = pool->failure;
    return (int)pool->failure.status;
}
