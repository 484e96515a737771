#include "run/feeding.h"

#include <stdlib.h>

#include "base/cancel.h"
#include "base/error.h"
#include "io/turns.h"
#include "run/schedule.h"

struct feeding {
    const struct gk_job *job;
    struct gk_schedule schedule;
    struct gk_arrival arrival;
    struct gk_turns turns; /* to read, by chunk */

    pthread_mutex_t lock;   /* guards the next, and the schedule's counts */
    uint64_t *weights_done; /* of each item */
};

static struct gk_item describe(void *context, size_t index)
{
    const struct gk_job *job = ((struct feeding *)context)->job;

    return job->describe(job->context, index);
}

static int read_in_turn(void *context, size_t index, struct gk_window window, struct gk_worker *worker,
                        struct gk_error *err)
{
    struct feeding *feeding = context;
    struct gk_item item = describe(feeding, index);
    const struct gk_tensor *tensor = item.tensor;
    bool goes_straight = gk_goes_straight(&feeding->schedule, item);
    int status = 0;

    gk_turn_await(&feeding->turns, worker->chunk);
    gk_pump_move_mark(&feeding->arrival.pump,
                      goes_straight
                          ? tensor->offset + gk_extent_of(tensor->type, tensor->shape[0], window).rest_at
                          : feeding->schedule.reach[index]);
    if (goes_straight)
        status = feeding->job->read(feeding->job->context, index, window, worker, err);
    gk_turn_pass(&feeding->turns, worker->chunk + 1);
    if (!goes_straight)
        status = feeding->job->read(feeding->job->context, index, window, worker, err);

    bool is_last = index == feeding->schedule.last_item && window.row + window.rows == tensor->rows &&
                   window.col + window.cols == tensor->shape[0];
    return !status && is_last ? gk_pump_drain(&feeding->arrival.pump, err) : status;
}

static int process(void *context, size_t index, struct gk_window window, struct gk_worker *worker,
                   struct gk_error *err)
{
    struct feeding *feeding = context;
    struct gk_item item = describe(feeding, index);

    GK_TRY(feeding->job->process(feeding->job->context, index, window, worker, err));
    pthread_mutex_lock(&feeding->lock);
    feeding->weights_done[index] += (uint64_t)window.rows * window.cols;
    if (feeding->weights_done[index] == item.tensor->weights)
        gk_schedule_finish_item(&feeding->schedule, item, &feeding->arrival.pump);
    pthread_mutex_unlock(&feeding->lock);
    return 0;
}

static void abandon(void *context)
{
    const struct gk_job *job = ((struct feeding *)context)->job;

    if (job->abandon)
        job->abandon(job->context);
}

static int report_no_progress(const void *device, struct gk_error *err)
{
    return gk_device_report(device, 0, 1, err);
}

static int run(struct feeding *feeding, const struct gk_model *model, enum gk_scrutiny scrutiny,
               struct gk_device *device, struct gk_error *err)
{
    struct gk_job fed = *feeding->job;

    fed.context = feeding;
    fed.describe = describe;
    fed.read = read_in_turn;
    fed.process = process;
    fed.abandon = abandon;
    GK_TRY(gk_schedule_make(model, device->backend, feeding->job, &feeding->schedule, err));
    GK_TRY(gk_arrival_begin(&feeding->arrival, model, scrutiny, &feeding->schedule.aside,
                            device->backend->slot_bytes, err));

    int status = gk_pipeline_run(device, &fed, err);
    for (size_t i = 0; i < feeding->schedule.aside.count; i++)
        gk_pump_drop(&feeding->arrival.pump, &feeding->schedule.aside.ranges[i]);
    gk_watch_for_cancel(report_no_progress, device);
    status = gk_arrival_end(&feeding->arrival, status, err);
    gk_watch_for_cancel(NULL, NULL);
    return status;
}

int gk_feed_pipeline(const struct gk_model *model, enum gk_scrutiny scrutiny, struct gk_device *device,
                     const struct gk_job *job, struct gk_error *err)
{
    struct feeding feeding = { .job = job,
                               .turns = GK_TURNS_INITIALIZER,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .weights_done = calloc(job->items + 1, sizeof(uint64_t)) };
    int status = feeding.weights_done ? run(&feeding, model, scrutiny, device, err) : gk_fail_memory(err);

    gk_schedule_free(&feeding.schedule);
    free(feeding.weights_done);
    return status;
}

int gk_spool_for_job(const struct gk_model *model, const char *why, const struct gk_device *device,
                     struct gk_error *err)
{
    gk_watch_for_cancel(device ? report_no_progress : NULL, device);

    int status = gk_model_spool(model, why, err);
    gk_watch_for_cancel(NULL, NULL);
    return status;
}
