#include "run/chunk.h"

#include "base/error.h"
#include "codec/unpack.h"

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

/* Back ends say only that some weight was refused. Finding which is rare, so it is done slowly, here. */
static int explain_refusal(const struct gk_chunk *chunk, const uint8_t *rows, struct gk_error *err)
{
    const struct gk_task *task = &chunk->task;

    for (uint32_t row = 0; row < task->rows; row++, rows += gk_row_bytes(task->from, task->cols)) {
        for (uint32_t col = 0; col < task->cols; col++) {
            double weight = weight_at(task, rows, col);
            if (!fits(weight, task))
                return refuse(chunk, row, col, weight, err);
        }
    }
    return gk_fail(err, GK_EDEVICE,
                   "%s: tensor %s: the device refused weights that are sound; try --device cpu",
                   gk_tensor_path(chunk->model, chunk->tensor), chunk->tensor->name.bytes);
}

int gk_chunk_run(const struct gk_chunk *chunk, struct gk_worker *worker, struct gk_outcome *outcome,
                 struct gk_error *err)
{
    *outcome = (struct gk_outcome){ 0 };
    GK_TRY(gk_tensor_read(chunk->model, chunk->tensor, chunk->window, &worker->reader, worker->slot->input,
                          err));
    if (chunk->task.from->kind == GK_KIND_INTEGER)
        return 0;
    GK_TRY(worker->backend->convert(worker->slot, &chunk->task, outcome, err));
    return outcome->refused ? explain_refusal(chunk, worker->slot->input, err) : 0;
}
