/* Ranges of a stream that are kept as they pass, because they are needed later or more than once. */
#ifndef GK_IO_ASIDE_H
#define GK_IO_ASIDE_H

#include "io/spool.h"

struct gk_kept_range {
    uint64_t offset, bytes;
    bool is_on_disk;

    uint64_t place; /* in the temporary file */
    uint8_t *memory;
    bool is_dropped;
};

/* Zeroed, it keeps nothing. It has no lock of its own. */
struct gk_aside {
    struct gk_kept_range *ranges; /* in the stream's order; it frees them */
    size_t count, passed;
    struct gk_spool file;
    const char *name;
    const struct gk_open_options *options;
};

/* Once the ranges are listed. Those on the disk take at most MOST_ON_DISK bytes at once. */
int gk_aside_open(struct gk_aside *aside, uint64_t most_on_disk, struct gk_error *err);

/* For all the stream's bytes, in order. */
int gk_aside_take(struct gk_aside *aside, uint64_t offset, const uint8_t *bytes, size_t size,
                  struct gk_error *err);

/* The range that has all of those bytes, or NULL. */
struct gk_kept_range *gk_aside_find(const struct gk_aside *aside, uint64_t offset, uint64_t size);

/* Of bytes that have passed. Other threads may meanwhile take later ones. */
int gk_aside_read(const struct gk_aside *aside, const struct gk_kept_range *range, uint64_t offset, void *out,
                  size_t size, struct gk_error *err);

void gk_aside_drop(const struct gk_aside *aside, struct gk_kept_range *range);
void gk_aside_free(struct gk_aside *aside);

#endif
