#include "model/arrival.h"

#include "base/error.h"

/* A bad weight may be the first sign of a bad download. So much more is read to find that out. */
#define MOST_BYTES_FOR_A_CAUSE ((uint64_t)1 << 30)

static void set_size(struct gk_shard *shard, uint64_t bytes)
{
    shard->input.bytes = shard->header.file.bytes = bytes;
}

int gk_model_spool(const struct gk_model *model, const char *why, struct gk_error *err)
{
    struct gk_shard *shard = model->shards;
    struct gk_spool *spool = (struct gk_spool *)&model->store.spool;
    struct gk_input spooled = { 0 };

    if (!gk_is_arriving(model))
        return 0;
    spool->why = why;

    int status = gk_feed_spool(shard->input.feed, spool, &spooled, err);
    spool->why = NULL;
    if (!status)
        status = gk_header_check_size(&shard->header, spooled.bytes, err);
    if (!status) {
        /* Plans point at the path. */
        char *location = shard->input.location;

        shard->input.location = spooled.location;
        spooled.location = location;
        shard->input.feed = NULL;
        set_size(shard, spooled.bytes);
    }
    gk_input_free(&spooled);
    return status;
}

/* Workers are reading the model's own shard, so this judges a copy. */
static int judge_end(struct gk_arrival *arrival, uint64_t bytes, struct gk_error *err)
{
    struct gk_shard shard = arrival->model->shards[0];

    GK_TRY(gk_header_check_size(&shard.header, bytes, err));
    set_size(&shard, bytes);
    if (arrival->scrutiny == GK_AS_OPENED)
        return 0;
    return gk_check_arrived_surplus(&shard, &arrival->restart, arrival->scrutiny == GK_AS_SOURCE, err);
}

static int on_passing(void *context, uint64_t bytes, bool has_ended, struct gk_error *err)
{
    struct gk_arrival *arrival = context;
    const struct gk_input *input = &arrival->model->shards[0].input;

    if (bytes > input->bytes + GK_MOST_TRAILING_BYTES)
        return gk_refuse_trailing(input->path, err);
    if (arrival->zeros)
        GK_TRY(gk_watch_for_restart(&arrival->restart, input, bytes, err));
    if (has_ended)
        GK_TRY(judge_end(arrival, bytes, err));
    return arrival->zeros ? gk_watch_zeros(arrival->zeros, bytes, err) : 0;
}

static void release(struct gk_arrival *arrival)
{
    gk_pump_stop(&arrival->pump);
    arrival->model->store.feed->pump = NULL;
    gk_zero_watch_free(arrival->zeros);
}

int gk_arrival_begin(struct gk_arrival *arrival, const struct gk_model *model, enum gk_scrutiny scrutiny,
                     struct gk_aside *aside, size_t span, struct gk_error *err)
{
    struct gk_feed *feed = model->store.feed;

    *arrival = (struct gk_arrival){
        .pump = { .stream = &feed->stream, .aside = aside, .on_passing = on_passing, .context = arrival },
        .model = model,
        .scrutiny = scrutiny
    };
    GK_TRY(gk_feed_use(feed, err));
    if (scrutiny != GK_AS_OPENED)
        GK_TRY(gk_zero_watch_create(model, &arrival->zeros, err));
    feed->pump = &arrival->pump;

    int status = gk_pump_start(&arrival->pump, span, err);
    if (status)
        release(arrival);
    return status;
}

int gk_arrival_end(struct gk_arrival *arrival, int status, struct gk_error *err)
{
    struct gk_shard *shard = arrival->model->shards;
    bool is_near_end = shard->input.bytes <= arrival->pump.mark ||
                       shard->input.bytes - arrival->pump.mark <= MOST_BYTES_FOR_A_CAUSE;
    struct gk_error cause;

    if (!status)
        status = gk_pump_drain(&arrival->pump, err);
    else if (status == GK_EVALUE && is_near_end && gk_pump_drain(&arrival->pump, &cause) &&
             (gk_blames_content((int)cause.status) || cause.status == GK_EVALUE))
        status = (int)(*err = cause).status;
    release(arrival);
    if (arrival->model->store.feed->has_ended && !arrival->model->store.feed->head.size)
        set_size(shard, arrival->pump.end);
    return status;
}

int gk_model_skip_weights(const struct gk_model *model, struct gk_error *err)
{
    struct gk_aside nothing = { 0 };
    struct gk_arrival arrival;

    if (!gk_is_arriving(model))
        return 0;
    GK_TRY(gk_arrival_begin(&arrival, model, GK_AS_OPENED, &nothing, 0, err));
    return gk_arrival_end(&arrival, 0, err);
}
