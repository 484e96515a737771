/* Reading an input from its start, in small pieces, through a buffer. */
#ifndef GK_IO_SCANNER_H
#define GK_IO_SCANNER_H

#include "io/input.h"

struct gk_scanner {
    const struct gk_input *input;
    struct gk_reader reader;
    uint64_t position; /* of the next byte to be taken */
    size_t next, filled;
    uint8_t buffer[1 << 14];
};

static inline uint64_t gk_scanner_left(const struct gk_scanner *scanner)
{
    return scanner->input->bytes - scanner->position;
}

/* The caller has checked that SIZE bytes are left, since only it can say what was cut short. */
int gk_scan(struct gk_scanner *scanner, void *out, size_t size, struct gk_error *err);

#endif
