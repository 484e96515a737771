/* One stored file of a conversion, from its creation to its name. */
#ifndef GK_CONVERT_DELIVERY_H
#define GK_CONVERT_DELIVERY_H

#include "convert/results.h"
#include "io/sink.h"
#include "plan/plan.h"

struct gk_delivery {
    struct gk_plan *plan;
    struct gk_tensor_result *results; /* in step with all the plan's tensors */
    size_t first_file, file_count;    /* several only in an archive */
    char fingerprint[GK_SHA256_SIZE]; /* of its job; empty if it gets no stamp */
    uint32_t checksum;                /* of its bytes, for the stamp */

    struct gk_sink *sink; /* NULL unless it is being written */
    uint64_t bytes_left;  /* of tensors' data */
    bool has_weights;
    bool is_early;        /* gets its name as soon as it is complete */
    bool is_sealed_early; /* is closed then, since the job has more files than may be open */
    bool must_sync;
};

static inline struct gk_planned_file *gk_delivered_file(const struct gk_delivery *delivery)
{
    return &delivery->plan->layout.files[delivery->first_file];
}

/* The index after its last tensor's. */
static inline size_t gk_delivery_end(const struct gk_delivery *delivery)
{
    const struct gk_planned_file *last = gk_delivered_file(delivery) + delivery->file_count - 1;

    return last->first_tensor + last->tensor_count;
}

/* NULL unless it is being written to a file. */
static inline struct gk_output *gk_delivery_output(const struct gk_delivery *delivery)
{
    return delivery->sink ? gk_sink_output(delivery->sink) : NULL;
}

/* Gives it a sink. Its file is not open yet. */
int gk_delivery_begin(struct gk_delivery *delivery, unsigned flags, struct gk_error *err);

/* After its last piece. */
int gk_delivery_finish(struct gk_delivery *delivery, struct gk_error *err);

#endif
