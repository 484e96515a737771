#include "convert/produce.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "codec/limits.h"
#include "convert/fingerprint.h"
#include "convert/holding.h"
#include "convert/naming.h"
#include "convert/sums.h"
#include "run/compensations.h"
#include "run/feeding.h"
#include "run/schedule.h"

struct production {
    struct gk_delivery *deliveries;
    size_t count;
    const struct gk_stamps *stamps;
    unsigned flags;
    struct gk_output_tensors outputs;
    struct gk_sums sums;
    struct gk_holding holding;
    struct gk_compensations compensations;

    /* Guards FAILED, the deliveries' counts and their sinks' lives. */
    pthread_mutex_t lock;
    bool failed;
};

static struct gk_item item_of(struct gk_tensor_group group)
{
    const struct gk_tensor *source = group.first->tensor->source;
    struct gk_item item = { .tensor = source,
                            .also = source->type,
                            .banding = group.first->tensor->layout == GK_LAYOUT_MMQ
                                           ? GK_WHOLE_BANDS
                                           : gk_banding_to_read(source) };

    for (const struct gk_output_tensor *output = group.first; output < group.end; output++) {
        if (gk_row_bytes(output->tensor->type, source->shape[0]) > gk_row_bytes(item.also, source->shape[0]))
            item.also = output->tensor->type;
        if (output->work->correlated.rank)
            item.rows_at_once = GK_STEP;
        item.by_slice |= output->work->factors || output->work->importance ||
                         (output->tensor->type != source->type && gk_has_experts(source));
        item.gains = item.gains ? item.gains : output->work->gains;
        item.factors = item.factors ? item.factors : output->work->factors;
    }
    return item;
}

static struct gk_item describe(void *context, size_t index)
{
    return item_of(((struct production *)context)->outputs.groups[index]);
}

static uint64_t count_unweighted_blocks(const struct gk_task *task, const float *importance)
{
    uint64_t in_a_row = 0;

    for (uint32_t first = 0; task->has_importance && first < task->cols; first += task->to->block_weights) {
        uint32_t zeros = 0;

        while (zeros < task->to->block_weights && importance[first + zeros] == 0)
            zeros++;
        in_a_row += zeros == task->to->block_weights;
    }
    return in_a_row * task->rows;
}

static void record_encoding(struct production *production, struct gk_tensor_group same,
                            struct gk_window window, struct gk_distance distance, uint64_t unweighted)
{
    uint64_t start = window.row * same.first->tensor->source->shape[0] + window.col;

    gk_sums_add(&production->sums,
                (struct gk_chunk_sums){ same.first, same.end, start, (uint64_t)window.rows * window.cols,
                                        distance, unweighted });
}

/* Floats have a factor only on their way into NVFP4, where the output's scale undoes it. */
static struct gk_distance as_in_source(const struct gk_task *task, struct gk_distance sums)
{
    double square = task->from->kind == GK_KIND_FLOAT ? (double)task->factor * task->factor : 1;

    return (struct gk_distance){ sums.error / square, sums.norm / square, sums.weighted_error / square,
                                 sums.weighted_norm / square };
}

/* For the tensors from FIRST to END, whose stamps need the source's checksum. */
static int read_source(struct gk_output_tensor *first, struct gk_output_tensor *end, struct gk_window window,
                       struct gk_worker *worker, struct gk_error *err)
{
    const struct gk_tensor *source = first->tensor->source;
    bool is_stamped = false;

    GK_TRY(gk_read_rows_to_slot(first->delivery->plan->request.model, source, window, worker, err));
    for (const struct gk_output_tensor *output = first; output < end; output++)
        is_stamped |= *output->delivery->fingerprint != '\0';
    if (!is_stamped)
        return 0;

    uint32_t checksum = gk_window_checksum(source, window, worker->slot->input);
    for (struct gk_output_tensor *output = first; output < end; output++)
        output->result->source_checksum ^= checksum;
    return 0;
}

