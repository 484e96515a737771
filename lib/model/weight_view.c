#include "model/weight_view.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "codec/floats.h"
#include "model/transpose.h"
#include "model/view.h"

/* Transposing takes this many rows of its source at a time, so that both sides stay in the cache. */
#define STRIP_ROWS 32

/* Reading this much more costs about what another system call does. */
#define MOST_WASTED_BYTES 8192

static const struct gk_tensor *source_of(const struct gk_tensor *tensor)
{
    return tensor->view->sources;
}

/* With a constant size, each copy is one instruction. */
static inline void copy_weight(uint8_t *to, const uint8_t *from, size_t width)
{
    if (width == 2)
        memcpy(to, from, 2);
    else if (width == 4)
        memcpy(to, from, 4);
    else
        memcpy(to, from, width);
}

struct swapped {
    struct gk_single_view single;
    uint32_t from[]; /* for each column */
};

static int read_swapped(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                        struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    const uint32_t *from = ((const struct swapped *)tensor->view)->from + window.col;
    struct gk_window whole = { window.row, 0, window.rows, (uint32_t)tensor->shape[0] };
    size_t width = tensor->type->block_bytes, row_bytes = gk_row_bytes(tensor->type, whole.cols);
    uint32_t block = tensor->type->block_weights;
    int shift = __builtin_ctz(block);
    uint8_t *rows = malloc(whole.rows * row_bytes);
    int status =
        rows ? gk_tensor_read(model, source_of(tensor), whole, reader, rows, err) : gk_fail_memory(err);

    for (uint32_t row = 0; !status && row < window.rows; row++)
        for (uint32_t col = 0; col < window.cols; col += block, out += width)
            copy_weight(out, rows + row * row_bytes + (from[col] >> shift) * width, width);
    free(rows);
    return status;
}

int gk_view_swap_columns(struct gk_model *model, struct gk_tensor *tensor, struct gk_swap swap,
                         struct gk_error *err)
{
    struct swapped *swapped =
        gk_wrap_tensor(model, tensor, read_swapped, sizeof *swapped + tensor->shape[0] * sizeof(uint32_t));

    if (!swapped)
        return gk_fail_memory(err);
    for (uint64_t col = 0; col < tensor->shape[0]; col++)
        swapped->from[col] = (uint32_t)gk_swapped_from(&swap, col);
    swapped->single.view.whole_run =
        swap.c && swap.offset % swap.c == 0 && swap.period % swap.c == 0 ? swap.c : 1;
    return 0;
}

/* A window of several rows must have them whole. */
static int read_strip(const struct gk_model *model, const struct gk_tensor *source, struct gk_window strip,
                      struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    if (strip.cols == source->shape[0])
        return gk_tensor_read(model, source, strip, reader, out, err);
    for (uint32_t row = 0; row < strip.rows; row++)
        GK_TRY(gk_tensor_read(model, source, (struct gk_window){ strip.row + row, strip.col, 1, strip.cols },
                              reader, out + row * gk_row_bytes(source->type, strip.cols), err));
    return 0;
}

/* WINDOW is within one matrix. */
static int transpose_part(const struct gk_model *model, const struct gk_tensor *source,
                          struct gk_window window, struct gk_reader *reader, uint8_t *out,
                          struct gk_error *err)
{
    uint64_t length = source->shape[0], first = window.row % length, width = source->type->block_bytes;
    bool is_whole = (length - window.rows) * width <= MOST_WASTED_BYTES;
    struct gk_window strip = { .col = is_whole ? 0 : first,
                               .cols = is_whole ? (uint32_t)length : window.rows };
    uint8_t *weights = malloc(GK_MIN(STRIP_ROWS, window.cols) * width * strip.cols);
    int status = weights ? 0 : gk_fail_memory(err);

    for (uint64_t done = 0; !status && done < window.cols; done += STRIP_ROWS) {
        strip.row = window.row / length * gk_slice_rows(source) + window.col + done;
        strip.rows = (uint32_t)GK_MIN(STRIP_ROWS, window.cols - done);
        status = read_strip(model, source, strip, reader, weights, err);
        if (!status)
            gk_transpose((struct gk_transposing){ .from = weights + (first - strip.col) * width,
                                                  .to = out + done * width,
                                                  .rows = strip.rows,
                                                  .cols = window.rows,
                                                  .width = width,
                                                  .from_stride = strip.cols * width,
                                                  .to_stride = window.cols * width });
    }
    free(weights);
    return status;
}

static int read_transposed(const struct gk_model *model, const struct gk_tensor *tensor,
                           struct gk_window window, struct gk_reader *reader, uint8_t *out,
                           struct gk_error *err)
{
    const struct gk_tensor *source = source_of(tensor);

    while (window.rows) {
        struct gk_window part = window;

        part.rows = (uint32_t)GK_MIN(window.rows, source->shape[0] - window.row % source->shape[0]);
        GK_TRY(transpose_part(model, source, part, reader, out, err));
        out += part.rows * gk_row_bytes(tensor->type, part.cols);
        window.row += part.rows;
        window.rows -= part.rows;
    }
    return 0;
}

int gk_view_transpose(struct gk_model *model, struct gk_tensor *tensor, struct gk_error *err)
{
    if (!gk_wrap_tensor(model, tensor, read_transposed, sizeof(struct gk_single_view)))
        return gk_fail_memory(err);
    tensor->shape[0] = source_of(tensor)->shape[1];
    tensor->shape[1] = source_of(tensor)->shape[0];
    gk_set_shape(tensor, tensor->rank, tensor->shape);
    return 0;
}

