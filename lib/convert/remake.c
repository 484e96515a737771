#include "convert/remake.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "format/alone.h"
#include "run/compensations.h"

#define SAMPLED_PAIRS 16

struct remaking {
    const struct gk_plan *plan;
    const struct gk_model *earlier;
    const struct gk_remake_pair *pairs;
    struct gk_tensor *first_rows; /* for a sample: each source, cut to one row */
    struct gk_compensations compensations;
    size_t *tickets; /* in step with the pairs */
    _Atomic(const struct gk_tensor *) differing;
};

static struct gk_item describe(void *context, size_t index)
{
    const struct remaking *remaking = context;
    const struct gk_remake_pair *pair = &remaking->pairs[index];

    return (struct gk_item){ .tensor = remaking->first_rows ? &remaking->first_rows[index] : pair->source,
                             .also = pair->earlier->type,
                             .by_slice = true,
                             .banding = GK_MAX(gk_banding_to_read(pair->source),
                                               gk_banding_to_read(pair->earlier)) };
}

/* *ROWS is in one of the slot's buffers. */
static int make_rows(struct remaking *remaking, const struct gk_remake_pair *pair, struct gk_window window,
                     struct gk_worker *worker, const uint8_t **rows, struct gk_error *err)
{
    const struct gk_plan *plan = remaking->plan;
    struct gk_chunk chunk = gk_chunk_of(plan->request.model, pair->source, window);
    const struct gk_type *type = pair->earlier->type;
    struct gk_encoding encoding;
    struct gk_outcome outcome;

    GK_TRY(gk_read_rows_to_slot(plan->request.model, pair->source, window, worker, err));
    *rows = worker->slot->input;
    if (type == pair->source->type)
        return 0;
    if (gk_is_only_copied(type) || gk_is_only_copied(pair->source->type))
        return GK_EVALUE;
    chunk.task.to = type;
    if (gk_is_quantized(type)) {
        encoding = gk_encoding_of(gk_id_of(type), plan->request.recipe->effort);
        chunk.task.encoding = &encoding;
    }
    if (pair->gains)
        GK_TRY(gk_chunk_guess_importance(&chunk, pair->gains, worker, err));
    if (pair->importance)
        GK_TRY(gk_chunk_read_importance(&chunk, plan->request.imatrix, pair->importance, worker, err));
    if (pair->factors)
        GK_TRY(gk_chunk_read_factor(&chunk, pair->factors, &worker->reader, err));
    *rows = worker->slot->output;
    return gk_convert_compensated(&remaking->compensations, remaking->tickets[pair - remaking->pairs], &chunk,
                                  worker, &outcome, err);
}

/* Fails with GK_EVALUE if the rows differ, or cannot be made at all. */
static int compare_rows(struct remaking *remaking, const struct gk_remake_pair *pair, struct gk_window window,
                        struct gk_worker *worker, struct gk_error *err)
{
    size_t size = window.rows * gk_row_bytes(pair->earlier->type, window.cols);
    const uint8_t *made;

    GK_TRY(make_rows(remaking, pair, window, worker, &made, err));

    uint8_t *found = malloc(size);
    if (!found)
        return gk_fail_memory(err);

    int status =
        gk_read_rows(remaking->earlier, pair->earlier, window, &worker->reference_reader, found, err);
    if (!status && memcmp(made, found, size) != 0)
        status = GK_EVALUE;
    free(found);
    return status;
}

static int process(void *context, size_t index, struct gk_window window, struct gk_worker *worker,
                   struct gk_error *err)
{
    struct remaking *remaking = context;
    int status = compare_rows(remaking, &remaking->pairs[index], window, worker, err);

    if (status != GK_EVALUE)
        return status;

    const struct gk_tensor *none = NULL;
    atomic_compare_exchange_strong(&remaking->differing, &none, remaking->pairs[index].earlier);
    return gk_fail(err, GK_EVALUE, "differs");
}

static int compare_all(struct remaking *remaking, size_t count, struct gk_device *device,
                       struct gk_error *err)
{
    struct gk_job job = { .items = count, .context = remaking, .describe = describe, .process = process };

    remaking->tickets = calloc(count + 1, sizeof *remaking->tickets);

