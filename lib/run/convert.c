/* The job of carrying out a plan. */
#include "run/convert.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "run/chunk.h"

struct conversion {
    struct gk_plan *plan;
    const struct gk_gate *gate;
    struct gk_output **outputs;    /* one for each of the plan's files */
    pthread_mutex_t lock;          /* guards the next, and the tensors' counts of unweighted blocks */
    struct gk_distance *distances; /* one for each tensor */
};

static struct gk_item describe(void *context, size_t item)
{
    const struct gk_plan *plan = ((struct conversion *)context)->plan;

    return (struct gk_item){ .tensor = plan->tensors[item].source,
                             .also = plan->tensors[item].type,
                             .by_slice = plan->work[item].factors || plan->work[item].importance,
                             .banding = plan->tensors[item].layout == GK_LAYOUT_MMQ
                                            ? GK_WHOLE_BANDS
                                            : gk_banding_to_read(plan->tensors[item].source) };
}

static uint64_t count_unweighted_blocks(const struct gk_task *task, const float *importance)
{
    uint64_t in_a_row = 0;

    for (uint32_t first = 0; task->has_importance && first < task->cols; first += task->to->block_weights) {
        uint32_t zeros = 0;

        while (zeros < task->to->block_weights && importance[first + zeros] == 0)
            zeros++;
        in_a_row += zeros == task->to->block_weights;
    }
    return in_a_row * task->rows;
}

static void record_encoding(struct conversion *conversion, size_t item, struct gk_distance distance,
                            uint64_t unweighted)
{
    pthread_mutex_lock(&conversion->lock);
    gk_add_distance(&conversion->distances[item], distance);
    conversion->plan->tensors[item].unweighted_blocks += unweighted;
    pthread_mutex_unlock(&conversion->lock);
}

static bool is_encoded(const struct gk_planned_tensor *tensor)
{
    return tensor->type != tensor->source->type && tensor->type->kind == GK_KIND_MAINLINE;
}

static void report_error(struct gk_planned_tensor *tensor, struct gk_distance distance)
{
    tensor->measured = is_encoded(tensor);
    tensor->squared_error = distance.error;
    tensor->squared_norm = distance.norm;
    tensor->relative_rmse = distance.norm > 0 ? sqrt(distance.error / distance.norm) : 0;
    tensor->weighted_rmse = distance.weighted_norm > 0
                                ? sqrt(distance.weighted_error / distance.weighted_norm)
                                : tensor->relative_rmse;
}

/* A later piece of a row comes with the row's header, which the first piece has written. */
static int write_window(const struct conversion *conversion, size_t item, struct gk_window window,
                        const uint8_t *bytes, struct gk_error *err)
{
    const struct gk_planned_tensor *tensor = &conversion->plan->tensors[item];
    struct gk_extent extent = gk_extent_of(tensor->type, tensor->source->shape[0], window);

    return gk_output_write(conversion->outputs[tensor->file], tensor->offset + extent.rest_at,
                           bytes + extent.header_bytes, extent.rest_bytes, err);
}

/* The window's rows, in the output's type, are then in one of the slot's buffers. */
static int make_rows(struct conversion *conversion, size_t item, struct gk_window window,
                     struct gk_worker *worker, const uint8_t **rows, struct gk_error *err)
{
    const struct gk_plan *plan = conversion->plan;
    const struct gk_planned_tensor *tensor = &plan->tensors[item];
    struct gk_chunk chunk = gk_chunk_of(plan->model, tensor->source, window);
    bool copied = tensor->type == tensor->source->type;
    struct gk_encoding encoding;
    struct gk_outcome outcome;

    if (!copied)
        chunk.task.to = tensor->type;
    if (is_encoded(tensor)) {
        encoding = gk_encoding_of(gk_id_of(tensor->type), plan->recipe->effort);
        chunk.task.encoding = &encoding;
    }
    if (plan->work[item].importance)
        GK_TRY(gk_chunk_read_importance(&chunk, plan->imatrix, plan->work[item].importance, worker, err));
    if (plan->work[item].factors)
        GK_TRY(gk_chunk_read_factor(&chunk, plan->work[item].factors, &worker->reader, err));
    GK_TRY(gk_chunk_run(&chunk, worker, &outcome, err));
    if (is_encoded(tensor))
        record_encoding(conversion, item, outcome.distance,
                        count_unweighted_blocks(&chunk.task, worker->slot->importance));
    *rows = copied ? worker->slot->input : worker->slot->output;
    return 0;
}

