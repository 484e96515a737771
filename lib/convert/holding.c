#include "convert/holding.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "codec/limits.h"

/* Verifying adds the same squares in another order, and must not come out just above the limit. */
#define MARGIN 0.9999

/* Weights of a float type are measured about this many at a time. */
#define MEASURED_AT_ONCE 1024u

/* From these mean squares up, the type's resolution costs nothing to speak of. */
#define HELD_BY_Q8_0 1e-10
#define HELD_BY_BF16 1e-74

struct open_tensor {
    const struct gk_planned_tensor *output;
    uint64_t weights_left;
    struct gk_distance *matrices; /* NULL if the place is free */
};

static uint64_t matrix_weights(const struct gk_tensor *tensor)
{
    return gk_judged_rows(tensor) * tensor->shape[0];
}

/* The sum of squares that vouches for a matrix of a float type. An expert's must also be so large that any
 * other which is not held counts as dead. */
static double vouching_norm(const struct gk_chunk *chunk)
{
    struct gk_limits limits = gk_limits_of(chunk->task.to, chunk->tensor);
    double rms = 2 * limits.resolution / limits.tensor / (gk_has_experts(chunk->tensor) ? GK_DEAD_SHARE : 1);

    return rms * rms * (double)matrix_weights(chunk->tensor);
}

/* Back ends do not measure rounding to a float type. Its error is at most a share of the weight, or else the
 * resolution, so nearly always the first few weights are large enough to vouch for the whole matrix. */
static int measure_rounding(const struct gk_chunk *chunk, const struct gk_slot *slot, struct gk_distance *out,
                            struct gk_error *err)
{
    const struct gk_task *task = &chunk->task;
    double enough = vouching_norm(chunk);
    uint32_t at_once = GK_MAX(MEASURED_AT_ONCE / task->cols, 1);
    float *weights = malloc(2 * sizeof *weights * at_once * task->cols);

    if (!weights)
        return gk_fail_memory(err);

    float *rounded = weights + at_once * task->cols;
    for (uint32_t row = 0; row < task->rows && out->norm <= enough; row += at_once) {
        uint32_t rows = GK_MIN(at_once, task->rows - row);
        struct gk_task before = gk_f32_task(task->from, rows, task->cols, task->factor),
                       after = gk_f32_task(task->to, rows, task->cols, 1);

        if (gk_cpu_decode(&before, slot->input + row * gk_row_bytes(task->from, task->cols), weights) &&
            gk_cpu_decode(&after, slot->output + row * gk_row_bytes(task->to, task->cols), rounded))
            gk_add_distance(out, gk_cpu_distance(weights, rounded, NULL, 1, rows * task->cols));
    }
    free(weights);
    return 0;
}

/* Call with the lock held. There are no more of them than chunks in hand, times outputs. */
static struct open_tensor *find_open(struct gk_buffer *open, const struct gk_planned_tensor *output)
{
    struct open_tensor *all = (struct open_tensor *)open->bytes, *found = NULL;

    for (size_t i = 0; i < open->size / sizeof *all; i++) {
        if (!all[i].matrices)
            found = &all[i];
        else if (all[i].output == output)
            return &all[i];
    }
    if (!found && !(found = gk_buffer_extend(open, sizeof *found)))
        return NULL;
    *found = (struct open_tensor){ output, output->source->weights,
                                   calloc(gk_judged_matrices(output->source), sizeof *found->matrices) };
    return found->matrices ? found : NULL;
}

static const struct gk_type *holder_of(const struct gk_task *task, double mean_square)
{
    if (mean_square >= HELD_BY_Q8_0 && task->to->id != GK_TYPE_Q8_0 && task->encoding)
        return gk_type_by_id(GK_TYPE_Q8_0);
    return gk_type_by_id(mean_square >= HELD_BY_BF16 ? GK_TYPE_BF16 : GK_TYPE_F32);
}

static int refuse(const struct gk_chunk *chunk, struct gk_limits limits, uint64_t index,
                  struct gk_distance distance, struct gk_error *err)
{
    const struct gk_tensor *tensor = chunk->tensor;
    double mean_square = distance.norm / (double)matrix_weights(tensor);
    const struct gk_type *holder = holder_of(&chunk->task, mean_square);
    bool weighed = chunk->task.has_importance && gk_is_quantized(holder);
    char expert[32] = "";

    if (gk_has_experts(tensor))
        snprintf(expert, sizeof expert, "expert %" PRIu64 ": ", index);
    return gk_fail(err, GK_EVALUE,
                   "%s: tensor %s: %s%s cannot hold these weights, whose RMS is %.2g: the error would be "
                   "%.3g%%, and the limit is %.3g%%; use %s for this tensor, with --tensor-type%s",
                   gk_tensor_path(chunk->model, tensor), tensor->name.bytes, expert, chunk->task.to->name,
                   sqrt(mean_square), 100 * sqrt(distance.error / distance.norm),
                   100 * gk_held_error(limits, mean_square), holder->name,
                   weighed ? ", and leave its importances out, with --exclude-weights" : "");
}

/* Of the experts that are not held, the faintest is named, since the type that holds it holds the rest. */
static int judge(const struct gk_chunk *chunk, struct gk_limits limits, const struct gk_distance *matrices,
                 struct gk_error *err)
{
    const struct gk_distance *end = matrices + gk_judged_matrices(chunk->tensor), *lost = NULL;
    double norm = 0;

    for (const struct gk_distance *each = matrices; each < end; each++)
        norm += each->norm;
    for (const struct gk_distance *each = matrices; each < end; each++) {
        double limit = gk_held_error(limits, each->norm / (double)matrix_weights(chunk->tensor));

        if (each->error > MARGIN * limit * limit * each->norm &&
            !gk_is_dead(chunk->tensor, each->norm, MARGIN * norm) && (!lost || each->norm < lost->norm))
            lost = each;
    }
    return lost ? refuse(chunk, limits, (uint64_t)(lost - matrices), *lost, err) : 0;
}

int gk_holding_add(struct gk_holding *holding, const struct gk_planned_tensor *output, enum gk_method method,
                   const struct gk_chunk *chunk, const struct gk_slot *slot, struct gk_distance distance,
                   struct gk_error *err)
{
    const struct gk_task *task = &chunk->task;
    struct gk_distance *complete = NULL;

    if (gk_id_of(task->to) == GK_TYPE_F16 || gk_id_of(task->to) == GK_TYPE_BF16)
        GK_TRY(measure_rounding(chunk, slot, &distance, err));
    else if (!task->encoding)
        return 0;

    pthread_mutex_lock(&holding->lock);
    struct open_tensor *open = find_open(&holding->open, output);
    if (open) {
        gk_add_distance(&open->matrices[chunk->window.row / gk_judged_rows(chunk->tensor)], distance);
        open->weights_left -= (uint64_t)task->rows * task->cols;
        if (!open->weights_left) {
            complete = open->matrices;
            open->matrices = NULL;
        }
    }
    pthread_mutex_unlock(&holding->lock);

    int status = !open      ? gk_fail_memory(err)
                 : complete ? judge(chunk, gk_limits_under(method, task->to, chunk->tensor), complete, err)
                            : 0;
    free(complete);
    return status;
}

void gk_holding_free(struct gk_holding *holding)
{
    struct open_tensor *all = (struct open_tensor *)holding->open.bytes;

    for (size_t i = 0; i < holding->open.size / sizeof *all; i++)
        free(all[i].matrices);
    gk_buffer_free(&holding->open);
    pthread_mutex_destroy(&holding->lock);
}
