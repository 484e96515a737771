#include "model/row_view.h"

#include <string.h>

#include "base/error.h"
#include "base/util.h"

struct row_view {
    struct gk_view view;
    gk_pick_rows_fn *pick;
    uint64_t parameter;
    struct gk_tensor sources[];
};

static int read_rows(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                     struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    const struct row_view *view = (const struct row_view *)tensor->view;
    uint64_t row_bytes = gk_row_bytes(tensor->type, window.cols);

    for (uint32_t done = 0; done < window.rows;) {
        struct gk_row_run run = view->pick(tensor, view->parameter, window.row + done);
        struct gk_window part = { run.row, window.col, (uint32_t)GK_MIN(run.rows, window.rows - done),
                                  window.cols };

        GK_TRY(gk_tensor_read(model, &view->sources[run.source], part, reader, out + done * row_bytes, err));
        done += part.rows;
    }
    return 0;
}

int gk_make_row_view(struct gk_model *model, struct gk_tensor *tensor, const struct gk_tensor *sources,
                     size_t count, gk_pick_rows_fn *pick, uint64_t parameter, struct gk_error *err)
{
    struct row_view *view = gk_model_allocate(model, sizeof *view + count * sizeof *sources);

    if (!view)
        return gk_fail_memory(err);
    *view = (struct row_view){ { read_rows, view->sources, count }, pick, parameter };
    memcpy(view->sources, sources, count * sizeof *sources);

    tensor->view = &view->view;
    tensor->type = sources->type;
    tensor->type_id = sources->type->id;
    tensor->file = sources->file;
    tensor->offset = sources->offset;
    tensor->rows = 1;
    for (uint32_t d = 1; d < tensor->rank; d++)
        tensor->rows *= tensor->shape[d];
    tensor->weights = tensor->rows * tensor->shape[0];
    tensor->bytes = tensor->stored_bytes = tensor->rows * gk_row_bytes(tensor->type, tensor->shape[0]);
    return 0;
}

struct gk_row_run gk_pick_stacked(const struct gk_tensor *tensor, uint64_t parameter, uint64_t row)
{
    const struct gk_tensor *sources = tensor->view->sources;
    size_t source = 0;

    (void)parameter;
    for (; row >= sources[source].rows; source++)
        row -= sources[source].rows;
    return (struct gk_row_run){ source, row, sources[source].rows - row };
}

struct gk_row_run gk_pick_from(const struct gk_tensor *tensor, uint64_t parameter, uint64_t row)
{
    return (struct gk_row_run){ 0, parameter + row, tensor->rows - row };
}

struct gk_row_run gk_pick_interleaved(const struct gk_tensor *tensor, uint64_t parameter, uint64_t row)
{
    uint64_t within = row % parameter;

    (void)tensor;
    return (struct gk_row_run){ 0, row - within + within % 2 * (parameter / 2) + within / 2, 1 };
}
