/* The rule for every file that a tool writes: without --force, nothing is replaced that the job could not
 * make again, and what cannot be told is refused. gk_check_replacing_side_file is the rest of it. */
#ifndef GK_CONVERT_REPLACE_H
#define GK_CONVERT_REPLACE_H

#include "convert/earlier.h"

/* Fails with GK_EUSAGE if the files of SET must stay. The plan need not be finished. With no DEVICE only a
 * sample of the weights is read, so a pass is not final. */
int gk_check_replacing_model(const struct gk_plan *plan, struct gk_earlier set, struct gk_device *device,
                             struct gk_error *err);

#endif