static int read_reshaped(const struct gk_model *model, const struct gk_tensor *tensor,
                         struct gk_window window, struct gk_reader *reader, uint8_t *out,
                         struct gk_error *err)
{
    uint64_t at = window.row * tensor->shape[0] + window.col, end = at + (uint64_t)window.rows * window.cols;
    uint64_t length = source_of(tensor)->shape[0];

    while (at < end) {
        struct gk_window part = { at / length, at % length, 1,
                                  (uint32_t)GK_MIN(end - at, length - at % length) };

        if (part.cols == length)
            part.rows = (uint32_t)((end - at) / length);
        GK_TRY(gk_tensor_read(model, source_of(tensor), part, reader, out, err));
        out += part.rows * gk_row_bytes(tensor->type, part.cols);
        at += (uint64_t)part.rows * part.cols;
    }
    return 0;
}

int gk_view_reshape(struct gk_model *model, struct gk_tensor *tensor, uint32_t rank, const uint64_t *shape,
                    struct gk_error *err)
{
    if (shape[0] != tensor->shape[0] &&
        !gk_wrap_tensor(model, tensor, read_reshaped, sizeof(struct gk_single_view)))
        return gk_fail_memory(err);
    gk_set_shape(tensor, rank, shape);
    return 0;
}

struct mapped {
    struct gk_single_view single;
    struct gk_map map;
};

static float weight_at(uint32_t type, const void *weights, size_t index)
{
    if (type == GK_TYPE_F64)
        return (float)((const double *)weights)[index];
    if (type == GK_TYPE_F32)
        return ((const float *)weights)[index];
    return type == GK_TYPE_F16 ? gk_from_f16(((const uint16_t *)weights)[index])
                               : gk_from_bf16(((const uint16_t *)weights)[index]);
}

static int read_mapped(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                       struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    const struct gk_tensor *source = source_of(tensor);
    struct gk_map map = ((const struct mapped *)tensor->view)->map;
    size_t count = (size_t)window.rows * window.cols;
    void *weights = malloc(count * source->type->block_bytes);
    int status = weights ? gk_tensor_read(model, source, window, reader, weights, err) : gk_fail_memory(err);

    for (size_t i = 0; !status && i < count; i++) {
        float weight = weight_at(source->type->id, weights, i);

        /* In double, every C library rounds to the same F32. Adding 0 would lose a zero's sign. */
        weight = map.exponential ? (float)exp((double)weight) : weight;
        weight = (map.shift != 0 ? weight + map.shift : weight) * map.factor;
        memcpy(out + i * sizeof weight, &weight, sizeof weight);
    }
    free(weights);
    return status;
}

int gk_view_map(struct gk_model *model, struct gk_tensor *tensor, struct gk_map map, struct gk_error *err)
{
    struct mapped *mapped = gk_wrap_tensor(model, tensor, read_mapped, sizeof *mapped);

    if (!mapped)
        return gk_fail_memory(err);
    mapped->map = map;
    tensor->type = gk_type_by_id(tensor->type_id = GK_TYPE_F32);
    gk_set_shape(tensor, tensor->rank, tensor->shape);
    return 0;
}

struct made {
    struct gk_view view;
    float weights[];
};

static int read_made(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                     struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    (void)model, (void)reader, (void)err;
    memcpy(out, ((const struct made *)tensor->view)->weights + window.col, window.cols * sizeof(float));
    return 0;
}

float *gk_view_make(struct gk_model *model, uint64_t count, struct gk_tensor *out)
{
    struct made *made = gk_model_allocate(model, sizeof *made + count * sizeof(float));

    if (!made)
        return NULL;
    made->view.read = read_made;
    *out =
        (struct gk_tensor){ .type = gk_type_by_id(GK_TYPE_F32), .type_id = GK_TYPE_F32, .view = &made->view };
    gk_set_shape(out, 1, &count);
    return made->weights;
}

static bool trace_weight_view(struct gk_origin *at)
{
    const struct gk_view *view = at->tensor->view;
    uint64_t cols = at->tensor->shape[0], row = at->index / cols, col = at->index % cols;

    if (view->read == read_swapped) {
        at->index = row * cols + ((const struct swapped *)view)->from[col];
    } else if (view->read == read_transposed) {
        uint64_t length = view->sources->shape[0];

        at->index = (row / length * cols + col) * length + row % length;
    } else if (view->read != read_reshaped && view->read != read_mapped) {
        return false;
    }
    at->tensor = view->sources;
    return true;
}

struct gk_origin gk_trace_weight(const struct gk_tensor *tensor, uint64_t index)
{
    struct gk_origin at = { tensor, index };

    while (at.tensor->view && (gk_trace_row_view(&at) || trace_weight_view(&at)))
        continue;
    return at;
}

/* The first map that changes anything, from *TENSOR down. *TENSOR becomes its source. */
static const struct gk_map *next_map(const struct gk_tensor **tensor)
{
    for (const struct gk_view *view; (view = (*tensor)->view) && view->source_count;) {
        const struct gk_map *map = view->read == read_mapped ? &((const struct mapped *)view)->map : NULL;

        *tensor = view->sources;
        if (map && (map->shift != 0 || map->factor != 1 || map->exponential))
            return map;
    }
    return NULL;
}

bool gk_is_mapped(const struct gk_tensor *tensor)
{
    return next_map(&tensor);
}

void gk_unmap(const struct gk_tensor *tensor, float *weights, size_t count)
{
    for (const struct gk_map *map; (map = next_map(&tensor));) {
        for (size_t i = 0; i < count; i++) {
            double weight = (double)weights[i] / map->factor - map->shift;

            weights[i] = (float)(map->exponential ? log(weight) : weight);
        }
    }
}
