#include "run/pipeline.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "base/error.h"
#include "base/util.h"

#define PROGRESS_NANOSECONDS 100000000
#define NANOSECONDS 1000000000

struct chunk {
    uint64_t number;
    size_t item;
    struct gk_window window;
};

struct gk_pipeline {
    struct gk_device *device;
    const struct gk_job *job;
    struct thread *threads; /* one for each slot */
    pthread_mutex_t lock;   /* guards the rest */
    pthread_cond_t idle;
    unsigned running;
    struct chunk next;
    uint64_t turn; /* the first chunk of an ordered job that is not done */
    uint64_t done;
    uint64_t failed_chunk;
    int status;
    struct gk_error *err;
};

struct thread {
    struct gk_pipeline *pipeline;
    unsigned index;
    pthread_t id;
    struct gk_error slot_error;
    pthread_cond_t turn_came; /* see turn_signal */
};

uint32_t gk_rows_that_fit(const struct gk_backend *backend, struct gk_item item)
{
    uint64_t cols = item.tensor->shape[0], row_bytes = gk_row_bytes(item.tensor->type, cols);

    if (cols > GK_ROW_PIECE)
        return 1;
    if (item.also)
        row_bytes = GK_MAX(row_bytes, gk_row_bytes(item.also, cols));

    /* Counting a weight as two bytes at least bounds the work in a chunk too. */
    row_bytes = GK_MAX(row_bytes, 2 * cols);
    return (uint32_t)GK_MIN(backend->slot_bytes / row_bytes, item.most_rows ? item.most_rows : UINT32_MAX);
}

static uint32_t rows_in_chunk(const struct gk_device *device, struct gk_item item)
{
    uint32_t rows = gk_rows_that_fit(device->backend, item);

    if (item.banding == GK_ANY_ROWS)
        return rows;
    if (rows < GK_TILE_ROWS)
        return item.banding == GK_WHOLE_BANDS ? GK_TILE_ROWS : rows;
    return rows - rows % GK_TILE_ROWS;
}

/* Cuts the next chunk, if there is one. */
static bool cut_chunk(const struct gk_device *device, const struct gk_job *job, struct chunk *next,
                      struct chunk *out)
{
    struct gk_item item;

    for (;; next->item++, next->window.row = 0) {
        if (next->item == job->items)
            return false;
        item = job->describe(job->context, next->item);
        if (item.tensor && item.tensor->weights && next->window.row < item.tensor->rows)
            break;
    }

    uint64_t cols = item.tensor->shape[0];
    uint64_t span = item.by_slice || item.banding ? gk_slice_rows(item.tensor) : item.tensor->rows;
    uint64_t rows = rows_in_chunk(device, item);

    *out = *next;
    out->window.rows = (uint32_t)GK_MIN(rows, span - out->window.row % span);
    out->window.cols = (uint32_t)GK_MIN(GK_ROW_PIECE, cols - out->window.col);
    next->number++;
    next->window.col = (out->window.col + out->window.cols) % cols;
    if (!next->window.col)
        next->window.row += out->window.rows;
    return true;
}

/* Call with the lock held. */
static void record_failure(struct gk_pipeline *pipeline, uint64_t chunk, const struct gk_error *err)
{
    if (!pipeline->status || chunk < pipeline->failed_chunk) {
        pipeline->status = (int)err->status;
        pipeline->failed_chunk = chunk;
        *pipeline->err = *err;
    }
}

/* The chunks in hand have consecutive numbers, so each has a signal to itself and no other worker wakes. */
static pthread_cond_t *turn_signal(const struct gk_pipeline *pipeline, uint64_t chunk)
{
    return &pipeline->threads[chunk % pipeline->device->backend->slots].turn_came;
}

/* Call with the lock held. */
static void await_turn(struct gk_pipeline *pipeline, uint64_t chunk)
{
    while (pipeline->turn != chunk)
        pthread_cond_wait(turn_signal(pipeline, chunk), &pipeline->lock);
}

void gk_await_turn(struct gk_worker *worker)
{
    pthread_mutex_lock(&worker->pipeline->lock);
    await_turn(worker->pipeline, worker->chunk);
    pthread_mutex_unlock(&worker->pipeline->lock);
}

static void process_chunks(struct gk_pipeline *pipeline, struct gk_worker *worker)
{
    const struct gk_job *job = pipeline->job;
    struct gk_error err;
    struct chunk chunk;

    pthread_mutex_lock(&pipeline->lock);
    while (!pipeline->status && cut_chunk(pipeline->device, job, &pipeline->next, &chunk)) {
        pthread_mutex_unlock(&pipeline->lock);
        worker->chunk = chunk.number;
        int status = job->process(job->context, chunk.item, chunk.window, worker, &err);
        pthread_mutex_lock(&pipeline->lock);

        if (status)
            record_failure(pipeline, chunk.number, &err);
        pipeline->done += (uint64_t)chunk.window.rows * chunk.window.cols;
        if (job->ordered) {
            await_turn(pipeline, chunk.number);
            pthread_cond_signal(turn_signal(pipeline, ++pipeline->turn));
        }
    }
    pthread_mutex_unlock(&pipeline->lock);
}

