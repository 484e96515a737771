/* What a stamp says of the job that wrote a file, and of the files that it read. */
#ifndef GK_CONVERT_FINGERPRINT_H
#define GK_CONVERT_FINGERPRINT_H

#include <sys/stat.h>

#include "plan/plan.h"
#include "run/device.h"

/* Of all that the output's bytes depend on but the source's weights. No name or time of a file enters. */
int gk_job_fingerprint(const struct gk_plan *plan, struct gk_device *device, char out[GK_SHA256_SIZE],
                       struct gk_error *err);

/* An identity stays the same only while the files are untouched, since it has their times of change, which
 * nobody can set. It saves reading them. It is empty if those times are too coarse to tell. */
int gk_file_identity(const struct stat *file, char out[GK_SHA256_SIZE], struct gk_error *err);
int gk_source_identity(const struct gk_model *model, char out[GK_SHA256_SIZE], struct gk_error *err);

/* Whether INPUT is still the FILE that it was, and any change to that would now show in its identity. */
bool gk_input_has_settled(const struct gk_input *input, struct stat *file);

/* Reads all of INPUT. DEVICE's callback may cancel that. */
int gk_input_checksum(const struct gk_input *input, struct gk_device *device, uint32_t *out,
                      struct gk_error *err);

/* A window's share of its tensor's checksum. ROWS are in the GGUF layout. */
uint32_t gk_window_checksum(const struct gk_tensor *tensor, struct gk_window window, const uint8_t *rows);

/* Whether a job's fingerprint reads that tensor's factors from the model. */
bool gk_fingerprint_has_factors(const struct gk_plan *plan, size_t tensor);

#endif
