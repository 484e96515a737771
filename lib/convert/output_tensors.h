/* The outputs' tensors, sorted by what they are made from. */
#ifndef GK_CONVERT_OUTPUT_TENSORS_H
#define GK_CONVERT_OUTPUT_TENSORS_H

#include "convert/delivery.h"

struct gk_output_tensor {
    struct gk_delivery *delivery;
    const struct gk_planned_tensor *tensor;
    const struct gk_tensor_work *work;
    struct gk_tensor_result *result;
    uint64_t offset, after; /* in the delivery's content: of its data, and of the end of the data before */
    size_t ticket;          /* for its compensation, if it is the first with its bytes */
};

/* Some of them, which have one source and one layout. Among those, the ones with the same bytes are
 * neighbours. */
struct gk_tensor_group {
    struct gk_output_tensor *first, *end;
};

struct gk_output_tensors {
    struct gk_output_tensor *all;
    struct gk_tensor_group *groups; /* in an order that takes each delivery from its start to its end */
    size_t group_count;
};

/* Of the deliveries that have a sink. On failure it still needs freeing. */
int gk_output_tensors_list(struct gk_delivery *deliveries, size_t count, struct gk_output_tensors *out,
                           struct gk_error *err);
void gk_output_tensors_free(struct gk_output_tensors *outputs);

/* The end of the run of tensors with FIRST's bytes. */
struct gk_output_tensor *gk_same_bytes_end(struct gk_tensor_group group, struct gk_output_tensor *first);

#endif
