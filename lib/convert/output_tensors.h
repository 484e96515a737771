/* The outputs' tensors, sorted by what they are made from. */
#ifndef GK_CONVERT_OUTPUT_TENSORS_H
#define GK_CONVERT_OUTPUT_TENSORS_H

#include "convert/delivery.h"

struct gk_target {
    struct gk_delivery *delivery;
    struct gk_planned_tensor *tensor;
    struct gk_tensor_work *work;
    uint64_t offset, after; /* in the delivery's content: of its data, and of the end of the data before */
};

/* Targets of one source and one layout. Those with the same bytes are neighbours. */
struct gk_fan {
    struct gk_target *first, *end;
};

struct gk_targets {
    struct gk_target *all;
    struct gk_fan *fans; /* in an order that takes each delivery from its start to its end */
    size_t fan_count;
};

/* Of the deliveries that have a sink. On failure it still needs freeing. */
int gk_targets_list(struct gk_delivery *deliveries, size_t count, struct gk_targets *out,
                    struct gk_error *err);
void gk_targets_free(struct gk_targets *targets);

/* The end of the run of targets with FIRST's bytes. */
struct gk_target *gk_twins_end(struct gk_fan fan, struct gk_target *first);

#endif
