/* Measuring each candidate's error on a sample of its tensor's rows. */
#ifndef GK_CONVERT_SURVEY_H
#define GK_CONVERT_SURVEY_H

#include "plan/size/choices.h"
#include "run/device.h"

/* Finds the same figures, to the last bit, on any back end and with any number of threads. */
int gk_survey(const struct gk_plan *plan, struct gk_choices *choices, struct gk_device *device,
              struct gk_error *err);

#endif
