#include "convert/export/runs.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "model/weight_view.h"

/* Of a stage whose rows stay rows. It is whole bands of tiles. */
#define STAGED_ROWS 256

int64_t gk_column_step(const struct gk_tensor *view, uint64_t col)
{
    return (int64_t)gk_trace_weight(view, col).index - (int64_t)gk_trace_weight(view, 0).index;
}

struct reach {
    int64_t least, most;
    int64_t stride; /* from each column to the next, or 0 if that varies */
};

static struct reach reach_of_row(const struct gk_tensor *view)
{
    struct reach reach = { .stride = view->shape[0] > 1 ? gk_column_step(view, 1) : 1 };

    for (uint64_t col = 1; view->view && col < view->shape[0]; col++) {
        int64_t step = gk_column_step(view, col);

        reach = (struct reach){ GK_MIN(reach.least, step), GK_MAX(reach.most, step),
                                step == (int64_t)col * reach.stride ? reach.stride : 0 };
    }
    return reach;
}

static struct gk_stage span_of(const struct gk_run *run, struct reach reach)
{
    const struct gk_tensor *view = &run->transfer->view;
    struct gk_stage span = { .first = UINT64_MAX,
                             .stride = (uint64_t)GK_MAX(reach.stride, 0),
                             .awaited = run->rows * view->shape[0] };

    for (uint64_t row = run->first_row; row < run->first_row + run->rows; row++) {
        struct gk_origin start = gk_trace_weight(view, row * view->shape[0]);

        span.tensor = start.tensor->offset;
        span.first = GK_MIN(span.first, start.index + (uint64_t)reach.least);
        span.end = GK_MAX(span.end, start.index + (uint64_t)reach.most + 1);
    }
    return span;
}

static void add_runs(struct gk_buffer *runs, const struct gk_transfer *transfer)
{
    const struct gk_tensor *view = &transfer->view;
    struct gk_run run = { .transfer = transfer, .rows = view->rows, .stage = GK_NO_STAGE };
    struct reach reach = reach_of_row(view);
    uint64_t slice = gk_slice_rows(view);

    if (reach.stride == 1) {
        run.span.tensor = gk_trace_weight(view, 0).tensor->offset;
        gk_buffer_append(runs, &run, sizeof run);
        return;
    }

    bool is_transposed = slice > 1 && gk_trace_weight(view, view->shape[0]).index < (uint64_t)reach.most;
    for (run.stage = 0; run.first_row < view->rows; run.first_row += run.rows) {
        run.rows = GK_MIN(slice - run.first_row % slice, is_transposed ? slice : STAGED_ROWS);
        run.span = span_of(&run, reach);
        gk_buffer_append(runs, &run, sizeof run);
    }
}

static int by_place(const void *a, const void *b)
{
    const struct gk_run *first = a, *second = b;

    if (first->span.tensor != second->span.tensor)
        return GK_COMPARE(first->span.tensor, second->span.tensor);
    if ((first->stage == GK_NO_STAGE) != (second->stage == GK_NO_STAGE))
        return GK_COMPARE(first->stage, second->stage);
    if (first->span.first != second->span.first)
        return GK_COMPARE(first->span.first, second->span.first);
    return GK_COMPARE(first->transfer, second->transfer);
}

/* Runs whose weights alternate, as gpt-oss's gate and up do, share a stage. */
static int make_stages(struct gk_runs *plan, const struct gk_contents *contents, struct gk_error *err)
{
    struct gk_run *runs = (struct gk_run *)plan->runs.bytes;
    struct gk_stage *stage = NULL;

    for (size_t i = 0; i < plan->runs.size / sizeof *runs; i++) {
        struct gk_stage span = runs[i].span;

        if (runs[i].stage == GK_NO_STAGE)
            continue;
        if (stage && stage->tensor == span.tensor && span.first < stage->end) {
            stage->end = GK_MAX(stage->end, span.end);
            stage->awaited += span.awaited;
            stage->stride = span.stride == stage->stride ? span.stride : 0;
        } else if ((stage = gk_buffer_extend(&plan->stages, sizeof *stage))) {
            *stage = span;
            stage->width = gk_contents_tensor(contents, span.tensor)->type->block_bytes;
        } else {
            return gk_fail_memory(err);
        }
        runs[i].stage = (size_t)(stage - (struct gk_stage *)plan->stages.bytes);
    }

    /* A stage with gaps would write over what belongs in them. */
    for (size_t i = 0; i < plan->stages.size / sizeof *stage; i++) {
        stage = (struct gk_stage *)plan->stages.bytes + i;
        if (stage->awaited != stage->end - stage->first)
            return gk_fail(err, GK_EUNSUPPORTED, "tensor %s: its weights cannot be put back in their order",
                           gk_contents_tensor(contents, stage->tensor)->name.bytes);
    }

    /* In a stage that is simply transposed, each row reaches from the top to the bottom. */
    for (size_t i = 0; i < plan->runs.size / sizeof *runs; i++) {
        stage = runs[i].stage == GK_NO_STAGE ? NULL : (struct gk_stage *)plan->stages.bytes + runs[i].stage;
        if (stage && stage->stride * runs[i].transfer->view.shape[0] != stage->end - stage->first)
            stage->stride = 0;
    }
    return 0;
}

int gk_plan_runs(const struct gk_contents *contents, struct gk_runs *out, struct gk_error *err)
{
    const struct gk_transfer *transfer;

    for (size_t i = 0; (transfer = gk_contents_transfer(contents, i)); i++)
        add_runs(&out->runs, transfer);
    if (out->runs.failed)
        return gk_fail_memory(err);
    qsort(out->runs.bytes, out->runs.size / sizeof(struct gk_run), sizeof(struct gk_run), by_place);
    return make_stages(out, contents, err);
}
