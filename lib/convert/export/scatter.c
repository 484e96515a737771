#include "convert/export/scatter.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "model/weight_view.h"
#include "run/chunk.h"

struct scattering {
    const struct gk_contents *contents;
    const struct gk_run *runs;
    struct gk_staging staging;
    struct gk_tensor described; /* the pipeline asks for one item at a time */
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

        struct gk_place place = scattering->staging.places[rows[first].tensor];
        GK_TRY(gk_output_write(place.output, place.offset + (rows[first].index + window.col) * decoded->width,
                               decoded->weights + first * row_bytes, (end - first) * row_bytes, err));
    }
    return 0;
}

static int place_rows(const struct scattering *scattering, struct decoded *decoded, struct gk_error *err)
{
    const struct gk_tensor *view = &decoded->run->transfer->view;
    struct row *rows = calloc(decoded->window.rows, sizeof *rows);

    if (!rows)
        return gk_fail_memory(err);
    for (uint32_t i = 0; i < decoded->window.rows; i++) {
        struct gk_origin start = gk_trace_weight(view, (decoded->window.row + i) * view->shape[0]);

        rows[i] = (struct row){ start.tensor->offset, start.index, i };
    }

    int status = write_rows(scattering, decoded, rows, err);
    free(rows);
    return status;
}

static int stage_rows(struct gk_staging *staging, const struct decoded *decoded, struct gk_error *err)
{
    const struct gk_tensor *view = &decoded->run->transfer->view;
    struct gk_window window = decoded->window;
    size_t stage = decoded->run->stage;
    int64_t *steps = (int64_t *)decoded->spare; /* a slot holds a piece of a row in F64 */
    uint64_t *starts = calloc(window.rows, sizeof *starts);

    if (!starts)
        return gk_fail_memory(err);
    for (uint32_t i = 0; i < window.rows; i++)
        starts[i] = gk_trace_weight(view, (window.row + i) * view->shape[0]).index;
    for (uint32_t col = 0; !staging->stages[stage].stride && col < window.cols; col++)
        steps[col] = gk_column_step(view, window.col + col);

    int status = gk_stage_rows(staging, stage,
                               (struct gk_staged_rows){ window, decoded->weights, starts, steps }, err);
    free(starts);
    return status;
}

static int scatter_chunk(struct scattering *scattering, const struct gk_run *run, struct gk_window window,
                         struct gk_worker *worker, struct gk_error *err)
{
    const struct gk_type *type = type_of(scattering, run);
    struct decoded decoded = { .run = run, .window = window, .width = type->block_bytes };
    bool is_ready;

    decoded.window.row += run->first_row;
    GK_TRY(decode(run->transfer, type, worker, &decoded, err));
    if (run->stage == GK_NO_STAGE)
        return place_rows(scattering, &decoded, err);
    GK_TRY(gk_begin_stage(&scattering->staging, run->stage, &is_ready, err));
    return is_ready ? stage_rows(&scattering->staging, &decoded, err) : 0;
}

static int process(void *context, size_t item, struct gk_window window, struct gk_worker *worker,
                   struct gk_error *err)
{
    struct scattering *scattering = context;
    int status = scatter_chunk(scattering, &scattering->runs[item], window, worker, err);

    if (status)
        gk_abandon_staging(&scattering->staging);
    return status;
}

int gk_fill_tensors(const struct gk_contents *contents, const struct gk_place *places,
                    struct gk_device *device, struct gk_error *err)
{
    struct gk_runs plan = { 0 };
    int status = gk_plan_runs(contents, &plan, err);
    struct scattering scattering = { .contents = contents,
                                     .runs = (struct gk_run *)plan.runs.bytes,
                                     .staging = { .places = places,
                                                  .stages = (struct gk_stage *)plan.stages.bytes,
                                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                                  .changed = PTHREAD_COND_INITIALIZER } };
    struct gk_job job = { .items = plan.runs.size / sizeof(struct gk_run),
                          .context = &scattering,
                          .describe = describe,
                          .process = process };

    if (!status)
        status = gk_pipeline_run(device, &job, err);
    gk_free_staging(&scattering.staging);
    gk_buffer_free(&plan.runs);
    gk_buffer_free(&plan.stages);
    return status;
}
