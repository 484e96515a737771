#include "convert/refine.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "codec/limits.h"
#include "codec/type_facts.h"
#include "convert/refiner.h"
#include "run/compensations.h"

struct refined_tensor {
    uint8_t *bytes; /* NULL if it stays as it is */
    uint64_t rows_done;
    size_t ticket;
};

struct refinement {
    struct gk_plan *plan;
    struct refined_tensor *tensors; /* in step with the plan's */
    struct gk_compensations compensations;
    struct gk_refiner refiner;
    const struct gk_device *device;
    uint64_t done, total; /* weights */

    /* The rows that are asked for. */
    struct gk_refiner_message asked;
    size_t index;
    struct gk_tensor rows; /* what the pipeline cuts into chunks */
};

/* The others are not multiplied as they are stored, or have rows that are rounded in pieces. */
static bool can_be_refined(const struct gk_plan *plan, size_t index)
{
    const struct gk_planned_tensor *tensor = &plan->tensors[index];

    return gk_is_encoded(tensor) &&
           (!plan->work[index].factors || tensor->source->type->kind == GK_KIND_FLOAT) &&
           tensor->source->shape[0] <= GK_ROW_PIECE &&
           tensor->source == gk_model_find_tensor(plan->request.model, tensor->name.bytes);
}

static int make_room(struct refinement *refinement, struct gk_error *err)
{
    struct gk_plan *plan = refinement->plan;

    for (size_t i = 0; i < plan->tensor_count; i++)
        plan->refined.size += can_be_refined(plan, i) ? plan->tensors[i].bytes : 0;
    if (plan->refined.size)
        GK_TRY(gk_map_temporary(plan->request.model->temp_dir, "the refined weights", &plan->refined, err));
    for (size_t i = 0, at = 0; i < plan->tensor_count; i++) {
        const struct gk_planned_tensor *tensor = &plan->tensors[i];

        if (!can_be_refined(plan, i))
            continue;
        refinement->tensors[i].bytes = plan->refined.bytes + at;
        at += tensor->bytes;
        refinement->total += tensor->source->weights;
        GK_TRY(gk_compensations_expect(&refinement->compensations, plan->work[i].correlated, tensor->source,
                                       tensor->type, &refinement->tensors[i].ticket, err));
    }
    return 0;
}

/* No run of weights moves by more than a share of its own size, which is what verifying allows for. */
static void correct(const float *weights, const float *correction, float share, size_t count, float *out)
{
    for (size_t first = 0; first < count; first += GK_STEP) {
        float size = 0, move = 0;

        for (size_t i = first; i < first + GK_STEP; i++) {
            size += weights[i] * weights[i];
            move += correction[i] * correction[i];
        }

        bool is_usable = move > 0 && isfinite(move) && isfinite(size);
        float taken = is_usable ? fminf(share, (float)GK_MOST_CORRECTION * sqrtf(size / move)) : 0;
        for (size_t i = first; i < first + GK_STEP; i++)
            out[i] = is_usable ? weights[i] + taken * correction[i] : weights[i];
    }
}

/* The slot's input has the source's rows, and WEIGHTS the same as floats, times the chunk's factor. */
static int round_rows(struct refinement *refinement, struct gk_chunk chunk, const float *weights,
                      const float *correction, struct gk_worker *worker, struct gk_error *err)
{
    const struct gk_plan *plan = refinement->plan;
    const struct gk_tensor_work *work = &plan->work[refinement->index];
    const struct refined_tensor *refined = &refinement->tensors[refinement->index];
    const struct gk_type *type = plan->tensors[refinement->index].type;
    struct gk_encoding encoding = gk_encoding_of(gk_id_of(type), plan->request.recipe->effort);
    size_t row_bytes = gk_row_bytes(type, chunk.task.cols);
    struct gk_outcome outcome;

    if (refinement->asked.share > 0) {
        correct(weights, correction, refinement->asked.share * chunk.task.factor,
                (size_t)chunk.task.rows * chunk.task.cols, (float *)worker->slot->input);
        chunk.task.from = gk_type_by_id(GK_TYPE_F32);
        chunk.task.factor = 1;
    }
    chunk.task.to = type;
    chunk.task.encoding = &encoding;
    if (work->gains)
        GK_TRY(gk_chunk_guess_importance(&chunk, work->gains, worker, err));
    if (work->importance)
        GK_TRY(gk_chunk_read_importance(&chunk, plan->request.imatrix, work->importance, worker, err));
    GK_TRY(
        gk_convert_compensated(&refinement->compensations, refined->ticket, &chunk, worker, &outcome, err));
    memcpy(refined->bytes + chunk.window.row * row_bytes, worker->slot->output, chunk.task.rows * row_bytes);
    return 0;
}

