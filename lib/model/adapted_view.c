#include "model/adapted_view.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "codec/types.h"
#include "model/floats.h"
#include "model/view.h"

/* The sums of a tile stay in vector registers. */
#define TILE_ROWS 4
#define TILE_COLS 32

/* All the rows of a window go through this many columns of the right factor while those are in the cache. */
#define STRIP_COLS 1024

#define NORM_LANES 16

struct adapted {
    struct gk_single_view single;
    struct gk_adaptation how;
};

/* Some rows of one matrix, with what they need of the adapter. */
struct work {
    const struct gk_adaptation *how;
    const struct gk_type *source_type, *type;
    size_t rows, cols, rank, strip_cols;
    const uint8_t *source;
    uint8_t *out;

    /* The first four are as they were read, with rows of zeros that fill the last tile of the left. */
    float *left, *right, *whole, *magnitudes;
    float *strip;    /* of the right, tile after tile */
    float *products; /* TILE_ROWS rows of a strip */
    float *weights;  /* one */
};

/* Each sum is taken in the order of the rank, whatever the width of the vectors. RANK is not 0. */
GK_FOR_EACH_ISA static void multiply(const float *restrict left, const float *restrict strip, size_t rank,
                                     size_t cols, float *restrict out, size_t out_cols)
{
    for (size_t col = 0; col < cols; col += TILE_COLS, strip += rank * TILE_COLS) {
        float sums[TILE_ROWS][TILE_COLS];

        for (size_t row = 0; row < TILE_ROWS; row++)
            for (size_t i = 0; i < TILE_COLS; i++)
                sums[row][i] = left[row * rank] * strip[i];
        for (size_t k = 1; k < rank; k++)
            for (size_t row = 0; row < TILE_ROWS; row++)
                for (size_t i = 0; i < TILE_COLS; i++)
                    sums[row][i] = fmaf(left[row * rank + k], strip[k * TILE_COLS + i], sums[row][i]);
        for (size_t row = 0; row < TILE_ROWS; row++)
            for (size_t i = 0; i < TILE_COLS; i++)
                out[row * out_cols + col + i] = sums[row][i];
    }
}

GK_FOR_EACH_ISA static void add_to(float *restrict products, float factor, const float *restrict weights,
                                   size_t count)
{
    for (size_t i = 0; i < count; i++)
        products[i] = weights[i] + factor * products[i];
}

/* ROW has zeros up to a whole tile. One that is all zeros has no direction, and stays. */
GK_FOR_EACH_ISA static void stretch(float *row, size_t count, float length)
{
    double lanes[NORM_LANES] = { 0 }, sum = 0;

    for (size_t at = 0; at < count; at += NORM_LANES)
        for (size_t i = 0; i < NORM_LANES; i++)
            lanes[i] += (double)row[at + i] * row[at + i];
    for (size_t i = 0; i < NORM_LANES; i++)
        sum += lanes[i];

    float factor = sum > 0 ? (float)(length / sqrt(sum)) : 1;
    for (size_t i = 0; i < count; i++)
        row[i] *= factor;
}

static void pack_strip(const struct work *work, size_t first, size_t count)
{
    float *tile = work->strip;

    for (size_t col = 0; col < count; col += TILE_COLS) {
        for (size_t k = 0; k < work->rank; k++, tile += TILE_COLS) {
            const float *from = work->right + k * work->cols + first + col;

            if (count - col >= TILE_COLS) {
                memcpy(tile, from, TILE_COLS * sizeof *tile);
            } else {
                memset(tile, 0, TILE_COLS * sizeof *tile);
                memcpy(tile, from, (count - col) * sizeof *tile);
            }
        }
    }
}

/* Turns a row of PRODUCTS into the result. Returns whether that is finite. */
static bool finish_row(const struct work *work, size_t row, size_t first, size_t count, float *products)
{
    const struct gk_adaptation *how = work->how;
    bool is_linear = !how->whole.type && !how->magnitudes.type;

    gk_widen(work->source_type, work->source + row * gk_row_bytes(work->source_type, work->cols), first,
             count, work->weights);
    add_to(products, is_linear ? how->factor * how->scale : how->factor,
           how->whole.type ? work->whole + row * work->cols + first : work->weights, count);
    if (how->magnitudes.type)
        stretch(products, count, work->magnitudes[row]);
    for (size_t i = 0; !is_linear && how->scale != 1 && i < count; i++)
        products[i] = work->weights[i] + how->scale * (products[i] - work->weights[i]);
    return gk_narrow(work->type, products, count,
                     work->out + (row * work->cols + first) * work->type->block_bytes);
}

static bool compute(const struct work *work)
{
    bool is_finite = true;

    for (size_t first = 0; first < work->cols; first += work->strip_cols) {
        size_t count = GK_MIN(work->strip_cols, work->cols - first);

        pack_strip(work, first, count);
        for (size_t row = 0; row < work->rows; row++) {
            if (row % TILE_ROWS == 0 && !work->rank)
                memset(work->products, 0, TILE_ROWS * work->strip_cols * sizeof(float));
            else if (row % TILE_ROWS == 0)
                multiply(work->left + row * work->rank, work->strip, work->rank, count, work->products,
                         work->strip_cols);
            is_finite &=
                finish_row(work, row, first, count, work->products + row % TILE_ROWS * work->strip_cols);
        }
    }
    return is_finite;
}

