/* The job of reading every weight of a model and its reference. */
#include "base/error.h"
#include "base/util.h"
#include "run/chunk.h"
#include "verify/tally.h"

struct reading {
    const struct gk_verification *verification;

    /* These belong to the chunk whose turn it is. */
    struct gk_tally tally;
    struct gk_trial trial;
};

/* A chunk of both sides, and what came of it: findings, a fault, or for plain copies nothing. */
struct visit {
    struct gk_chunk own, reference; /* the second has no tensor without a reference */
    struct gk_comparison comparison;
    struct gk_findings *findings;
    uint64_t faulty_row;
    struct gk_error fault;
};

static struct gk_item describe(void *context, size_t item)
{
    const struct gk_verification *verification = ((struct reading *)context)->verification;
    const struct gk_pair *pair = &verification->report->pairs[item];

    return (struct gk_item){
        .tensor = pair->result.tensor,
        .also = pair->result.reference ? pair->result.reference->type : NULL,
        .by_slice = pair->factors || pair->reference_factors || pair->importance,
        .most_rows = GK_MIN(GK_COMPARED_ROWS, GK_COMPARED_PRODUCTS / verification->criteria->batch),
        .banding = GK_MAX(gk_banding_to_read(pair->result.tensor), gk_banding_to_read(pair->result.reference))
    };
}

static int read_reference(const struct visit *visit, struct gk_worker *worker, struct gk_error *err)
{
    const struct gk_chunk *chunk = &visit->reference;

    return gk_read_rows(chunk->model, chunk->tensor, chunk->window, &worker->reference_reader,
                        worker->slot->output, err);
}

/* AT counts weights from the chunk's first. */
static void note_difference(struct visit *visit, size_t at)
{
    const struct gk_chunk *chunk = &visit->own;

    visit->faulty_row = chunk->window.row + at / chunk->window.cols;
    gk_set_error(&visit->fault, GK_EVALUE, 0,
                 "%s: tensor %s: row %" PRIu64 ", column %" PRIu64 ": differs from the reference",
                 gk_tensor_path(chunk->model, chunk->tensor), chunk->tensor->name.bytes, visit->faulty_row,
                 chunk->window.col + at % chunk->window.cols);
}

/* Back ends work in f32, which cannot hold these. They are only copied, so the host compares bytes. */
static bool is_wide(const struct visit *visit)
{
    const struct gk_type *type = visit->own.task.from;

    return gk_is_only_copied(type) ||
           (type->id == GK_TYPE_F64 && (!visit->reference.tensor || visit->reference.task.from == type));
}

static int compare_wide(struct visit *visit, struct gk_worker *worker, struct gk_error *err)
{
    const struct gk_task *task = &visit->own.task;
    const struct gk_slot *slot = worker->slot;
    size_t size = task->rows * gk_row_bytes(task->from, task->cols), at = 0;

    if (task->from->id == GK_TYPE_F64 &&
        gk_chunk_find_refused(&visit->own, slot->input, &visit->faulty_row, &visit->fault))
        return 0;
    if (!visit->reference.tensor)
        return 0;
    GK_TRY(read_reference(visit, worker, err));
    if (memcmp(slot->input, slot->output, size) == 0)
        return 0;
    while (slot->input[at] == slot->output[at])
        at++;
    note_difference(visit, at * task->cols / gk_row_bytes(task->from, task->cols));
    return 0;
}

/* An f64 that is not an f32 equals no weight of another type, even if it rounds to one. */
static void demand_narrow(struct visit *visit, const struct gk_task *task, const uint8_t *rows)
{
    const double *weights = (const double *)rows;

    for (size_t at = 0; task->from->id == GK_TYPE_F64 && at < (size_t)task->rows * task->cols; at++) {
        if (weights[at] != (float)weights[at]) {
            note_difference(visit, at);
            return;
        }
    }
}

static unsigned kernels_for(const struct gk_criteria *criteria, const struct gk_tensor *tensor)
{
    struct gk_product automatic = { .batch = criteria->batch, .kernel = GK_KERNEL_AUTO };
    bool tiled = tensor->layout == GK_LAYOUT_MMQ;

    if (tensor->type->kind == GK_KIND_FLOAT)
        return 0;
    if (criteria->all_kernels)
        return gk_kernels_for(tensor->layout);
    if (criteria->kernel != GK_KERNEL_AUTO)
        return 1u << criteria->kernel;
    return 1u << (tiled ? GK_KERNEL_TILE : gk_chosen_kernel(&automatic));
}

/* A damaged reference is trouble, since nothing can be said of the file. */
static int explain_refusal(struct visit *visit, const struct gk_slot *slot, struct gk_error *err)
{
    visit->own.task = gk_own_task(&visit->comparison);
    visit->reference.task = gk_reference_task(&visit->comparison);
    if (visit->reference.tensor)
        GK_TRY(gk_chunk_find_refused(&visit->reference, slot->output, &(uint64_t){ 0 }, err));
    if (gk_chunk_find_refused(&visit->own, slot->input, &visit->faulty_row, &visit->fault))
        return 0;
    return gk_chunk_blame_device(&visit->own, err);
}

