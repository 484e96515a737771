#include "convert/export/scatter.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "convert/export/runs.h"
#include "model/weight_view.h"
#include "run/chunk.h"

/* A single stage may be larger. */
#define MOST_STAGED_BYTES ((size_t)160 << 20)

/* Transposing takes this many rows at a time, so that both sides stay in the cache. */
#define STRIP_ROWS 128

/* Its writes are a row of the stage apart, which the processor does not foresee. */
#define COLUMNS_AHEAD 4
#define CACHE_LINE 64

/* Writing a stage in parts bounds the pages of a mapped file that count as this process's. */
#define WRITTEN_BYTES ((size_t)4 << 20)

struct scattering {
    const struct gk_contents *contents;
    const struct gk_place *places;
    const struct gk_run *runs;
    struct gk_stage *stages;
    struct gk_tensor described; /* the pipeline asks for one item at a time */

    pthread_mutex_t lock; /* guards the rest, and the stages' counts */
    pthread_cond_t changed;
    size_t begun, staged_bytes;
    bool failed;
};

/* A chunk in the folder's type. */
struct decoded {
    const struct gk_run *run;
    struct gk_window window;
    const uint8_t *weights;
    uint8_t *spare; /* the slot's other buffer */
    size_t width;
};

struct row {
    size_t tensor;
    uint64_t index;
    uint32_t number; /* in its chunk */
};

static const struct gk_type *type_of(const struct scattering *scattering, const struct gk_run *run)
{
    return gk_contents_tensor(scattering->contents, run->span.tensor)->type;
}

static struct gk_item describe(void *context, size_t index)
{
    struct scattering *scattering = context;
    const struct gk_run *run = &scattering->runs[index];
    const struct gk_tensor *source = run->transfer->source;
    struct gk_tensor *part = &scattering->described;

    *part = *source;
    if (run->stage != GK_NO_STAGE) {
        part->rows = part->shape[1] = run->rows;
        part->weights = run->rows * part->shape[0];
    }
    return (struct gk_item){ .tensor = part,
                             .also = gk_is_mapped(&run->transfer->view) ? gk_type_by_id(GK_TYPE_F32)
                                                                        : type_of(scattering, run),
                             .by_slice = run->transfer->factors,
                             .banding = gk_banding_to_read(source) };
}

/* A map is undone in F32, so its weights go to the device twice. */
static int decode(const struct gk_transfer *transfer, const struct gk_type *type, struct gk_worker *worker,
                  struct decoded *decoded, struct gk_error *err)
{
    struct gk_chunk chunk = gk_chunk_of(transfer->model, transfer->source, decoded->window);
    size_t count = (size_t)chunk.window.rows * chunk.window.cols;
    struct gk_slot *slot = worker->slot;
    struct gk_outcome outcome;

    GK_TRY(gk_read_rows_to_slot(transfer->model, transfer->source, chunk.window, worker, err));
    if (transfer->factors)
        GK_TRY(gk_chunk_read_factor(&chunk, transfer->factors, &worker->reader, err));
    if (gk_is_mapped(&transfer->view)) {
        chunk.task.to = gk_type_by_id(GK_TYPE_F32);
        GK_TRY(gk_chunk_convert(&chunk, worker, &outcome, err));
        gk_unmap(&transfer->view, memcpy(slot->input, slot->output, count * sizeof(float)), count);
        chunk.task = gk_f32_task(chunk.task.to, chunk.task.rows, chunk.task.cols, 1);
    }
    chunk.task.to = chunk.task.from == type ? NULL : type;
    decoded->weights = chunk.task.to ? slot->output : slot->input;
    decoded->spare = chunk.task.to ? slot->input : slot->output;
    return transfer->is_copied ? 0 : gk_chunk_convert(&chunk, worker, &outcome, err);
}

static int put(const struct scattering *scattering, size_t tensor, uint64_t at, const uint8_t *bytes,
               size_t size, struct gk_error *err)
{
    struct gk_place place = scattering->places[tensor];

    return gk_output_write(place.output, place.offset + at, bytes, size, err);
}

static int by_place(const void *a, const void *b)
{
    const struct row *first = a, *second = b;

    return first->tensor != second->tensor ? GK_COMPARE(first->tensor, second->tensor)
                                           : GK_COMPARE(first->index, second->index);
}

