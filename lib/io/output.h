/* An output file that takes its name only when it is complete. Until then it has no name at all, so that
 * even a kill leaves nothing; on file systems without O_TMPFILE it has a hidden one. */
#ifndef GK_IO_OUTPUT_H
#define GK_IO_OUTPUT_H

#include "ggufkit.h"

struct gk_output;

/* Checks that BYTES are free. Bytes that are never written read as zeros. */
int gk_output_create(const char *path, uint64_t bytes, struct gk_output **out, struct gk_error *err);

/* Any number of threads may write at once, to different ranges. */
int gk_output_write(struct gk_output *output, uint64_t offset, const void *bytes, size_t size,
                    struct gk_error *err);

/* A path that opens the file, until it is published. */
const char *gk_output_location(struct gk_output *output);

/* Gives all COUNT outputs their names, after every step that can fail for want of space has succeeded. */
int gk_output_publish(struct gk_output *const *outputs, size_t count, bool sync, struct gk_error *err);

/* Discards the file unless it was published. */
void gk_output_close(struct gk_output *output);

#endif
