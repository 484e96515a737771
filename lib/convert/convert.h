/* Conversions whose outputs must pass a check before they get their names. */
#ifndef GK_CONVERT_CONVERT_H
#define GK_CONVERT_CONVERT_H

#include "plan/plan.h"

struct gk_gate {
    /* The files of plan number INDEX are complete, at LOCATIONS: one for each, or for their archive. A
     * failure discards every new file of every plan. */
    int (*pass)(void *context, size_t index, const char *const *locations, size_t count,
                struct gk_error *err);
    void *context;
};

/* GATE may be NULL. */
int gk_convert_gated(struct gk_plan *const *plans, size_t count, struct gk_device *device, unsigned flags,
                     const struct gk_gate *gate, struct gk_error *err);

#endif