/* Rows that have changed places are first put in order, so that they need few writes. */
static int write_rows(const struct scattering *scattering, struct decoded *decoded, struct row *rows,
                      struct gk_error *err)
{
    struct gk_window window = decoded->window;
    size_t row_bytes = window.cols * decoded->width;
    bool is_sorted = true;

    for (uint32_t i = 1; i < window.rows; i++)
        is_sorted &= by_place(&rows[i - 1], &rows[i]) < 0;
    if (!is_sorted) {
        qsort(rows, window.rows, sizeof *rows, by_place);
        for (uint32_t i = 0; i < window.rows; i++)
            memcpy(decoded->spare + i * row_bytes, decoded->weights + rows[i].number * row_bytes, row_bytes);
        decoded->weights = decoded->spare;
    }
    for (uint32_t first = 0, end = 1; first < window.rows; first = end++) {
        while (end < window.rows && rows[end].tensor == rows[first].tensor &&
               rows[end].index == rows[end - 1].index + window.cols)
            end++;
        GK_TRY(put(scattering, rows[first].tensor, (rows[first].index + window.col) * decoded->width,
                   decoded->weights + first * row_bytes, (end - first) * row_bytes, err));
    }
    return 0;
}

/* Stages begin in order. So every chunk of those that hold memory is in some worker's hands, and the wait
 * ends even if the job is stopped. *IS_READY is false if another chunk has failed. */
static int begin_stage(struct scattering *scattering, size_t index, size_t bytes, bool *is_ready,
                       struct gk_error *err)
{
    struct gk_stage *stage = &scattering->stages[index];
    int status = 0;

    pthread_mutex_lock(&scattering->lock);
    while (!scattering->failed && scattering->begun <= index &&
           (scattering->begun < index ||
            (scattering->staged_bytes && scattering->staged_bytes + bytes > MOST_STAGED_BYTES)))
        pthread_cond_wait(&scattering->changed, &scattering->lock);
    if (!scattering->failed && scattering->begun == index) {
        status = (stage->bytes = malloc(bytes)) ? 0 : gk_fail_memory(err);
        scattering->failed = status != 0;
        scattering->begun++;
        scattering->staged_bytes += bytes;
        pthread_cond_broadcast(&scattering->changed);
    }
    *is_ready = stage->bytes;
    pthread_mutex_unlock(&scattering->lock);
    return status;
}

static int end_stage(struct scattering *scattering, struct gk_stage *stage, size_t width,
                     struct gk_error *err)
{
    size_t bytes = (stage->end - stage->first) * width;

    for (size_t done = 0; done < bytes; done += WRITTEN_BYTES)
        GK_TRY(put(scattering, stage->tensor, stage->first * width + done, stage->bytes + done,
                   GK_MIN(WRITTEN_BYTES, bytes - done), err));
    pthread_mutex_lock(&scattering->lock);
    free(stage->bytes);
    stage->bytes = NULL;
    scattering->staged_bytes -= bytes;
    pthread_cond_broadcast(&scattering->changed);
    pthread_mutex_unlock(&scattering->lock);
    return 0;
}

/* Puts the weights of COUNT rows at their STARTS and STEPS. With a constant WIDTH, each copy is one
 * instruction. */
static inline __attribute__((always_inline)) void spread(const uint8_t *restrict from, uint32_t count,
                                                         uint32_t cols, const uint64_t *starts,
                                                         const int64_t *steps, uint8_t *restrict to,
                                                         size_t width)
{
    uint64_t reach = GK_MIN(starts[count - 1] - *starts, (uint64_t)2 * count) * width;

    for (size_t col = 0; col < cols; col++) {
        for (uint64_t at = 0; count > 1 && col + COLUMNS_AHEAD < cols && at < reach; at += CACHE_LINE)
            __builtin_prefetch(to + (*starts + (uint64_t)steps[col + COLUMNS_AHEAD]) * width + at, 1);
#pragma GCC unroll 8
        for (size_t row = 0; row < count; row++)
            memcpy(to + (starts[row] + (uint64_t)steps[col]) * width, from + (row * cols + col) * width,
                   width);
    }
}

