/* Estimating the output matrix's importances, for a size target's survey. */
#ifndef GK_CONVERT_HEAD_INPUTS_H
#define GK_CONVERT_HEAD_INPUTS_H

#include "plan/plan.h"

/* Calibration seldom measures the mean squares of the output matrix's inputs. This estimates them, from the
 * gains of the norm before it and the inputs of the last layer. *OUT has COLS of them, or is NULL; it is to
 * be freed. */
int gk_estimate_head_inputs(const struct gk_plan *plan, uint64_t cols, float **out, struct gk_error *err);

#endif