    int status = remaking->tickets ? 0 : gk_fail_memory(err);
    for (size_t i = 0; !status && i < count; i++)
        status = gk_compensations_expect(&remaking->compensations, remaking->pairs[i].correlated,
                                         describe(remaking, i).tensor, remaking->pairs[i].earlier->type,
                                         &remaking->tickets[i], err);
    device->phase = GK_PHASE_COMPARING;
    if (!status)
        status = gk_pipeline_run(device, &job, err);
    device->phase = GK_PHASE_WEIGHTS;
    gk_compensations_free(&remaking->compensations, device);
    free(remaking->tickets);
    return status;
}

static int compare_sample(struct remaking *remaking, size_t count, struct gk_error *err)
{
    struct gk_tensor first_rows[SAMPLED_PAIRS];
    struct gk_device *cpu;

    count = GK_MIN(count, SAMPLED_PAIRS);
    for (size_t i = 0; i < count; i++) {
        first_rows[i] = *remaking->pairs[i].source;
        first_rows[i].rows = first_rows[i].shape[1] = GK_MIN(first_rows[i].rows, 1);
        first_rows[i].shape[2] = 1;
        first_rows[i].weights = first_rows[i].rows * first_rows[i].shape[0];
    }
    GK_TRY(gk_device_open("cpu", 1, &cpu, err));
    remaking->first_rows = first_rows;

    int status = compare_all(remaking, count, cpu, err);
    remaking->first_rows = NULL;
    gk_device_close(cpu);
    return status;
}

int gk_remake(const struct gk_plan *plan, const struct gk_model *earlier, const struct gk_remake_pair *pairs,
              size_t count, struct gk_device *device, const struct gk_tensor **differing,
              struct gk_error *err)
{
    struct remaking remaking = {
        .plan = plan, .earlier = earlier, .pairs = pairs, .compensations = GK_COMPENSATIONS_INITIALIZER
    };
    int status = device ? compare_all(&remaking, count, device, err) : compare_sample(&remaking, count, err);

    *differing = remaking.differing;
    return status == GK_EVALUE ? 0 : status;
}

static int has_planned_header(const struct gk_member *member, const struct gk_input *input, bool *out,
                              struct gk_error *err)
{
    struct gk_reader reader = { 0 };

    *out = false;
    if (input->bytes != member->bytes)
        return 0;

    uint8_t *header = malloc(member->header.size);
    int status = header ? gk_read(&reader, input, 0, header, member->header.size, err) : gk_fail_memory(err);
    *out = !status && memcmp(header, member->header.bytes, member->header.size) == 0;
    gk_reader_close(&reader);
    free(header);
    return status;
}

static int compare_file(const struct gk_plan *plan, size_t index, const struct gk_model *earlier,
                        struct gk_device *device, bool *out, struct gk_error *err)
{
    const struct gk_planned_file *file = &plan->layout.files[index];
    const struct gk_tensor *differing = NULL;

    GK_TRY(has_planned_header(&plan->layout.members[index], &earlier->shards[0].input, out, err));
    if (!*out)
        return 0;

    struct gk_remake_pair *pairs = calloc(file->tensor_count + 1, sizeof *pairs);
    if (!pairs)
        return gk_fail_memory(err);
    for (size_t i = 0, at = file->first_tensor; i < file->tensor_count; i++, at++)
        pairs[i] = (struct gk_remake_pair){ plan->tensors[at].source, &earlier->shards[0].header.tensors[i],
                                            plan->work[at].factors,   plan->work[at].importance,
                                            plan->work[at].gains,     plan->work[at].correlated };

    int status = gk_remake(plan, earlier, pairs, file->tensor_count, device, &differing, err);
    *out = !status && !differing;
    free(pairs);
    return status;
}

int gk_file_is_as_planned(const struct gk_plan *plan, size_t index, struct gk_device *device, bool *out,
                          struct gk_error *err)
{
    struct gk_model *earlier;
    int status = gk_model_open_alone(plan->layout.files[index].path, GK_WITH_WEIGHTS, &earlier, err);

    *out = false;
    if (status)
        return gk_blames_content(status) ? 0 : status;
    status = compare_file(plan, index, earlier, device, out, err);
    gk_model_close(earlier);
    return status;
}
