#include "model/row_view.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "model/view.h"

/* A shorter run of rows is not worth a system call, so whole periods are read, and reordered in memory. */
#define LEAST_RUN_BYTES ((uint64_t)1 << 16)
#define MOST_GATHERED_BYTES ((uint64_t)8 << 20)

/* Of every period of the source, once it is swapped, COUNT rows from FIRST on. */
struct moved {
    struct gk_single_view single;
    struct gk_swap swap;
    uint64_t first, count;
};

uint64_t gk_swapped_from(const struct gk_swap *swap, uint64_t index)
{
    uint64_t at = index % swap->period - swap->offset; /* wraps if it is before the offset */

    if (at >= swap->a * swap->b * swap->c)
        return index;
    return index - at + (at / swap->c % swap->a * swap->b + at / swap->c / swap->a) * swap->c + at % swap->c;
}

static uint64_t source_row(const struct moved *moved, uint64_t row)
{
    return gk_swapped_from(&moved->swap,
                           row / moved->count * moved->swap.period + moved->first + row % moved->count);
}

static int read_runs(const struct gk_model *model, const struct moved *moved, struct gk_window window,
                     struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    const struct gk_tensor *source = &moved->single.source;

    for (uint32_t done = 0; done < window.rows;) {
        struct gk_window run = { source_row(moved, window.row + done), window.col, 1, window.cols };

        while (done + run.rows < window.rows &&
               source_row(moved, window.row + done + run.rows) == run.row + run.rows)
            run.rows++;
        GK_TRY(gk_tensor_read(model, source, run, reader, out + done * gk_row_bytes(source->type, run.cols),
                              err));
        done += run.rows;
    }
    return 0;
}

static int gather(const struct gk_model *model, const struct moved *moved, struct gk_window window,
                  struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    uint64_t row_bytes = gk_row_bytes(moved->single.source.type, window.cols), low = UINT64_MAX, high = 0;

    for (uint32_t i = 0; i < window.rows; i++) {
        uint64_t row = source_row(moved, window.row + i);

        low = GK_MIN(low, row);
        high = GK_MAX(high, row);
    }

    struct gk_window span = { low, 0, (uint32_t)(high - low + 1), window.cols };
    uint8_t *rows = malloc(span.rows * row_bytes);
    int status =
        rows ? gk_tensor_read(model, &moved->single.source, span, reader, rows, err) : gk_fail_memory(err);
    for (uint32_t i = 0; !status && i < window.rows; i++)
        memcpy(out + i * row_bytes, rows + (source_row(moved, window.row + i) - low) * row_bytes, row_bytes);
    free(rows);
    return status;
}

static int read_moved(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                      struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    const struct moved *moved = (const struct moved *)tensor->view;
    uint64_t row_bytes = gk_row_bytes(tensor->type, window.cols);
    uint64_t run = moved->swap.c ? moved->swap.c : moved->count;
    uint64_t periods = MOST_GATHERED_BYTES / row_bytes / moved->swap.period;

    if (window.rows == 1 || !periods || run * row_bytes >= LEAST_RUN_BYTES)
        return read_runs(model, moved, window, reader, out, err);

    /* One head at a time stays in the cache. A source that is itself a view may cost much for each read. */
    uint64_t batch = moved->count * (moved->single.source.view ? periods : GK_MAX(periods / 16, 1));
    for (uint32_t done = 0; done < window.rows;) {
        struct gk_window part = { window.row + done, 0, 0, window.cols };

        part.rows = (uint32_t)GK_MIN(batch - part.row % moved->count, window.rows - done);
        GK_TRY(gather(model, moved, part, reader, out + done * row_bytes, err));
        done += part.rows;
    }
    return 0;
}

static int move_rows(struct gk_model *model, struct gk_tensor *tensor, struct gk_swap swap, uint64_t first,
                     uint64_t count, struct gk_error *err)
{
    struct moved *moved = gk_wrap_tensor(model, tensor, read_moved, sizeof *moved);

    if (!moved)
        return gk_fail_memory(err);
    *moved = (struct moved){ moved->single, swap, first, count };
    moved->single.view.whole_run = tensor->shape[0];
    return 0;
}

int gk_view_swap_rows(struct gk_model *model, struct gk_tensor *tensor, struct gk_swap swap,
                      struct gk_error *err)
{
    return move_rows(model, tensor, swap, 0, swap.period, err);
}

int gk_view_pick(struct gk_model *model, struct gk_tensor *tensor, uint64_t period, uint64_t offset,
                 uint64_t count, struct gk_error *err)
{
    GK_TRY(move_rows(model, tensor, (struct gk_swap){ .period = period }, offset, count, err));
    tensor->shape[1] = tensor->shape[1] / period * count;
    gk_set_shape(tensor, tensor->rank, tensor->shape);
    return 0;
}

struct joined {
    struct gk_view view;
    uint64_t ends[]; /* the row after each source's last */
};

static size_t source_of(const struct joined *joined, uint64_t row)
{
    size_t low = 0, high = joined->view.source_count - 1;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (joined->ends[middle] <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int read_joined(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                       struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    const struct joined *joined = (const struct joined *)tensor->view;

    for (size_t i = source_of(joined, window.row); window.rows; i++) {
        const struct gk_tensor *source = &joined->view.sources[i];
        uint64_t left = joined->ends[i] - window.row;
        struct gk_window part = { source->rows - left, window.col, (uint32_t)GK_MIN(left, window.rows),
                                  window.cols };

        GK_TRY(gk_tensor_read(model, source, part, reader, out, err));
        out += part.rows * gk_row_bytes(tensor->type, window.cols);
        window.row += part.rows;
        window.rows -= part.rows;
    }
    return 0;
}

int gk_view_join(struct gk_model *model, const struct gk_tensor *sources, size_t count, struct gk_tensor *out,
                 struct gk_error *err)
{
    struct joined *joined = gk_model_allocate(model, sizeof *joined + count * sizeof *joined->ends);
    struct gk_tensor *copies = gk_model_allocate(model, count * sizeof *copies);
    uint64_t rows = 0;

    if (!joined || !copies)
        return gk_fail_memory(err);
    joined->view = (struct gk_view){ read_joined, copies, count, sources->shape[0] };
    for (size_t i = 0; i < count; i++) {
        copies[i] = sources[i];
        joined->ends[i] = rows += sources[i].rows;
    }
    *out = *copies;
    out->view = &joined->view;
    gk_set_shape(out, 2, (uint64_t[]){ copies->shape[0], rows });
    return 0;
}

bool gk_trace_row_view(struct gk_origin *at)
{
    const struct gk_view *view = at->tensor->view;
    uint64_t cols = at->tensor->shape[0], row = at->index / cols;

    if (view->read == read_moved) {
        at->tensor = view->sources;
        row = source_row((const struct moved *)view, row);
    } else if (view->read == read_joined) {
        const struct joined *joined = (const struct joined *)view;
        size_t source = source_of(joined, row);

        at->tensor = &view->sources[source];
        row -= joined->ends[source] - at->tensor->rows;
    } else {
        return false;
    }
    at->index = row * cols + at->index % cols;
    return true;
}
