/* A calibration file on its way to its name, for calibrating and for merging. */
#ifndef GK_EVAL_DESTINATION_H
#define GK_EVAL_DESTINATION_H

#include "convert/replace.h"
#include "format/imatrix/write.h"
#include "io/output.h"

struct gk_destination {
    const char *path;
    bool force;
    struct gk_calibrated calibrated;
    struct gk_output *output; /* to be closed, even after a failure */
};

/* Applies the rule for replacing files, and opens the file with no name. */
int gk_destination_open(struct gk_destination *destination, struct gk_error *err);

/* Writes the header, and gives the file its full size. */
int gk_destination_begin(const struct gk_destination *destination, const struct gk_calibration *calibration,
                         struct gk_error *err);

/* Writes one summary of an entry that has been laid out. Threads may call it at once. */
int gk_destination_put_summary(const struct gk_destination *destination,
                               const struct gk_calibration_entry *entry, uint64_t summary,
                               const float *vectors, float count, struct gk_error *err);

int gk_destination_publish(struct gk_destination *destination, struct gk_error *err);

#endif
