/* Options that need not bear on every output of a job, but draw a warning if they bear on none. */
#ifndef GK_PLAN_UNUSED_OPTIONS_H
#define GK_PLAN_UNUSED_OPTIONS_H

#include "plan/plan.h"

/* The plans are finished. */
int gk_plans_warn_of_unused_options(struct gk_plan *const *plans, size_t count, struct gk_error *err);

#endif
