/* Running a job over a model that is read as it arrives. Workers read their chunks in turn, and then convert
 * them side by side as ever. */
#ifndef GK_RUN_FEEDING_H
#define GK_RUN_FEEDING_H

#include "model/arrival.h"
#include "run/pipeline.h"

/* As gk_pipeline_run, for a job that has a read. Its last chunk is processed only once the stream has ended
 * well, so that what goes to a pipe is never whole if its source was not. */
int gk_feed_pipeline(const struct gk_model *model, enum gk_scrutiny scrutiny, struct gk_device *device,
                     const struct gk_job *job, struct gk_error *err);

/* As gk_model_spool, which DEVICE's callback may cancel. DEVICE may be NULL. */
int gk_spool_for_job(const struct gk_model *model, const char *why, const struct gk_device *device,
                     struct gk_error *err);

#endif
