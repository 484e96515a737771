/* Measuring each candidate's error on a sample of its tensor's rows. */
#ifndef GK_CONVERT_SURVEY_H
#define GK_CONVERT_SURVEY_H

#include "plan/size/choices.h"
#include "run/device.h"

/* Finds the same figures, to the last bit, on any back end and with any number of threads. */
int gk_survey(const struct gk_plan *plan, struct gk_choices *choices, struct gk_device *device,
              struct gk_error *err);

/* Calibration seldom measures the mean squares of the output matrix's inputs. This estimates them, from the
 * gains of the norm before it and the inputs of the last layer. *OUT has COLS of them, or is NULL; it is to
 * be freed. */
int gk_estimate_head_inputs(const struct gk_plan *plan, uint64_t cols, float **out, struct gk_error *err);

#endif
