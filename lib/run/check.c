/* The job of reading a whole model, to find what only its data can show. */
#include <stdlib.h>

#include "base/error.h"
#include "run/chunk.h"
#include "run/feeding.h"

struct checking {
    const struct gk_model *model;
    const struct gk_tensor **tensors;
};

static struct gk_item describe(void *context, size_t item)
{
    const struct gk_tensor *tensor = ((struct checking *)context)->tensors[item];

    return (struct gk_item){ .tensor = tensor->type ? tensor : NULL, .banding = gk_banding_to_read(tensor) };
}

static int read_chunk(void *context, size_t item, struct gk_window window, struct gk_worker *worker,
                      struct gk_error *err)
{
    const struct checking *checking = context;

    return gk_read_rows_to_slot(checking->model, checking->tensors[item], window, worker, err);
}

static int process(void *context, size_t item, struct gk_window window, struct gk_worker *worker,
                   struct gk_error *err)
{
    const struct checking *checking = context;
    struct gk_chunk chunk = gk_chunk_of(checking->model, checking->tensors[item], window);
    struct gk_outcome outcome;

    return gk_chunk_convert(&chunk, worker, &outcome, err);
}

static int check_as_it_arrives(struct gk_job job, struct gk_device *device, struct gk_error *err)
{
    struct checking *checking = job.context;

    checking->tensors = gk_header_stored_order(&checking->model->shards[0].header, &job.items);

    int status = checking->tensors ? gk_feed_pipeline(checking->model, GK_AS_DOWNLOAD, device, &job, err)
                                   : gk_fail_memory(err);
    free(checking->tensors);
    return status;
}

int gk_check(const struct gk_model *model, struct gk_device *device, struct gk_error *err)
{
    struct checking checking = { model, model->tensors };
    struct gk_job job = { .items = model->tensor_count,
                          .context = &checking,
                          .describe = describe,
                          .read = read_chunk,
                          .process = process };

    for (size_t i = 0; i < model->tensor_count; i++)
        if (model->tensors[i]->type)
            GK_TRY(gk_tensor_check_readable(model, model->tensors[i], err));
    if (gk_is_arriving(model)) {
        GK_TRY(check_as_it_arrives(job, device, err));
    } else {
        GK_TRY(gk_model_check_surplus(model, err));
        GK_TRY(gk_model_check_filled(model, err));
        GK_TRY(gk_pipeline_run(device, &job, err));
    }
    return gk_model_check_unchanged(model, err);
}
