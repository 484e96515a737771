/* Carrying out plans, with steps of the caller's before the outputs are written, and before they are named.
 */
#ifndef GK_CONVERT_CONVERT_H
#define GK_CONVERT_CONVERT_H

#include "convert/delivery.h"

struct gk_gate {
    /* The files of plan number INDEX are complete, at LOCATIONS: one for each, or for their archive. A
     * failure discards every new file of every plan. */
    int (*pass)(void *context, size_t index, const char *const *locations, size_t count,
                struct gk_error *err);
    void *context;
};

/* The deliveries that have a sink are about to be written. */
typedef int gk_prepare_fn(const struct gk_delivery *deliveries, size_t count, struct gk_device *device,
                          struct gk_error *err);

/* BEFORE and GATE may be NULL. */
int gk_run_conversion(struct gk_plan *const *plans, size_t count, struct gk_device *device, unsigned flags,
                      gk_prepare_fn *before, const struct gk_gate *gate, struct gk_error *err);

#endif
