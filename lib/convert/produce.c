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

struct production {
    struct gk_delivery *deliveries;
    size_t count;
    const struct gk_stamps *stamps;
    unsigned flags;
    struct gk_targets targets;
    struct gk_sums sums;
    struct gk_holding holding;

    /* Guards FAILED, the deliveries' counts and their sinks' lives. */
    pthread_mutex_t lock;
    bool failed;
};

/* Targets with the same bytes. */
struct twins {
    struct gk_target *first, *end;
};

static struct gk_item describe(void *context, size_t index)
{
    struct gk_fan fan = ((struct production *)context)->targets.fans[index];
    const struct gk_tensor *source = fan.first->tensor->source;
    struct gk_item item = { .tensor = source,
                            .also = source->type,
                            .banding = fan.first->tensor->layout == GK_LAYOUT_MMQ
                                           ? GK_WHOLE_BANDS
                                           : gk_banding_to_read(source) };

    for (const struct gk_target *target = fan.first; target < fan.end; target++) {
        if (gk_row_bytes(target->tensor->type, source->shape[0]) > gk_row_bytes(item.also, source->shape[0]))
            item.also = target->tensor->type;
        item.by_slice |= target->work->factors || target->work->importance ||
                         (target->tensor->type != source->type && gk_has_experts(source));
    }
    return item;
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

static void record_encoding(struct production *production, struct twins twins, struct gk_window window,
                            struct gk_distance distance, uint64_t unweighted)
{
    uint64_t start = window.row * twins.first->tensor->source->shape[0] + window.col;

    gk_sums_add(&production->sums,
                (struct gk_chunk_sums){ twins.first, twins.end, start, (uint64_t)window.rows * window.cols,
                                        distance, unweighted });
}

/* For the targets from FIRST to END, whose stamps need the source's checksum. */
static int read_source(struct gk_target *first, struct gk_target *end, struct gk_window window,
                       struct gk_worker *worker, struct gk_error *err)
{
    const struct gk_tensor *source = first->tensor->source;
    bool is_stamped = false;

    GK_TRY(gk_read_rows_to_slot(first->delivery->plan->request.model, source, window, worker, err));
    for (const struct gk_target *target = first; target < end; target++)
        is_stamped |= *target->delivery->fingerprint != '\0';
    if (!is_stamped)
        return 0;