/* For rows so long that a slot holds no band of them. */
static int tile_in_parts(struct conversion *conversion, size_t item, struct gk_window window,
                         uint32_t at_once, struct gk_worker *worker, struct gk_error *err)
{
    struct gk_repacking repacking =
        gk_repacking_of(conversion->plan->tensors[item].type, window, GK_LAYOUT_MMQ);
    size_t row_bytes = gk_row_bytes(repacking.type, window.cols), bytes = window.rows * row_bytes;
    uint8_t *band = malloc(2 * bytes);
    int status = band ? 0 : gk_fail_memory(err);

    for (uint32_t done = 0; !status && done < window.rows; done += at_once) {
        struct gk_window part = { window.row + done, window.col, GK_MIN(at_once, window.rows - done),
                                  window.cols };
        const uint8_t *rows;

        status = make_rows(conversion, item, part, worker, &rows, err);
        if (!status)
            memcpy(band + done * row_bytes, rows, part.rows * row_bytes);
    }
    if (!status) {
        gk_repack(&repacking, band, band + bytes);
        status = write_window(conversion, item, window, band + bytes, err);
    }
    free(band);
    return status;
}

static int process(void *context, size_t item, struct gk_window window, struct gk_worker *worker,
                   struct gk_error *err)
{
    struct conversion *conversion = context;
    const struct gk_planned_tensor *tensor = &conversion->plan->tensors[item];
    uint32_t at_once = gk_rows_that_fit(worker->backend, describe(context, item));
    const uint8_t *rows;

    if (window.rows > at_once)
        return tile_in_parts(conversion, item, window, at_once, worker, err);
    GK_TRY(make_rows(conversion, item, window, worker, &rows, err));
    if (tensor->layout == GK_LAYOUT_GGUF)
        return write_window(conversion, item, window, rows, err);

    struct gk_repacking repacking = gk_repacking_of(tensor->type, window, GK_LAYOUT_MMQ);
    uint8_t *tiles = rows == worker->slot->input ? worker->slot->output : worker->slot->input;
    GK_TRY(worker->backend->repack(worker->slot, &repacking, rows, tiles, err));
    return write_window(conversion, item, window, tiles, err);
}

static int run(struct conversion *conversion, struct gk_device *device, unsigned flags, struct gk_error *err)
{
    const struct gk_plan *plan = conversion->plan;
    struct gk_job job = {
        .items = plan->tensor_count, .context = conversion, .describe = describe, .process = process
    };

    for (size_t i = 0; i < plan->file_count; i++)
        GK_TRY(gk_output_create(plan->files[i].path, plan->files[i].bytes, &conversion->outputs[i], err));
    for (size_t i = 0; i < plan->tensor_count; i++)
        plan->tensors[i].unweighted_blocks = 0;
    GK_TRY(gk_pipeline_run(device, &job, err));
    GK_TRY(gk_model_check_unchanged(plan->model, err));
    if (plan->imatrix)
        GK_TRY(gk_imatrix_check_unchanged(plan->imatrix, err));
    for (size_t i = 0; i < plan->tensor_count; i++)
        report_error(&plan->tensors[i], conversion->distances[i]);

    /* Headers go last, so that what a kill leaves under a hidden name is never taken for a model. */
    for (size_t i = 0; i < plan->file_count; i++)
        GK_TRY(
            gk_output_write(conversion->outputs[i], 0, plan->headers[i].bytes, plan->headers[i].size, err));
    if (conversion->gate)
        GK_TRY(conversion->gate->pass(conversion->gate->context, conversion->outputs, err));
    return gk_output_publish(conversion->outputs, plan->file_count, flags & GK_CONVERT_SYNC, err);
}

int gk_convert_gated(struct gk_plan *plan, struct gk_device *device, unsigned flags,
                     const struct gk_gate *gate, struct gk_error *err)
{
    struct conversion conversion = { plan, gate, calloc(plan->file_count, sizeof(void *)),
                                     PTHREAD_MUTEX_INITIALIZER,
                                     calloc(plan->tensor_count + 1, sizeof *conversion.distances) };
    int status = conversion.outputs && conversion.distances ? run(&conversion, device, flags, err)
                                                            : gk_fail_memory(err);

    for (size_t i = 0; conversion.outputs && i < plan->file_count; i++)
        gk_output_close(conversion.outputs[i]);
    free(conversion.outputs);
    free(conversion.distances);
    pthread_mutex_destroy(&conversion.lock);
    return status;
}

int gk_convert(struct gk_plan *plan, struct gk_device *device, unsigned flags, struct gk_error *err)
{
    return gk_convert_gated(plan, device, flags, NULL, err);
}
