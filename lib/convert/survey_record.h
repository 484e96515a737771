/* A survey's findings, kept among the stamps, so that a resumed job does not measure again. The record is
 * named after all that they depend on. */
#ifndef GK_CONVERT_SURVEY_RECORD_H
#define GK_CONVERT_SURVEY_RECORD_H

#include "plan/size/choices.h"

/* As gk_survey, unless there is a record. Otherwise the plan gets one, for a job that leaves stamps to save.
 */
int gk_survey_once(struct gk_plan *plan, struct gk_choices *choices, struct gk_device *device,
                   struct gk_error *err);

#endif
