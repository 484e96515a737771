/* How a job's order meets that of a model that is read as it arrives.
 *
 * A tensor that the job reads once, from start to end, and in its turn, goes straight to the workers. Any
 * other is set aside as it passes: in memory up to a limit, and otherwise in a temporary file. */
#ifndef GK_RUN_SCHEDULE_H
#define GK_RUN_SCHEDULE_H

#include "run/pipeline.h"

struct gk_scheduled_tensor {
    size_t users, last_user; /* items */
    bool is_set_aside;
    const struct gk_tensor *awaited; /* NULL, or one that comes later and is needed first */
    struct gk_kept_range *range;
};

struct gk_schedule {
    const struct gk_tensor **stored;       /* in the file's order */
    struct gk_scheduled_tensor *scheduled; /* in step with those */
    size_t count;
    uint64_t *reach;  /* for each item: how much of the file it and those before it need */
    size_t last_item; /* that has weights */
    struct gk_aside aside;
};

/* How much of the file the item needs. A job that sorts by this sets the least aside. */
uint64_t gk_item_reach(struct gk_item item);

/* It tells the user if a temporary file is needed. On failure OUT still needs freeing. */
int gk_schedule_make(const struct gk_model *model, const struct gk_backend *backend, const struct gk_job *job,
                     struct gk_schedule *out, struct gk_error *err);
void gk_schedule_free(struct gk_schedule *schedule);

/* Whether the item's own tensor goes straight to the workers. */
bool gk_goes_straight(const struct gk_schedule *schedule, struct gk_item item);

/* Drops what no later item needs. One thread at a time may call it. */
void gk_schedule_finish_item(struct gk_schedule *schedule, struct gk_item item, struct gk_pump *pump);

#endif
