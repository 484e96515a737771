/* The rule for every file that a tool writes: without --force, nothing is replaced that the job could not
 * make again, and what cannot be told is refused. gk_check_replacing_side_file is the rest of it. */
#ifndef GK_CONVERT_REPLACE_H
#define GK_CONVERT_REPLACE_H

#include "convert/earlier.h"

/* Fails with GK_EUSAGE if the files of SET must stay. The plan need not be finished. With no DEVICE only a
 * sample of the weights is read, so a pass is not final. */
int gk_check_replacing_model(const struct gk_plan *plan, struct gk_earlier set, struct gk_device *device,
                             struct gk_error *err);

/* The model that a calibration file is being made for. */
struct gk_calibrated {
    uint64_t (*count_importances)(const void *context, const char *tensor); /* 0 if it has no such tensor */
    const void *context;
};

/* These refuse a file at PATH unless it is empty, or is gguf-calibrate's file for a model of the same shapes,
 * or gguf-score's table as it was written. */
int gk_check_replacing_calibration(const char *path, struct gk_calibrated calibrated, struct gk_error *err);
int gk_check_replacing_score_card(const char *path, struct gk_error *err);

#endif
