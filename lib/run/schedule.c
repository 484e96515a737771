#include "run/schedule.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"

#define MOST_IN_MEMORY ((uint64_t)32 << 20)

typedef void visit_fn(void *context, const struct gk_tensor *stored);

static void visit_tensor(const struct gk_tensor *tensor, visit_fn *visit, void *context)
{
    if (!tensor || !tensor->weights)
        return;
    if (!tensor->view || !tensor->view->source_count)
        visit(context, tensor);
    for (size_t i = 0; tensor->view && i < tensor->view->source_count; i++)
        visit_tensor(&tensor->view->sources[i], visit, context);
}

/* Each stored tensor that the item reads. */
static void visit_item(struct gk_item item, visit_fn *visit, void *context)
{
    visit_tensor(item.gains, visit, context);
    visit_tensor(item.factors, visit, context);
    visit_tensor(item.tensor, visit, context);
}

static uint64_t end_of(const struct gk_tensor *tensor)
{
    return tensor ? tensor->offset + tensor->stored_bytes : 0;
}

static void keep_furthest(void *context, const struct gk_tensor *stored)
{
    const struct gk_tensor **furthest = context;

    if (end_of(stored) > end_of(*furthest))
        *furthest = stored;
}

uint64_t gk_item_reach(struct gk_item item)
{
    const struct gk_tensor *furthest = NULL;

    visit_item(item, keep_furthest, &furthest);
    return end_of(furthest);
}

static int against_offset(const void *offset, const void *tensor)
{
    return GK_COMPARE(*(const uint64_t *)offset, (*(const struct gk_tensor *const *)tensor)->offset);
}

/* By its place, since a view may have a copy of its source. */
static struct gk_scheduled_tensor *find(const struct gk_schedule *schedule, const struct gk_tensor *tensor)
{
    const struct gk_tensor **found =
        bsearch(&tensor->offset, schedule->stored, schedule->count, sizeof(void *), against_offset);

    return &schedule->scheduled[found - schedule->stored];
}

/* Otherwise its chunks go back for a row's header or for the rest of a band, or a view reads it as it likes.
 */
static bool is_read_in_order(const struct gk_backend *backend, struct gk_item item)
{
    return !item.tensor->view &&
           (item.tensor->shape[0] <= GK_ROW_PIECE || !item.tensor->type->header_bytes) &&
           (!item.banding || gk_rows_that_fit(backend, item) >= GK_TILE_ROWS);
}

struct visit {
    struct gk_schedule *schedule;
    size_t item;
    const struct gk_tensor *in_order; /* the item's own, if it is read so */
    const struct gk_tensor *furthest; /* of all so far */
    struct gk_pump *pump;
};

static void add_user(void *context, const struct gk_tensor *stored)
{
    struct visit *visit = context;
    struct gk_scheduled_tensor *scheduled = find(visit->schedule, stored);
    bool is_early = stored->offset < end_of(visit->furthest);

    if (is_early && !scheduled->users)
        scheduled->awaited = visit->furthest;
    scheduled->is_set_aside |= is_early || stored != visit->in_order;
    scheduled->users++;
    scheduled->last_user = visit->item;
    keep_furthest(&visit->furthest, stored);
}

static void follow_job(struct gk_schedule *schedule, const struct gk_backend *backend,
                       const struct gk_job *job)
{
    struct visit visit = { .schedule = schedule };

    for (; visit.item < job->items; visit.item++) {
        struct gk_item item = job->describe(job->context, visit.item);

        if (item.tensor && item.tensor->weights) {
            visit.in_order = is_read_in_order(backend, item) ? item.tensor : NULL;
            visit_item(item, add_user, &visit);
            schedule->last_item = visit.item;
        }
        schedule->reach[visit.item] = end_of(visit.furthest);
    }
}

struct load {
    uint64_t in_memory, on_disk;
};

/* Follows the tensors as they pass, with FREED for what each item lets go. Returns the most that is on the
 * disk at once, and gives the largest tensor there. */