/* Returns one allocation for all of WORK's floats, or NULL. Each part starts on a cache line. */
static float *make_room(struct work *work)
{
    const struct {
        float **place;
        size_t count;
    } parts[] = { { &work->left, gk_round_up(work->rows, TILE_ROWS) * work->rank },
                  { &work->right, work->rank * work->cols },
                  { &work->whole, work->how->whole.type ? work->rows * work->cols : 0 },
                  { &work->magnitudes, work->rows },
                  { &work->strip, work->rank * work->strip_cols },
                  { &work->products, TILE_ROWS * work->strip_cols },
                  { &work->weights, work->strip_cols } };
    size_t total = 0;

    for (size_t i = 0; i < GK_COUNT(parts); i++)
        total += gk_round_up(parts[i].count, TILE_COLS);

    float *room = aligned_alloc(TILE_COLS * sizeof *room, total * sizeof *room), *next = room;
    for (size_t i = 0; room && i < GK_COUNT(parts); next += gk_round_up(parts[i++].count, TILE_COLS))
        *parts[i].place = next;
    if (room)
        memset(work->left, 0, parts[0].count * sizeof *room);
    return room;
}

static int read_parts(const struct work *work, uint64_t row, uint64_t slice, struct gk_reader *reader,
                      struct gk_error *err)
{
    const struct gk_adaptation *how = work->how;
    uint32_t rows = (uint32_t)work->rows;

    if (work->rank) {
        GK_TRY(gk_read_floats(how->adapter, &how->left, row, rows, reader, work->left, err));
        GK_TRY(gk_read_floats(how->adapter, &how->right, slice * work->rank, (uint32_t)work->rank, reader,
                              work->right, err));
    }
    if (how->magnitudes.type)
        GK_TRY(gk_read_floats(how->adapter, &how->magnitudes, row, rows, reader, work->magnitudes, err));
    return how->whole.type ? gk_read_floats(how->adapter, &how->whole, row, rows, reader, work->whole, err)
                           : 0;
}

/* WINDOW has whole rows of one matrix. If they keep their type, they are changed where they are read to. */
static int read_matrix(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                       struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    const struct adapted *adapted = (const struct adapted *)tensor->view;
    const struct gk_adaptation *how = &adapted->how;
    const struct gk_tensor *source = &adapted->single.source;
    uint8_t *stored =
        source->type == tensor->type ? out : malloc(window.rows * gk_row_bytes(source->type, window.cols));
    struct work work = { .how = how,
                         .source_type = source->type,
                         .type = tensor->type,
                         .rows = window.rows,
                         .cols = window.cols,
                         .rank = how->left.type ? how->left.shape[0] : 0,
                         .strip_cols =
                             how->magnitudes.type ? gk_round_up(window.cols, TILE_COLS) : STRIP_COLS,
                         .source = stored,
                         .out = out };
    float *room = make_room(&work);
    int status = stored && room
                     ? read_parts(&work, window.row, window.row / gk_slice_rows(source), reader, err)
                     : gk_fail_memory(err);

    if (!status)
        status = gk_tensor_read(model, source, window, reader, stored, err);
    if (!status && !compute(&work))
        status =
            gk_fail(err, GK_EVALUE,
                    "%s: tensor %s: has a weight that is not finite once %s is merged into it; one of the "
                    "two is damaged",
                    gk_tensor_path(model, tensor), tensor->name.bytes, how->adapter->shards[0].input.path);
    if (stored != out)
        free(stored);
    free(room);
    return status;
}

static int read_piece(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                      struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    size_t width = tensor->type->block_bytes;
    struct gk_window whole = { window.row, 0, 1, (uint32_t)tensor->shape[0] };
    uint8_t *row = malloc(whole.cols * width);
    int status = row ? read_matrix(model, tensor, whole, reader, row, err) : gk_fail_memory(err);

    if (!status)
        memcpy(out, row + window.col * width, window.cols * width);
    free(row);
    return status;
}

static int read_adapted(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                        struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    uint64_t slice_rows = gk_slice_rows(tensor->view->sources);

    if (window.cols != tensor->shape[0])
        return read_piece(model, tensor, window, reader, out, err);
    while (window.rows) {
        struct gk_window part = window;

        part.rows = (uint32_t)GK_MIN(window.rows, slice_rows - window.row % slice_rows);
        GK_TRY(read_matrix(model, tensor, part, reader, out, err));
        out += part.rows * gk_row_bytes(tensor->type, part.cols);
        window.row += part.rows;
        window.rows -= part.rows;
    }
    return 0;
}

int gk_view_adapt(struct gk_model *model, struct gk_tensor *tensor, const struct gk_adaptation *adaptation,
                  struct gk_error *err)
{
    struct adapted *adapted = gk_wrap_tensor(model, tensor, read_adapted, sizeof *adapted);

    if (!adapted)
        return gk_fail_memory(err);
    adapted->how = *adaptation;
    if (tensor->type->id != GK_TYPE_F16 && tensor->type->id != GK_TYPE_BF16)
        tensor->type = gk_type_by_id(GK_TYPE_F32);
    tensor->type_id = tensor->type->id;
    tensor->stored_type = NULL;
    tensor->storage = GK_STORED_AS_IS;
    gk_set_shape(tensor, tensor->rank, tensor->shape);
    return 0;
}
