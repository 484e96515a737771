/* The marks that a bad download leaves in a file whose header is sound. Neither format has a checksum. */
#ifndef GK_MODEL_DOWNLOAD_H
#define GK_MODEL_DOWNLOAD_H

#include "model/model.h"

/* Each fails with GK_EVALUE if it finds its mark. */

/* Any bytes after a file's last tensor and its padding. */
int gk_model_check_surplus(const struct gk_model *model, struct gk_error *err);

/* Weights that give way to zeros, as in a file that was preallocated and never filled. */
int gk_model_check_filled(const struct gk_model *model, struct gk_error *err);

/* The same within SIZE BYTES of a tensor, which were just read at OFFSET in INPUT. */
int gk_check_gaps(const struct gk_input *input, const struct gk_tensor *tensor, uint64_t offset,
                  const uint8_t *bytes, size_t size, struct gk_error *err);

/* The first two, for a model that is read for its weights. It allows a surplus that shows no sign of having
 * moved them. */
int gk_model_check_source(const struct gk_model *model, struct gk_error *err);

/* The same checks for a model that is read as it arrives. A watch is told after each of a pump's blocks how
 * many BYTES have come. */

struct gk_zero_watch;

int gk_zero_watch_create(const struct gk_model *model, struct gk_zero_watch **out, struct gk_error *err);
int gk_watch_zeros(struct gk_zero_watch *watch, uint64_t bytes, struct gk_error *err);
void gk_zero_watch_free(struct gk_zero_watch *watch);

/* As much as the shortest header has. */
#define GK_START_BYTES 16

/* Zeroed, it has seen nothing. */
struct gk_restart_watch {
    uint8_t start[GK_START_BYTES];
    uint64_t searched, found; /* the second is where the start came last */
};

int gk_watch_for_restart(struct gk_restart_watch *watch, const struct gk_input *input, uint64_t bytes,
                         struct gk_error *err);

/* At the end, for a SHARD that has its true size. */
int gk_check_arrived_surplus(const struct gk_shard *shard, const struct gk_restart_watch *watch,
                             bool allows_stray, struct gk_error *err);

#endif
