/* The last stop of bytes that go out in order: they are counted, hashed if that is wanted, and written. */
#ifndef GK_IO_TAIL_H
#define GK_IO_TAIL_H

#include "base/digest.h"
#include "io/output.h"

struct gk_tail {
    const char *path;
    struct gk_output *output; /* NULL for standard output */
    struct gk_digest digest;  /* without a state, unless it is wanted */
    uint64_t bytes;
};

int gk_tail_append(struct gk_tail *tail, const void *bytes, size_t size, struct gk_error *err);

#endif
