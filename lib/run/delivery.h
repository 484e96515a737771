/* One stored file of a conversion, from its creation to its name. */
#ifndef GK_RUN_DELIVERY_H
#define GK_RUN_DELIVERY_H

#include "io/sink.h"
#include "plan/plan.h"

struct gk_delivery {
    struct gk_plan *plan;
    size_t first_file, file_count;    /* several only in an archive */
    char fingerprint[GK_SHA256_SIZE]; /* of all that its bytes depend on; empty if it gets no stamp */

    struct gk_sink *sink; /* NULL unless it is being written */
    uint64_t bytes_left;  /* of tensors' data */
    bool is_early;        /* gets its name as soon as it is complete */
};

static inline struct gk_planned_file *gk_delivered_file(const struct gk_delivery *delivery)
{
    return &delivery->plan->files[delivery->first_file];
}

/* The index after its last tensor's. */
static inline size_t gk_delivery_end(const struct gk_delivery *delivery)
{
    const struct gk_planned_file *last = gk_delivered_file(delivery) + delivery->file_count - 1;

    return last->first_tensor + last->tensor_count;
}

int gk_delivery_open(struct gk_delivery *delivery, unsigned flags, struct gk_error *err);

/* After its last piece. */
int gk_delivery_finish(struct gk_delivery *delivery, struct gk_error *err);

/* Names those of COUNT finished deliveries that are being written, all or none, and then stamps them. */
int gk_deliveries_publish(struct gk_delivery *deliveries, size_t count, unsigned flags, struct gk_error *err);

/* Stamps are what --resume goes by: a small file for each output, in a hidden folder beside it. */
int gk_stamp_fingerprint(const struct gk_plan *plan, char out[GK_SHA256_SIZE], struct gk_error *err);
int gk_stamp_write(const struct gk_delivery *delivery, struct gk_error *err);

/* Whether the file is there as this job would write it. If so, the plan gets what was measured then. */
bool gk_stamp_holds(struct gk_delivery *delivery);

#endif
