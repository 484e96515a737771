/* The job of carrying out a plan. */
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "io/output.h"
#include "plan/plan.h"
#include "run/chunk.h"

struct conversion {
    struct gk_plan *plan;
    struct gk_output **outputs; /* one for each of the plan's files */
};

static struct gk_item describe(void *context, size_t item)
{
    const struct gk_plan *plan = ((struct conversion *)context)->plan;

    return (struct gk_item){ plan->tensors[item].source, plan->tensors[item].type,
                             plan->work[item].factors != NULL };
}

static int read_factor(struct gk_chunk *chunk, const struct gk_tensor *factors, struct gk_worker *worker,
                       struct gk_error *err)
{
    uint64_t slice = chunk->window.row / gk_slice_rows(chunk->tensor);
    struct gk_window one = { .col = slice % factors->weights, .rows = 1, .cols = 1 };

    GK_TRY(gk_tensor_read(chunk->model, factors, one, &worker->reader, (uint8_t *)&chunk->task.factor, err));
    if (isfinite(chunk->task.factor))
        return 0;
    return gk_fail(err, GK_EVALUE,
                   "%s: tensor %s: row 0, column %" PRIu64 ": the scale is not finite; the model is damaged",
                   gk_tensor_path(chunk->model, factors), factors->name.bytes, one.col);
}

static int write_window(struct gk_output *output, const struct gk_planned_tensor *tensor,
                        struct gk_window window, const uint8_t *rows, struct gk_error *err)
{
    uint64_t at = tensor->offset + window.row * gk_row_bytes(tensor->type, tensor->source->shape[0]);
    size_t size = window.rows * gk_row_bytes(tensor->type, window.cols);

    /* A later piece of a row comes with the row's header, which the first piece has written. */
    size_t skipped = window.col ? tensor->type->header_bytes : 0;
    if (window.col)
        at += gk_row_bytes(tensor->type, window.col);
    return gk_output_write(output, at, rows + skipped, size - skipped, err);
}

static int process(void *context, size_t item, struct gk_window window, struct gk_worker *worker,
                   struct gk_error *err)
{
    const struct conversion *conversion = context;
    const struct gk_plan *plan = conversion->plan;
    const struct gk_planned_tensor *tensor = &plan->tensors[item];
    struct gk_chunk chunk = gk_chunk_of(plan->model, tensor->source, window);
    bool copied = tensor->type == tensor->source->type;
    struct gk_outcome outcome;

    if (!copied)
        chunk.task.to = tensor->type;
    if (plan->work[item].factors)
        GK_TRY(read_factor(&chunk, plan->work[item].factors, worker, err));
    GK_TRY(gk_chunk_run(&chunk, worker, &outcome, err));
    return write_window(conversion->outputs[tensor->file], tensor, window,
                        copied ? worker->slot->input : worker->slot->output, err);
}

static int run(struct conversion *conversion, struct gk_device *device, unsigned flags, struct gk_error *err)
{
    const struct gk_plan *plan = conversion->plan;
    struct gk_job job = { plan->tensor_count, conversion, describe, process };

    for (size_t i = 0; i < plan->file_count; i++)
        GK_TRY(gk_output_create(plan->files[i].path, plan->files[i].bytes, &conversion->outputs[i], err));
    GK_TRY(gk_pipeline_run(device, &job, err));
    GK_TRY(gk_model_check_unchanged(plan->model, err));

    /* Headers go last, so that what a kill leaves under a hidden name is never taken for a model. */
    for (size_t i = 0; i < plan->file_count; i++)
        GK_TRY(
            gk_output_write(conversion->outputs[i], 0, plan->headers[i].bytes, plan->headers[i].size, err));
    return gk_output_publish(conversion->outputs, plan->file_count, flags & GK_CONVERT_SYNC, err);
}

int gk_convert(struct gk_plan *plan, struct gk_device *device, unsigned flags, struct gk_error *err)
{
    struct conversion conversion = { plan, calloc(plan->file_count, sizeof(void *)) };

    if (!conversion.outputs)
        return gk_fail_memory(err);

    int status = run(&conversion, device, flags, err);
    for (size_t i = 0; i < plan->file_count; i++)
        gk_output_close(conversion.outputs[i]);
    free(conversion.outputs);
    return status;
}