static int find_errors(struct refinement *refinement, struct gk_window window, float *weights,
                       struct gk_worker *worker, struct gk_error *err)
{
    const struct gk_model *model = refinement->plan->request.model;
    const struct gk_planned_tensor *tensor = &refinement->plan->tensors[refinement->index];
    const struct refined_tensor *refined = &refinement->tensors[refinement->index];
    const struct gk_tensor *factors = refinement->plan->work[refinement->index].factors;
    float *exchange = refinement->refiner.exchange + window.row * window.cols;

    window.row += refinement->asked.first_row;

    struct gk_chunk chunk = gk_chunk_of(model, tensor->source, window);
    if (factors)
        GK_TRY(gk_chunk_read_factor(&chunk, factors, &worker->reader, err));
    GK_TRY(gk_read_rows(model, tensor->source, window, &worker->reader, worker->slot->input, err));
    GK_TRY(gk_chunk_decode(&chunk, worker->slot->input, weights, err));
    if (window.row >= refined->rows_done)
        GK_TRY(round_rows(refinement, chunk, weights, exchange, worker, err));

    float scale = 1 / chunk.task.factor;
    chunk.task.from = tensor->type;
    chunk.task.factor = 1;
    GK_TRY(gk_chunk_decode(&chunk, refined->bytes + window.row * gk_row_bytes(tensor->type, window.cols),
                           exchange, err));
    for (size_t i = 0; i < (size_t)window.rows * window.cols; i++)
        exchange[i] = (exchange[i] - weights[i]) * scale;
    return 0;
}

static int process(void *context, size_t item, struct gk_window window, struct gk_worker *worker,
                   struct gk_error *err)
{
    float *weights = malloc(sizeof *weights * window.rows * window.cols);
    int status = weights ? find_errors(context, window, weights, worker, err) : gk_fail_memory(err);

    (void)item;
    free(weights);
    return status;
}

static struct gk_item describe(void *context, size_t item)
{
    (void)item;
    return (struct gk_item){ .tensor = &((struct refinement *)context)->rows,
                             .also = gk_type_by_id(GK_TYPE_F32),
                             .rows_at_once = GK_STEP };
}

static bool report_whole(void *context, uint64_t done, uint64_t total)
{
    const struct refinement *refinement = context;

    (void)done, (void)total;
    return !gk_device_report(refinement->device, refinement->done, refinement->total,
                             &(struct gk_error){ 0 });
}

static int answer_errors(struct refinement *refinement, struct gk_error *err)
{
    const struct gk_tensor *source = refinement->plan->tensors[refinement->index].source;
    struct refined_tensor *refined = &refinement->tensors[refinement->index];
    uint64_t first = refinement->asked.first_row, rows = refinement->asked.rows, cols = source->shape[0];
    bool is_new = refined->rows_done < source->rows;

    if (!rows || rows > GK_EXCHANGED_WEIGHTS / cols || first >= source->rows ||
        first % gk_slice_rows(source) + rows > gk_slice_rows(source) ||
        (is_new && first != refined->rows_done))
        return gk_fail(err, GK_EUNSUPPORTED,
                       "%s: tensor %s: llama.cpp uses it in a way that cannot be refined",
                       gk_tensor_path(refinement->plan->request.model, source), source->name.bytes);
    refinement->rows = (struct gk_tensor){
        .type = source->type, .shape = { cols, rows }, .rows = rows, .weights = rows * cols
    };

    /* It has the same slots, and reports these rows as part of the whole. */
    struct gk_device device = *refinement->device;
    gk_device_on_progress(&device, report_whole, refinement);
    GK_TRY(gk_pipeline_run(
        &device,
        &(struct gk_job){ .items = 1, .context = refinement, .describe = describe, .process = process },
        err));
    if (is_new) {
        refined->rows_done += rows;
        refinement->done += rows * cols;
    }
    if (refined->rows_done == source->rows)
        refinement->plan->work[refinement->index].refined = refined->bytes;
    return 0;
}