/* In place of converting the chunk: its part of BYTES goes to the slot's output, and is measured. */
static int take_refined(struct gk_chunk chunk, const uint8_t *bytes, const struct gk_slot *slot,
                        struct gk_outcome *outcome, struct gk_error *err)
{
    size_t count = (size_t)chunk.task.rows * chunk.task.cols,
           row_bytes = gk_row_bytes(chunk.task.to, chunk.task.cols);
    float *weights = malloc(2 * count * sizeof *weights);
    int status = weights ? gk_chunk_decode(&chunk, slot->input, weights, err) : gk_fail_memory(err);

    memcpy(slot->output, bytes + chunk.window.row * row_bytes, chunk.task.rows * row_bytes);
    chunk.task.from = chunk.task.to;
    chunk.task.factor = 1;
    if (!status)
        status = gk_chunk_decode(&chunk, slot->output, weights + count, err);
    if (!status)
        outcome->distance =
            gk_cpu_distance(weights, weights + count, chunk.task.has_importance ? slot->importance : NULL,
                            chunk.task.rows, chunk.task.cols);
    free(weights);
    return status;
}

/* For tensors with the SAME bytes. The source's rows are in the slot's input, and stay there. *ROWS is in one
 * of the slot's buffers. */
static int make_rows(struct production *production, struct gk_tensor_group same, struct gk_window window,
                     struct gk_worker *worker, const uint8_t **rows, struct gk_error *err)
{
    const struct gk_plan *plan = same.first->delivery->plan;
    const struct gk_planned_tensor *tensor = same.first->tensor;
    const struct gk_tensor_work *work = same.first->work;
    struct gk_chunk chunk = gk_chunk_of(plan->request.model, tensor->source, window);
    bool copied = tensor->type == tensor->source->type;
    struct gk_encoding encoding;
    struct gk_outcome outcome;

    if (!copied)
        chunk.task.to = tensor->type;
    if (gk_is_encoded(tensor)) {
        encoding = gk_encoding_of(gk_id_of(tensor->type), plan->request.recipe->effort);
        chunk.task.encoding = &encoding;
    }
    if (work->gains)
        GK_TRY(gk_chunk_guess_importance(&chunk, work->gains, worker, err));
    if (work->importance)
        GK_TRY(gk_chunk_read_importance(&chunk, plan->request.imatrix, work->importance, worker, err));
    if (work->factors)
        GK_TRY(gk_chunk_read_factor(&chunk, work->factors, &worker->reader, err));
    GK_TRY(work->refined ? take_refined(chunk, work->refined, worker->slot, &outcome, err)
                         : gk_convert_compensated(&production->compensations, same.first->ticket, &chunk,
                                                  worker, &outcome, err));
    chunk.task.has_importance = tensor->has_importance; /* nothing is reported of a guess */
    GK_TRY(gk_holding_add(&production->holding, tensor, gk_plan_method(plan), &chunk, worker->slot,
                          outcome.distance, err));
    if (gk_is_encoded(tensor))
        record_encoding(production, same, window, as_in_source(&chunk.task, outcome.distance),
                        count_unweighted_blocks(&chunk.task, worker->slot->importance));
    *rows = copied ? worker->slot->input : worker->slot->output;
    return 0;
}

/* A delivery is its last writer's to complete. */
static int complete(struct production *production, struct gk_delivery *delivery, struct gk_error *err)
{
    GK_TRY(gk_delivery_finish(delivery, err));
    if (!delivery->is_early)
        return 0;
    GK_TRY(gk_name_deliveries(delivery, 1, (struct gk_earlier){ 0 }, production->stamps, production->flags,
                              err));
    pthread_mutex_lock(&production->lock);
    gk_sink_close(delivery->sink);
    delivery->sink = NULL;
    pthread_mutex_unlock(&production->lock);
    return 0;
}

