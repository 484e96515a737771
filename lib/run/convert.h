/* Conversions whose outputs must pass a check before they get their names. */
#ifndef GK_RUN_CONVERT_H
#define GK_RUN_CONVERT_H

#include "io/output.h"
#include "plan/plan.h"

struct gk_gate {
    /* OUTPUTS are complete, and in step with the plan's files. A failure discards them. */
    int (*pass)(void *context, struct gk_output *const *outputs, struct gk_error *err);
    void *context;
};

/* GATE may be NULL. */
int gk_convert_gated(struct gk_plan *plan, struct gk_device *device, unsigned flags,
                     const struct gk_gate *gate, struct gk_error *err);

#endif