/* Finds the tensor that is asked about. Weights that lie on a grid would leave it by a correction. */
static enum gk_rounding_state find_asked(struct refinement *refinement)
{
    const struct gk_plan *plan = refinement->plan;

    for (size_t i = 0; i < plan->tensor_count; i++) {
        if (!refinement->tensors[i].bytes || !gk_text_is(plan->tensors[i].name, refinement->asked.tensor))
            continue;
        refinement->index = i;
        return plan->work[i].refined || gk_type_has(plan->tensors[i].type, GK_FOR_GRIDS)
                   ? GK_TAKES_NONE
                   : GK_TAKES_CORRECTION;
    }
    return GK_STAYS_EXACT;
}

static int serve(struct refinement *refinement, struct gk_error *err)
{
    for (;;) {
        GK_TRY(gk_refiner_listen(&refinement->refiner, refinement->device, refinement->done,
                                 refinement->total, &refinement->asked, err));
        if (refinement->asked.topic == GK_HAS_ENDED)
            return gk_device_report(refinement->device, refinement->total, refinement->total, err);

        enum gk_rounding_state state = find_asked(refinement);
        if (refinement->asked.topic == GK_ASKS_ERRORS && state != GK_STAYS_EXACT)
            GK_TRY(answer_errors(refinement, err));
        gk_refiner_answer(&refinement->refiner, state);
    }
}

/* RUNNABLE is opened for the first plan that needs it. */
static int refine_plan(struct gk_plan *plan, struct gk_runnable *runnable, struct gk_device *device,
                       struct gk_error *err)
{
    const struct gk_model *model = plan->request.model;
    struct refinement refinement = { .plan = plan,
                                     .tensors = calloc(plan->tensor_count + 1, sizeof *refinement.tensors),
                                     .compensations = GK_COMPENSATIONS_INITIALIZER,
                                     .device = device };
    int status = refinement.tensors ? make_room(&refinement, err) : gk_fail_memory(err);

    if (!status && refinement.total && !runnable->model)
        status = gk_runnable_open(runnable, model, &(struct gk_open_options){ .temp_dir = model->temp_dir },
                                  device, err);
    if (!status && refinement.total) {
        status =
            gk_refiner_start(&refinement.refiner, runnable, &plan->request.recipe->refining, device, err);
        if (!status)
            status = serve(&refinement, err);
        gk_refiner_stop(&refinement.refiner);
    }
    gk_compensations_free(&refinement.compensations, device);
    free(refinement.tensors);
    return status;
}

int gk_refine(const struct gk_delivery *deliveries, size_t count, struct gk_device *device,
              struct gk_error *err)
{
    struct gk_runnable runnable = { .fd = -1 };
    const struct gk_plan *last = NULL;
    int status = 0;

    for (size_t i = 0; !status && i < count; i++) {
        struct gk_plan *plan = deliveries[i].plan;

        if (!deliveries[i].sink || plan == last || !gk_is_refined(plan->request.recipe))
            continue;
        last = plan;
        device->phase = GK_PHASE_REFINING;
        status = refine_plan(plan, &runnable, device, err);
        device->phase = GK_PHASE_WEIGHTS;
    }
    gk_runnable_close(&runnable);
    return status;
}

void gk_forget_refined(struct gk_plan *plan)
{
    gk_unmap_temporary(&plan->refined);
    for (size_t i = 0; i < plan->tensor_count; i++)
        plan->work[i].refined = NULL;
}