/* A later piece of a row comes with the row's header, which the first piece has written. */
static int write_window(struct production *production, struct gk_tensor_group same, struct gk_window window,
                        const uint8_t *bytes, struct gk_error *err)
{
    const struct gk_planned_tensor *tensor = same.first->tensor;
    struct gk_extent extent = gk_extent_of(tensor->type, tensor->source->shape[0], window);

    for (struct gk_output_tensor *output = same.first; output < same.end; output++) {
        uint64_t offset = output->offset + extent.rest_at;

        GK_TRY(gk_sink_write(output->delivery->sink,
                             (struct gk_piece){ extent.rest_at ? offset : output->after, offset,
                                                bytes + extent.header_bytes, extent.rest_bytes },
                             err));

        /* After a failure, sinks drop what they are given. */
        pthread_mutex_lock(&production->lock);
        bool was_last = !production->failed && !(output->delivery->bytes_left -= extent.rest_bytes);
        pthread_mutex_unlock(&production->lock);
        if (was_last)
            GK_TRY(complete(production, output->delivery, err));
    }
    return 0;
}

/* On the host, where the slot has no buffer to spare. A band too large for the slot comes in parts. */
static int tile_on_host(struct production *production, struct gk_tensor_group same, struct gk_window window,
                        uint32_t at_once, struct gk_worker *worker, struct gk_error *err)
{
    struct gk_repacking repacking = gk_repacking_of(same.first->tensor->type, window, GK_LAYOUT_MMQ);
    size_t row_bytes = gk_row_bytes(repacking.type, window.cols), bytes = window.rows * row_bytes;
    uint8_t *band = malloc(2 * bytes);
    int status = band ? 0 : gk_fail_memory(err);

    for (uint32_t done = 0; !status && done < window.rows; done += at_once) {
        struct gk_window part = { window.row + done, window.col, GK_MIN(at_once, window.rows - done),
                                  window.cols };
        const uint8_t *rows;

        if (window.rows > at_once)
            status = read_source(same.first, same.end, part, worker, err);
        if (!status)
            status = make_rows(production, same, part, worker, &rows, err);
        if (!status)
            memcpy(band + done * row_bytes, rows, part.rows * row_bytes);
    }
    if (!status) {
        gk_repack(&repacking, band, band + bytes);
        status = write_window(production, same, window, band + bytes, err);
    }
    free(band);
    return status;
}

/* This may lose the slot's input, if the tensors are tiled. */
static int make_in_slot(struct production *production, struct gk_tensor_group same, struct gk_window window,
                        struct gk_worker *worker, struct gk_error *err)
{
    const uint8_t *rows;

    GK_TRY(make_rows(production, same, window, worker, &rows, err));
    if (same.first->tensor->layout == GK_LAYOUT_GGUF)
        return write_window(production, same, window, rows, err);

    struct gk_repacking repacking = gk_repacking_of(same.first->tensor->type, window, GK_LAYOUT_MMQ);
    uint8_t *tiles = rows == worker->slot->input ? worker->slot->output : worker->slot->input;
    GK_TRY(worker->backend->repack(worker->slot, &repacking, rows, tiles, err));
    return write_window(production, same, window, tiles, err);
}

static int read_chunk(void *context, size_t item, struct gk_window window, struct gk_worker *worker,
                      struct gk_error *err)
{
    struct gk_tensor_group group = ((struct production *)context)->outputs.groups[item];

    if (window.rows > gk_rows_that_fit(worker->backend, item_of(group)))
        return 0;
    return read_source(group.first, group.end, window, worker, err);
}

static int process(void *context, size_t item, struct gk_window window, struct gk_worker *worker,
                   struct gk_error *err)
{
    struct production *production = context;
    struct gk_tensor_group group = production->outputs.groups[item];
    uint32_t at_once = gk_rows_that_fit(worker->backend, item_of(group));
    struct gk_tensor_group same = { group.first, group.first };

