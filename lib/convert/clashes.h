/* No output may be an input, hide one, or be another output. */
#ifndef GK_CONVERT_CLASHES_H
#define GK_CONVERT_CLASHES_H

#include "plan/plan.h"

int gk_plan_check_not_input(const struct gk_plan *plan, const char *path, struct gk_error *err);

/* What of the outputs' names can be checked before the plans are finished. */
int gk_plans_check_outputs(struct gk_plan *const *plans, size_t count, struct gk_error *err);

#endif
