/* The job of reading a whole model, to find what only its data can show. */
#include "base/error.h"
#include "model/download.h"
#include "run/chunk.h"

static struct gk_item describe(void *context, size_t item)
{
    const struct gk_tensor *tensor = gk_model_tensor(context, item);

    return (struct gk_item){ .tensor = tensor->type ? tensor : NULL, .banding = gk_banding_to_read(tensor) };
}

static int process(void *context, size_t item, struct gk_window window, struct gk_worker *worker,
                   struct gk_error *err)
{
    struct gk_chunk chunk = gk_chunk_of(context, gk_model_tensor(context, item), window);
    struct gk_outcome outcome;

    GK_TRY(gk_read_rows_to_slot(chunk.model, chunk.tensor, window, worker, err));
    return gk_chunk_convert(&chunk, worker, &outcome, err);
}

int gk_check(const struct gk_model *model, struct gk_device *device, struct gk_error *err)
{
    struct gk_job job = {
        .items = model->tensor_count, .context = (void *)model, .describe = describe, .process = process
    };

    for (size_t i = 0; i < model->tensor_count; i++)
        if (model->tensors[i]->type)
            GK_TRY(gk_tensor_check_readable(model, model->tensors[i], err));
    GK_TRY(gk_model_check_surplus(model, err));
    GK_TRY(gk_model_check_filled(model, err));
    GK_TRY(gk_pipeline_run(device, &job, err));
    return gk_model_check_unchanged(model, err);
}
