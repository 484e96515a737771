/* Whether the file systems have room for a job. */
#ifndef GK_IO_SPACE_H
#define GK_IO_SPACE_H

#include "io/output.h"

/* Adds up what the outputs are known to need on each file system. Call it before any of them is open. */
int gk_check_space(struct gk_output *const *outputs, size_t count, struct gk_error *err);

#endif
