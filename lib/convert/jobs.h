/* Conversions whose outputs must pass a check before they get their names. */
#ifndef GK_CONVERT_JOBS_H
#define GK_CONVERT_JOBS_H

#include "convert/convert.h"

/* GATE may be NULL. */
int gk_convert_gated(struct gk_plan *const *plans, size_t count, struct gk_device *device, unsigned flags,
                     const struct gk_gate *gate, struct gk_error *err);

#endif