/* A worker that gets no slot leaves the work to the others: a GPU short of memory is only slower. */
static void *work(void *argument)
{
    struct thread *thread = argument;
    struct gk_pipeline *pipeline = thread->pipeline;
    struct gk_backend *backend = pipeline->device->backend;
    struct gk_slot **slot = &pipeline->device->slots[thread->index];

    if (*slot || backend->open_slot(backend, slot, &thread->slot_error) == 0) {
        struct gk_worker worker = { .backend = backend, .slot = *slot, .pipeline = pipeline };

        process_chunks(pipeline, &worker);
        gk_reader_close(&worker.reader);
        gk_reader_close(&worker.reference_reader);
        gk_reader_close(&worker.imatrix_reader);
    }
    pthread_mutex_lock(&pipeline->lock);
    pipeline->running--;
    pthread_cond_signal(&pipeline->idle);
    pthread_mutex_unlock(&pipeline->lock);
    return NULL;
}

/* Workers take no signals, which leaves those to the caller's thread. Call with the lock held. */
static unsigned start_workers(struct gk_pipeline *pipeline, struct thread *threads, unsigned wanted)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    while (pipeline->running < wanted) {
        struct thread *thread = &threads[pipeline->running];

        thread->pipeline = pipeline;
        thread->index = pipeline->running;
        int errnum = pthread_create(&thread->id, NULL, work, thread);
        if (errnum) {
            gk_set_error(&thread->slot_error, GK_ESYSTEM, errnum, "cannot start a thread");
            break;
        }
        pipeline->running++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pipeline->running;
}

/* Call with the lock held. */
static void report_progress(struct gk_pipeline *pipeline, uint64_t total)
{
    const struct gk_device *device = pipeline->device;
    uint64_t done = pipeline->done;
    struct gk_error cancelled;

    if (!device->progress || pipeline->status)
        return;
    pthread_mutex_unlock(&pipeline->lock);
    bool go_on = device->progress(device->progress_context, done, total);
    pthread_mutex_lock(&pipeline->lock);
    if (!go_on) {
        gk_set_error(&cancelled, GK_ECANCELLED, 0, "stopped before the end");
        record_failure(pipeline, UINT64_MAX, &cancelled);
    }
}

/* Call with the lock held. */
static void watch(struct gk_pipeline *pipeline, uint64_t total)
{
    while (pipeline->running) {
        struct timespec until;

        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec += (until.tv_nsec + PROGRESS_NANOSECONDS) / NANOSECONDS;
        until.tv_nsec = (until.tv_nsec + PROGRESS_NANOSECONDS) % NANOSECONDS;
        if (pthread_cond_clockwait(&pipeline->idle, &pipeline->lock, CLOCK_MONOTONIC, &until) == ETIMEDOUT)
            report_progress(pipeline, total);
    }
}

static uint64_t total_weights(const struct gk_job *job)
{
    uint64_t total = 0;

    for (size_t i = 0; i < job->items; i++) {
        const struct gk_tensor *tensor = job->describe(job->context, i).tensor;
        total += tensor ? tensor->weights : 0;
    }
    return total;
}

/* Opening a slot can take longer than a small job. */
static unsigned useful_workers(const struct gk_device *device, const struct gk_job *job)
{
    struct chunk next = { 0 }, chunk;
    unsigned most = job->most_workers ? job->most_workers : device->backend->slots;

    while (next.number < most && cut_chunk(device, job, &next, &chunk))
        continue;
    return (unsigned)next.number;
}

/* The next job may start fewer workers, and they are to have the slots that could be opened. */
static void gather_slots(struct gk_device *device)
{
    for (unsigned from = 0, to = 0; from < device->backend->slots; from++) {
        struct gk_slot *slot = device->slots[from];

        device->slots[from] = NULL;
        if (slot)
            device->slots[to++] = slot;
    }
}

int gk_pipeline_run(struct gk_device *device, const struct gk_job *job, struct gk_error *err)
{
    struct gk_pipeline pipeline = { .device = device,
                                    .job = job,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .idle = PTHREAD_COND_INITIALIZER,
                                    .err = err };
    uint64_t total = total_weights(job);
    struct thread *threads = calloc(device->backend->slots, sizeof *threads);

    if (!threads)
        return gk_fail_memory(err);
    pipeline.threads = threads;
    for (unsigned i = 0; i < device->backend->slots; i++)
        pthread_cond_init(&threads[i].turn_came, NULL);
    pthread_mutex_lock(&pipeline.lock);
    unsigned started = start_workers(&pipeline, threads, useful_workers(device, job));
    watch(&pipeline, total);
    if (!pipeline.status && pipeline.done < total)
        record_failure(&pipeline, 0, &threads[0].slot_error);
    report_progress(&pipeline, total);
    pthread_mutex_unlock(&pipeline.lock);

    for (unsigned i = 0; i < started; i++)
        pthread_join(threads[i].id, NULL);
    gather_slots(device);
    for (unsigned i = 0; i < device->backend->slots; i++)
        pthread_cond_destroy(&threads[i].turn_came);
    free(threads);
    pthread_cond_destroy(&pipeline.idle);
    pthread_mutex_destroy(&pipeline.lock);
    return pipeline.status;
}
