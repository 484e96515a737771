/* Stamps are what --resume goes by: a small file for each output, in a hidden folder beside it. One says
 * which job wrote the output, and has checksums of the output and of the source tensors that it was made
 * from. */
#ifndef GK_CONVERT_STAMP_H
#define GK_CONVERT_STAMP_H

#include <jansson.h>

#include "convert/delivery.h"
#include "run/device.h"

#define GK_BOOT_ID_SIZE 40

/* What the stamps of one job share. */
struct gk_stamps {
    struct gk_device *device;
    char source_identity[GK_SHA256_SIZE];
    char boot_id[GK_BOOT_ID_SIZE];
    struct gk_source_checksum *checksums; /* by the tensor's place: those that had to be read */
};

/* On failure it still needs freeing. */
int gk_stamps_init(struct gk_stamps *stamps, const struct gk_model *model, struct gk_device *device,
                   struct gk_error *err);
void gk_stamps_free(struct gk_stamps *stamps);

/* Whether the file is there as this job would write it. */
int gk_stamp_check(struct gk_stamps *stamps, const struct gk_delivery *delivery, bool *holds,
                   struct gk_error *err);

/* The same for a file that is to be kept: the plan gets what was measured when it was written. */
int gk_stamp_restore(struct gk_stamps *stamps, struct gk_delivery *delivery, bool *holds,
                     struct gk_error *err);

/* The want of a stamp costs only time, so no job fails for it. */
void gk_stamp_write(const struct gk_stamps *stamps, const struct gk_delivery *delivery);
void gk_stamp_save(const char *output, const char *text);

/* What was saved for the name OUTPUT, or NULL. */
json_t *gk_stamp_load(const char *output);

/* Whether the stamp for the name OUTPUT has the SHA-256 of a file with that IDENTITY. */
bool gk_stamp_recall_hash(const char *output, const char *identity, char out[GK_SHA256_SIZE]);

#endif