static uint64_t place_ranges(struct gk_schedule *schedule, struct load *freed, size_t *largest)
{
    uint64_t most_on_disk = 0, largest_bytes = 0;
    struct load held = { 0 };

    for (size_t i = 0, item = 0; i < schedule->count; i++) {
        struct gk_scheduled_tensor *scheduled = &schedule->scheduled[i];
        uint64_t offset = schedule->stored[i]->offset, bytes = schedule->stored[i]->stored_bytes;

        if (!scheduled->is_set_aside)
            continue;
        for (; schedule->reach[item] <= offset; item++) {
            held.in_memory -= freed[item].in_memory;
            held.on_disk -= freed[item].on_disk;
        }

        bool is_on_disk = held.in_memory + bytes > MOST_IN_MEMORY;
        scheduled->range = &schedule->aside.ranges[schedule->aside.count++];
        *scheduled->range =
            (struct gk_kept_range){ .offset = offset, .bytes = bytes, .is_on_disk = is_on_disk };
        *(is_on_disk ? &held.on_disk : &held.in_memory) += bytes;
        *(is_on_disk ? &freed[scheduled->last_user].on_disk : &freed[scheduled->last_user].in_memory) +=
            bytes;
        most_on_disk = GK_MAX(most_on_disk, held.on_disk);
        if (is_on_disk && bytes > largest_bytes)
            *largest = i, largest_bytes = bytes;
    }
    return most_on_disk;
}

static void tell_of_file(const struct gk_schedule *schedule, size_t largest, uint64_t bytes)
{
    const struct gk_tensor *awaited = schedule->scheduled[largest].awaited;
    const struct gk_aside *aside = &schedule->aside;

    gk_notify(aside->options, "%s: up to %" PRIu64 " MiB wait in a temporary file in %s, since %s %s%s%s",
              aside->name, gk_round_up(bytes, 1 << 20) >> 20, gk_spool_folder(aside->options),
              schedule->stored[largest]->name.bytes,
              awaited ? "comes before " : "is read twice, or out of order",
              awaited ? awaited->name.bytes : "", awaited ? ", which is needed first" : "");
}

int gk_schedule_make(const struct gk_model *model, const struct gk_backend *backend, const struct gk_job *job,
                     struct gk_schedule *out, struct gk_error *err)
{
    const struct gk_feed *feed = model->store.feed;
    size_t largest = 0;

    *out = (struct gk_schedule){ .aside = { .name = feed->stream.name, .options = &feed->options } };
    out->stored = gk_header_stored_order(&model->shards[0].header, &out->count);
    out->scheduled = calloc(out->count + 1, sizeof *out->scheduled);
    out->aside.ranges = calloc(out->count + 1, sizeof *out->aside.ranges);
    out->reach = calloc(job->items + 1, sizeof *out->reach);

    struct load *freed = calloc(job->items + 1, sizeof *freed);
    if (!out->stored || !out->scheduled || !out->aside.ranges || !out->reach || !freed) {
        free(freed);
        return gk_fail_memory(err);
    }
    follow_job(out, backend, job);

    uint64_t on_disk = place_ranges(out, freed, &largest);
    free(freed);
    if (on_disk)
        tell_of_file(out, largest, on_disk);
    return gk_aside_open(&out->aside, on_disk, err);
}

void gk_schedule_free(struct gk_schedule *schedule)
{
    gk_aside_free(&schedule->aside);
    free(schedule->stored);
    free(schedule->scheduled);
    free(schedule->reach);
}

bool gk_goes_straight(const struct gk_schedule *schedule, struct gk_item item)
{
    return !item.tensor->view && !find(schedule, item.tensor)->is_set_aside;
}

static void remove_user(void *context, const struct gk_tensor *stored)
{
    const struct visit *visit = context;
    struct gk_scheduled_tensor *scheduled = find(visit->schedule, stored);

    if (!--scheduled->users && scheduled->range)
        gk_pump_drop(visit->pump, scheduled->range);
}

void gk_schedule_finish_item(struct gk_schedule *schedule, struct gk_item item, struct gk_pump *pump)
{
    visit_item(item, remove_user, &(struct visit){ .schedule = schedule, .pump = pump });
}