    uint32_t checksum = gk_window_checksum(source, window, worker->slot->input);
    for (struct gk_target *target = first; target < end; target++)
        target->work->source_checksum ^= checksum;
    return 0;
}

/* The source's rows are in the slot's input, and stay there. *ROWS is in one of the slot's buffers. */
static int make_rows(struct production *production, struct twins twins, struct gk_window window,
                     struct gk_worker *worker, const uint8_t **rows, struct gk_error *err)
{
    const struct gk_plan *plan = twins.first->delivery->plan;
    const struct gk_planned_tensor *tensor = twins.first->tensor;
    const struct gk_tensor_work *work = twins.first->work;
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
    if (work->importance)
        GK_TRY(gk_chunk_read_importance(&chunk, plan->request.imatrix, work->importance, worker, err));
    if (work->factors)
        GK_TRY(gk_chunk_read_factor(&chunk, work->factors, &worker->reader, err));
    GK_TRY(gk_chunk_convert(&chunk, worker, &outcome, err));
    GK_TRY(gk_holding_add(&production->holding, tensor, &chunk, worker->slot, outcome.distance, err));
    if (gk_is_encoded(tensor))
        record_encoding(production, twins, window, outcome.distance,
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
static int write_window(struct production *production, struct twins twins, struct gk_window window,
                        const uint8_t *bytes, struct gk_error *err)
{
    const struct gk_planned_tensor *tensor = twins.first->tensor;
    struct gk_extent extent = gk_extent_of(tensor->type, tensor->source->shape[0], window);

    for (struct gk_target *target = twins.first; target < twins.end; target++) {
        uint64_t offset = target->offset + extent.rest_at;

        GK_TRY(gk_sink_write(target->delivery->sink,
                             (struct gk_piece){ extent.rest_at ? offset : target->after, offset,
                                                bytes + extent.header_bytes, extent.rest_bytes },
                             err));

        /* After a failure, sinks drop what they are given. */
        pthread_mutex_lock(&production->lock);
        bool was_last = !production->failed && !(target->delivery->bytes_left -= extent.rest_bytes);
        pthread_mutex_unlock(&production->lock);
        if (was_last)
            GK_TRY(complete(production, target->delivery, err));
    }
    return 0;
}

/* On the host, where the slot has no buffer to spare. A band too large for the slot comes in parts. */
static int tile_on_host(struct production *production, struct twins twins, struct gk_window window,
                        uint32_t at_once, struct gk_worker *worker, struct gk_error *err)
{
    struct gk_repacking repacking = gk_repacking_of(twins.first->tensor->type, window, GK_LAYOUT_MMQ);
    size_t row_bytes = gk_row_bytes(repacking.type, window.cols), bytes = window.rows * row_bytes;
    uint8_t *band = malloc(2 * bytes);
    int status = band ? 0 : gk_fail_memory(err);

    for (uint32_t done = 0; !status && done < window.rows; done += at_once) {
        struct gk_window part = { window.row + done, window.col, GK_MIN(at_once, window.rows - done),
                                  window.cols };
        const uint8_t *rows;

        if (window.rows > at_once)
            status = read_source(twins.first, twins.end, part, worker, err);
        if (!status)
            status = make_rows(production, twins, part, worker, &rows, err);
        if (!status)
            memcpy(band + done * row_bytes, rows, part.rows * row_bytes);
    }
    if (!status) {
        gk_repack(&repacking, band, band + bytes);
        status = write_window(production, twins, window, band + bytes, err);
    }
    free(band);
    return status;
}

/* This may lose the slot's input, if the twins are tiled. */
static int make_in_slot(struct production *production, struct twins twins, struct gk_window window,
                        struct gk_worker *worker, struct gk_error *err)
{
    const uint8_t *rows;

    GK_TRY(make_rows(production, twins, window, worker, &rows, err));
    if (twins.first->tensor->layout == GK_LAYOUT_GGUF)
        return write_window(production, twins, window, rows, err);

    struct gk_repacking repacking = gk_repacking_of(twins.first->tensor->type, window, GK_LAYOUT_MMQ);
    uint8_t *tiles = rows == worker->slot->input ? worker->slot->output : worker->slot->input;
    GK_TRY(worker->backend->repack(worker->slot, &repacking, rows, tiles, err));
    return write_window(production, twins, window, tiles, err);
}

static int fan_out(struct production *production, size_t item, struct gk_window window,
                   struct gk_worker *worker, struct gk_error *err)
{
    struct gk_fan fan = production->targets.fans[item];
    uint32_t at_once = gk_rows_that_fit(worker->backend, describe(production, item));
    struct twins twins = { fan.first, fan.first };

    if (window.rows <= at_once)
        GK_TRY(read_source(fan.first, fan.end, window, worker, err));
    while (twins.end < fan.end) {
        twins = (struct twins){ twins.end, gk_twins_end(fan, twins.end) };
        if (twins.first->tensor->layout == GK_LAYOUT_MMQ && (window.rows > at_once || twins.end < fan.end))
            GK_TRY(tile_on_host(production, twins, window, at_once, worker, err));
        else
            GK_TRY(make_in_slot(production, twins, window, worker, err));
    }
    return 0;
}

/* Others may be waiting for this chunk's pieces. A delivery that has them all is left to complete. */
static int process(void *context, size_t item, struct gk_window window, struct gk_worker *worker,
                   struct gk_error *err)
{
    struct production *production = context;
    int status = fan_out(production, item, window, worker, err);

    if (!status)
        return 0;
    gk_sums_abandon(&production->sums);
    pthread_mutex_lock(&production->lock);
    production->failed = true;
    for (struct gk_delivery *delivery = production->deliveries;
         delivery < production->deliveries + production->count; delivery++)
        if (delivery->sink && delivery->bytes_left)
            gk_sink_abandon(delivery->sink);
    pthread_mutex_unlock(&production->lock);
    return status;
}

int gk_produce(struct gk_delivery *deliveries, size_t count, const struct gk_stamps *stamps,
               struct gk_device *device, unsigned flags, struct gk_error *err)
{
    struct production production = { .deliveries = deliveries,
                                     .count = count,
                                     .stamps = stamps,
                                     .flags = flags,
                                     .holding = { .lock = PTHREAD_MUTEX_INITIALIZER },
                                     .lock = PTHREAD_MUTEX_INITIALIZER };
    int status = gk_targets_list(deliveries, count, &production.targets, err);

    if (!status)
        status = gk_sums_init(&production.sums, &production.targets, err);
    for (size_t i = 0; !status && i < count; i++)
        if (deliveries[i].sink && !deliveries[i].bytes_left)
            status = complete(&production, &deliveries[i], err);
    if (!status)
        status = gk_pipeline_run(device,
                                 &(struct gk_job){ .items = production.targets.fan_count,
                                                   .context = &production,
                                                   .describe = describe,
                                                   .process = process },
                                 err);
    gk_sums_free(&production.sums);
    gk_targets_free(&production.targets);
    gk_holding_free(&production.holding);
    pthread_mutex_destroy(&production.lock);
    return status;
}