    while (same.end < group.end) {
        same = (struct gk_tensor_group){ same.end, gk_same_bytes_end(group, same.end) };
        if (same.first->tensor->layout == GK_LAYOUT_MMQ && (window.rows > at_once || same.end < group.end))
            GK_TRY(tile_on_host(production, same, window, at_once, worker, err));
        else
            GK_TRY(make_in_slot(production, same, window, worker, err));
    }
    return 0;
}

/* Others may be waiting for a failed chunk's pieces. A delivery that has them all is left to complete. */
static void abandon(void *context)
{
    struct production *production = context;

    gk_sums_abandon(&production->sums);
    pthread_mutex_lock(&production->lock);
    production->failed = true;
    for (struct gk_delivery *delivery = production->deliveries;
         delivery < production->deliveries + production->count; delivery++)
        if (delivery->sink && delivery->bytes_left)
            gk_sink_abandon(delivery->sink);
    pthread_mutex_unlock(&production->lock);
}

static int expect_compensations(struct production *production, struct gk_error *err)
{
    for (size_t i = 0; i < production->outputs.group_count; i++) {
        struct gk_tensor_group group = production->outputs.groups[i];

        for (struct gk_output_tensor *first = group.first; first < group.end;
             first = gk_same_bytes_end(group, first))
            if (!first->work->refined)
                GK_TRY(gk_compensations_expect(&production->compensations, first->work->correlated,
                                               first->tensor->source, first->tensor->type, &first->ticket,
                                               err));
    }
    return 0;
}

static int by_reach(const void *first, const void *second)
{
    const struct gk_tensor_group *a = first, *b = second;
    uint64_t a_reach = gk_item_reach(item_of(*a)), b_reach = gk_item_reach(item_of(*b));

    return a_reach != b_reach ? GK_COMPARE(a_reach, b_reach) : GK_COMPARE(a->first, b->first);
}

static int complete_those_without_weights(struct production *production, struct gk_error *err)
{
    for (struct gk_delivery *delivery = production->deliveries;
         delivery < production->deliveries + production->count; delivery++)
        if (delivery->sink && !delivery->has_weights)
            GK_TRY(complete(production, delivery, err));
    return 0;
}

static int run(struct production *production, bool any_order, struct gk_device *device, struct gk_error *err)
{
    const struct gk_model *model = production->deliveries->plan->request.model;
    struct gk_output_tensors *outputs = &production->outputs;
    struct gk_job job = { .items = outputs->group_count,
                          .context = production,
                          .describe = describe,
                          .read = read_chunk,
                          .process = process,
                          .abandon = abandon };

    GK_TRY(gk_sums_init(&production->sums, outputs, err));
    if (any_order && gk_is_arriving(model))
        qsort(outputs->groups, outputs->group_count, sizeof *outputs->groups, by_reach);
    GK_TRY(expect_compensations(production, err));
    if (gk_is_arriving(model)) {
        GK_TRY(gk_feed_pipeline(model, GK_AS_SOURCE, device, &job, err));
        return complete_those_without_weights(production, err);
    }
    GK_TRY(complete_those_without_weights(production, err));
    return gk_pipeline_run(device, &job, err);
}

int gk_produce(struct gk_delivery *deliveries, size_t count, const struct gk_stamps *stamps,
               struct gk_device *device, unsigned flags, bool any_order, struct gk_error *err)
{
    struct production production = { .deliveries = deliveries,
                                     .count = count,
                                     .stamps = stamps,
                                     .flags = flags,
                                     .holding = { .lock = PTHREAD_MUTEX_INITIALIZER },
                                     .compensations = GK_COMPENSATIONS_INITIALIZER,
                                     .lock = PTHREAD_MUTEX_INITIALIZER };
    int status = gk_output_tensors_list(deliveries, count, &production.outputs, err);

    if (!status)
        status = run(&production, any_order, device, err);
    gk_compensations_free(&production.compensations, device);
    gk_sums_free(&production.sums);
    gk_output_tensors_free(&production.outputs);
    gk_holding_free(&production.holding);
    pthread_mutex_destroy(&production.lock);
    return status;
}