static int read_extras(const struct gk_verification *verification, const struct gk_pair *pair,
                       struct visit *visit, struct gk_worker *worker, struct gk_error *err)
{
    if (pair->importance)
        GK_TRY(gk_chunk_read_importance(&visit->own, verification->imatrix, pair->importance, worker, err));
    if (pair->reference_factors)
        GK_TRY(
            gk_chunk_read_factor(&visit->reference, pair->reference_factors, &worker->reference_reader, err));

    /* One that is not finite makes the weights so, and they are the fault. */
    int status = pair->factors ? gk_chunk_read_factor(&visit->own, pair->factors, &worker->reader, err) : 0;
    return status == GK_EVALUE ? 0 : status;
}

static int compare(const struct gk_verification *verification, const struct gk_pair *pair,
                   struct visit *visit, struct gk_worker *worker, struct gk_error *err)
{
    const struct gk_criteria *criteria = verification->criteria;
    const struct gk_task *own = &visit->own.task, *reference = &visit->reference.task;

    GK_TRY(read_extras(verification, pair, visit, worker, err));
    if (reference->from)
        GK_TRY(read_reference(visit, worker, err));
    visit->comparison =
        (struct gk_comparison){ .type = own->from,
                                .reference_type = reference->from,
                                .rows = own->rows,
                                .cols = own->cols,
                                .factor = own->factor,
                                .reference_factor = reference->factor,
                                .has_importance = own->has_importance,
                                .kernels = kernels_for(criteria, visit->own.tensor),
                                .batch = criteria->batch,
                                .seed = criteria->seed,
                                .is_expert = visit->own.tensor->rows > visit->own.tensor->shape[1] };
    gk_set_block_rules(&visit->comparison, gk_limits_of(own->from, visit->own.tensor));
    GK_TRY(worker->backend->compare(worker->slot, &visit->comparison, &visit->findings, err));
    if (!visit->findings)
        return explain_refusal(visit, worker->slot, err);
    if (criteria->exact && reference->from) {
        demand_narrow(visit, own, worker->slot->input);
        demand_narrow(visit, reference, worker->slot->output);
    }
    return 0;
}

static int record(struct reading *reading, struct gk_pair *pair, const struct visit *visit,
                  const struct gk_slot *slot, struct gk_error *err)
{
    const struct gk_tensor *tensor = pair->result.tensor;
    struct gk_window window = visit->own.window;
    struct gk_tally *tally = &reading->tally;

    if (!window.row && !window.col)
        GK_TRY(gk_tally_begin(tally, reading->verification, pair, err));

    /* It is another tensor's if an earlier chunk has failed the job. */
    if (tally->pair != pair || tally->abandoned)
        return 0;
    if (visit->fault.status) {
        gk_report_add_of(reading->verification->report, GK_FAULT_VALUES, pair, visit->faulty_row, "%s",
                         visit->fault.message);
        tally->abandoned = true;
        pair->result.multiplied = false;
    } else if (visit->findings) {
        GK_TRY(gk_tally_add(tally, &reading->trial, window, &visit->comparison, visit->findings, slot->output,
                            err));
        if (window.row + window.rows == tensor->rows && window.col + window.cols == tensor->shape[0])
            gk_tally_end(tally);
    }
    return 0;
}

static int process(void *context, size_t item, struct gk_window window, struct gk_worker *worker,
                   struct gk_error *err)
{
    struct reading *reading = context;
    const struct gk_verification *verification = reading->verification;
    struct gk_pair *pair = &verification->report->pairs[item];
    struct visit visit = { .own = gk_chunk_of(verification->model, pair->result.tensor, window) };

    if (pair->result.reference)
        visit.reference = gk_chunk_of(verification->reference, pair->result.reference, window);

    /* A gap in the file's data is a fault of the file. */
    int status =
        gk_read_rows(visit.own.model, visit.own.tensor, window, &worker->reader, worker->slot->input, err);
    if (status == GK_EVALUE) {
        visit.fault = *err;
        visit.faulty_row = window.row;
    } else {
        GK_TRY(status);
        GK_TRY(is_wide(&visit) ? compare_wide(&visit, worker, err)
                               : compare(verification, pair, &visit, worker, err));
    }
    gk_await_turn(worker);
    return record(reading, pair, &visit, worker->slot, err);
}

int gk_verify_values(const struct gk_verification *verification, struct gk_device *device,
                     struct gk_error *err)
{
    struct reading reading = { .verification = verification };
    struct gk_job job = { .items = verification->report->pair_count,
                          .context = &reading,
                          .describe = describe,
                          .process = process,
                          .ordered = true,
                          .most_workers = device->backend->comparing_slots };
    int status = gk_pipeline_run(device, &job, err);

    gk_tally_free(&reading.tally);
    gk_trial_close(&reading.trial);
    return status;
}