static void spread_rows(const struct decoded *decoded, const struct row *rows, const int64_t *steps,
                        const struct gk_stage *stage)
{
    uint32_t cols = decoded->window.cols;
    uint64_t starts[STRIP_ROWS];

    for (uint32_t first = 0, count; first < decoded->window.rows; first += count) {
        const uint8_t *from = decoded->weights + (size_t)first * cols * decoded->width;

        count = decoded->run->is_transposed ? GK_MIN(STRIP_ROWS, decoded->window.rows - first) : 1;
        for (uint32_t i = 0; i < count; i++)
            starts[i] = rows[first + i].index - stage->first;
        if (decoded->width == 2)
            spread(from, count, cols, starts, steps, stage->bytes, 2);
        else
            spread(from, count, cols, starts, steps, stage->bytes, 4);
    }
}

static int stage_rows(struct scattering *scattering, const struct decoded *decoded, const struct row *rows,
                      struct gk_error *err)
{
    struct gk_stage *stage = &scattering->stages[decoded->run->stage];
    struct gk_window window = decoded->window;
    int64_t *steps = (int64_t *)decoded->spare; /* a slot holds a piece of a row in F64 */
    bool is_ready;

    GK_TRY(begin_stage(scattering, decoded->run->stage, (stage->end - stage->first) * decoded->width,
                       &is_ready, err));
    if (!is_ready)
        return 0;
    for (uint32_t col = 0; col < window.cols; col++)
        steps[col] = gk_column_step(&decoded->run->transfer->view, window.col + col);
    spread_rows(decoded, rows, steps, stage);

    pthread_mutex_lock(&scattering->lock);
    bool was_last = !(stage->awaited -= (uint64_t)window.rows * window.cols);
    pthread_mutex_unlock(&scattering->lock);
    return was_last ? end_stage(scattering, stage, decoded->width, err) : 0;
}

static int scatter_chunk(struct scattering *scattering, const struct gk_run *run, struct gk_window window,
                         struct gk_worker *worker, struct gk_error *err)
{
    const struct gk_type *type = type_of(scattering, run);
    const struct gk_tensor *view = &run->transfer->view;
    struct decoded decoded = { .run = run, .window = window, .width = type->block_bytes };

    decoded.window.row += run->first_row;
    GK_TRY(decode(run->transfer, type, worker, &decoded, err));

    struct row *rows = calloc(window.rows, sizeof *rows);
    if (!rows)
        return gk_fail_memory(err);
    for (uint32_t i = 0; i < window.rows; i++) {
        struct gk_origin start = gk_trace_weight(view, (decoded.window.row + i) * view->shape[0]);

        rows[i] = (struct row){ start.tensor->offset, start.index, i };
    }

    int status = run->stage == GK_NO_STAGE ? write_rows(scattering, &decoded, rows, err)
                                           : stage_rows(scattering, &decoded, rows, err);
    free(rows);
    return status;
}

static int process(void *context, size_t item, struct gk_window window, struct gk_worker *worker,
                   struct gk_error *err)
{
    struct scattering *scattering = context;
    int status = scatter_chunk(scattering, &scattering->runs[item], window, worker, err);

    if (status) {
        pthread_mutex_lock(&scattering->lock);
        scattering->failed = true;
        pthread_cond_broadcast(&scattering->changed);
        pthread_mutex_unlock(&scattering->lock);
    }
    return status;
}

int gk_scatter(const struct gk_contents *contents, const struct gk_place *places, struct gk_device *device,
               struct gk_error *err)
{
    struct gk_runs plan = { 0 };
    int status = gk_plan_runs(contents, &plan, err);
    struct scattering scattering = { .contents = contents,
                                     .places = places,
                                     .runs = (struct gk_run *)plan.runs.bytes,
                                     .stages = (struct gk_stage *)plan.stages.bytes,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER };
    struct gk_job job = { .items = plan.runs.size / sizeof(struct gk_run),
                          .context = &scattering,
                          .describe = describe,
                          .process = process };

    if (!status)
        status = gk_pipeline_run(device, &job, err);
    for (size_t i = 0; i < scattering.begun; i++)
        free(scattering.stages[i].bytes);
    pthread_cond_destroy(&scattering.changed);
    pthread_mutex_destroy(&scattering.lock);
    gk_buffer_free(&plan.runs);
    gk_buffer_free(&plan.stages);
    return status;
}
