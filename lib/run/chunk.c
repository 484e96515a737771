#include "run/chunk.h"

#include "base/error.h"
#include "codec/unpack.h"

/* A guess gives no column less than this share of the mean importance. */
#define LEAST_GUESS 0.1

struct gk_chunk gk_chunk_of(const struct gk_model *model, const struct gk_tensor *tensor,
                            struct gk_window window)
{
    return (struct gk_chunk){
        model,
        tensor,
        window,
        { .from = tensor->type, .rows = window.rows, .cols = window.cols, .factor = 1.0f }
    };
}

int gk_chunk_read_factor(struct gk_chunk *chunk, const struct gk_tensor *factors, struct gk_reader *reader,
                         struct gk_error *err)
{
    uint64_t slice = chunk->window.row / gk_slice_rows(chunk->tensor);
    struct gk_window one = { .col = slice % factors->weights, .rows = 1, .cols = 1 };

    GK_TRY(gk_tensor_read(chunk->model, factors, one, reader, (uint8_t *)&chunk->task.factor, err));
    if (isfinite(chunk->task.factor))
        return 0;
    return gk_fail(err, GK_EVALUE,
                   "%s: tensor %s: row 0, column %" PRIu64 ": the scale is not finite; the model is damaged",
                   gk_tensor_path(chunk->model, factors), factors->name.bytes, one.col);
}

int gk_chunk_read_importance(struct gk_chunk *chunk, const struct gk_imatrix *imatrix,
                             const struct gk_imatrix_entry *entry, struct gk_worker *worker,
                             struct gk_error *err)
{
    const uint64_t *shape = chunk->tensor->shape;
    uint64_t slice = chunk->window.row / gk_slice_rows(chunk->tensor) % shape[2];

    chunk->task.has_importance = true;
    return gk_imatrix_read(imatrix, entry, slice * shape[0] + chunk->window.col, chunk->window.cols,
                           &worker->imatrix_reader, worker->slot->importance, err);
}

/* Gains that are not finite are refused in their own turn. */
int gk_chunk_guess_importance(struct gk_chunk *chunk, const struct gk_tensor *gains, struct gk_worker *worker,
                              struct gk_error *err)
{
    struct gk_window all = { .rows = 1, .cols = chunk->window.cols };
    float *importance = worker->slot->importance;
    double mean = 0;

    GK_TRY(gk_tensor_read(chunk->model, gains, all, &worker->imatrix_reader, (uint8_t *)importance, err));
    for (uint32_t col = 0; col < all.cols; col++)
        mean += (double)importance[col] * importance[col] / all.cols;
    chunk->task.has_importance = isnormal(mean);
    for (uint32_t col = 0; chunk->task.has_importance && col < all.cols; col++)
        importance[col] = (float)((double)importance[col] * importance[col] / mean + LEAST_GUESS);
    return 0;
}

static double weight_at(const struct gk_task *task, const uint8_t *row, uint32_t col)
{
    enum gk_type_id type = gk_id_of(task->from);

    switch (type) {
    case GK_TYPE_F64:
        return ((const double *)row)[col];
    case GK_TYPE_F32:
        return ((const float *)row)[col];
    case GK_TYPE_F16:
        return gk_from_f16(((const uint16_t *)row)[col]);
    case GK_TYPE_BF16:
        return gk_from_bf16(((const uint16_t *)row)[col]);
    default:
        return gk_group_weight(gk_unpack(type, row, col / GK_GROUP_WEIGHTS), (int)(col % GK_GROUP_WEIGHTS)) *
               task->factor;
    }
}

static bool fits(double weight, const struct gk_task *task)
{
    return fabsf(gk_from_f64(weight, gk_decode_target(task))) < gk_task_limit(task);
}

static bool fits_type(double weight, enum gk_type_id type)
{
    return fits(weight, &(struct gk_task){ .to = gk_type_by_id((uint32_t)type) });
}

static int refuse(const struct gk_chunk *chunk, uint32_t row, uint32_t col, double weight,
                  struct gk_error *err)
{
#define WHERE "%s: tensor %s: row %" PRIu64 ", column %" PRIu64 ": "
#define PLACE                                                                                        \
    gk_tensor_path(chunk->model, chunk->tensor), chunk->tensor->name.bytes, chunk->window.row + row, \
        chunk->window.col + col
    if (!isfinite(weight))
        return gk_fail(err, GK_EVALUE, WHERE "the weight is not finite (%s); the model is damaged", PLACE,
                       isnan(weight) ? "NaN" : "infinity");

    const char *holder = fits_type(weight, GK_TYPE_BF16)  ? "BF16 or F32"
                         : fits_type(weight, GK_TYPE_F32) ? "F32"
                                                          : "F64";
    return gk_fail(err, GK_EVALUE, WHERE "the weight %g is beyond the range of %s; use %s", PLACE, weight,
                   chunk->task.to->name, holder);
}

/* This is rare, so it is done slowly, on the host. */
int gk_chunk_find_refused(const struct gk_chunk *chunk, const uint8_t *rows, uint64_t *row,
                          struct gk_error *err)
{
    const struct gk_task *task = &chunk->task;

    for (uint32_t at = 0; at < task->rows; at++, rows += gk_row_bytes(task->from, task->cols)) {
        for (uint32_t col = 0; col < task->cols; col++) {
            double weight = weight_at(task, rows, col);

            if (!fits(weight, task)) {
                *row = chunk->window.row + at;
                return refuse(chunk, at, col, weight, err);
            }
        }
    }
    return 0;
}

int gk_chunk_blame_device(const struct gk_chunk *chunk, struct gk_error *err)
{
    return gk_fail(err, GK_EDEVICE,
                   "%s: tensor %s: the device refused weights that are sound; try --device cpu",
                   gk_tensor_path(chunk->model, chunk->tensor), chunk->tensor->name.bytes);
}

int gk_chunk_decode(const struct gk_chunk *chunk, const uint8_t *rows, float *out, struct gk_error *err)
{
    struct gk_chunk decoding = *chunk;

    decoding.task = gk_f32_task(chunk->task.from, chunk->task.rows, chunk->task.cols, chunk->task.factor);
    if (gk_cpu_decode(&decoding.task, rows, out))
        return 0;
    GK_TRY(gk_chunk_find_refused(&decoding, rows, &(uint64_t){ 0 }, err));
    return gk_chunk_blame_device(&decoding, err);
}

int gk_chunk_convert(const struct gk_chunk *chunk, struct gk_worker *worker, struct gk_outcome *outcome,
                     struct gk_error *err)
{
    *outcome = (struct gk_outcome){ 0 };
    if (gk_is_only_copied(chunk->task.from))
        return 0;
    /* Looking through floats takes less time than sending them to a GPU. */
    if (!chunk->task.to && !gk_is_quantized(chunk->task.from))
        outcome->refused = !gk_cpu_decode(&chunk->task, worker->slot->input, NULL);
    else
        GK_TRY(worker->backend->convert(worker->slot, &chunk->task, outcome, err));
    if (!outcome->refused)
        return 0;
    GK_TRY(gk_chunk_find_refused(chunk, worker->slot->input, &(uint64_t){ 0 }, err));
    return gk_chunk_blame_device(chunk, err);
}
