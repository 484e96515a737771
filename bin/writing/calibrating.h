/* Calibration files for the outputs that have --refine and no --imatrix. They last until the tool exits. */
#ifndef WRITING_CALIBRATING_H
#define WRITING_CALIBRATING_H

#include "writing/job.h"

/* Gives each such recipe one, which gguf-calibrate makes of its texts. */
int calibrate_for_refining(struct gk_recipe *const *recipes, size_t count, const struct writing *writing,
                           struct gk_error *err);
void remove_calibrations(void);

#endif
