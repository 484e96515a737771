#include "run/pipeline.h"

#include "base/cancel.h"
#include "base/error.h"
#include "base/util.h"
#include "io/turns.h"
#include "run/pool.h"

struct chunk {
    uint64_t number;
    size_t item;
    struct gk_window window;
};

struct gk_pipeline {
    struct gk_device *device;
    const struct gk_job *job;
    struct gk_pool pool;
    struct gk_turns turns;      /* of an ordered job's chunks */
    struct gk_error slot_error; /* why the first thread has no slot */
    pthread_mutex_t lock;       /* guards the next */
    struct chunk next;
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

    if (item.rows_at_once && rows > item.rows_at_once)
        rows -= rows % item.rows_at_once;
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

void gk_await_turn(struct gk_worker *worker)
{
    gk_turn_await(&worker->pipeline->turns, worker->chunk);
}

static bool take_chunk(struct gk_pipeline *pipeline, struct chunk *out)
{
    pthread_mutex_lock(&pipeline->lock);
    bool taken = !pipeline->pool.stopped && cut_chunk(pipeline->device, pipeline->job, &pipeline->next, out);
    pthread_mutex_unlock(&pipeline->lock);
    return taken;
}

static void process_chunks(struct gk_pipeline *pipeline, struct gk_worker *worker)
{
    const struct gk_job *job = pipeline->job;
    struct gk_error err;

    for (struct chunk chunk; take_chunk(pipeline, &chunk);) {
        worker->chunk = chunk.number;
        if ((job->read && job->read(job->context, chunk.item, chunk.window, worker, &err)) ||
            job->process(job->context, chunk.item, chunk.window, worker, &err)) {
            if (job->abandon)
                job->abandon(job->context);
            gk_pool_fail(&pipeline->pool, chunk.number, &err);
        }
        pipeline->pool.done += (uint64_t)chunk.window.rows * chunk.window.cols;
        if (job->ordered) {
            gk_await_turn(worker);
            gk_turn_pass(&pipeline->turns, chunk.number + 1);
        }
    }
}

/* A worker that gets no slot leaves the work to the others: a GPU short of memory is only slower. */
static void work(void *context, unsigned thread)
{
    struct gk_pipeline *pipeline = context;
    struct gk_backend *backend = pipeline->device->backend;
    struct gk_slot **slot = &pipeline->device->slots[thread];
    struct gk_error ignored;

    if (!*slot && backend->open_slot(backend, slot, thread ? &ignored : &pipeline->slot_error))
        return;

    struct gk_worker worker = { .backend = backend, .slot = *slot, .pipeline = pipeline };
    gk_watch_for_cancel(gk_pool_check, &pipeline->pool);
    process_chunks(pipeline, &worker);
    gk_reader_close(&worker.reader);
    gk_reader_close(&worker.reference_reader);
    gk_reader_close(&worker.imatrix_reader);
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
    unsigned fit = gk_most_reading_threads(3); /* the readers of a gk_worker */

    while (next.number < most && next.number < fit && cut_chunk(device, job, &next, &chunk))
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
    struct gk_pipeline pipeline = {
        .device = device, .job = job, .turns = GK_TURNS_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER
    };
    uint64_t total = total_weights(job);

    gk_pool_start(&pipeline.pool, useful_workers(device, job), work, &pipeline);

    int status = gk_pool_end(&pipeline.pool, device, total, err);
    gather_slots(device);
    pthread_mutex_destroy(&pipeline.lock);
    if (status || pipeline.pool.done == total)
        return status;
    *err = pipeline.slot_error;
    return (int)err->status;
}
