/* gzip, compressed by the threads that write. The data is cut into blocks of a fixed size, each compressed on
 * its own, so the file is one ordinary member whose bytes do not depend on who wrote what. */
#ifndef GK_IO_GZIP_WRITER_H
#define GK_IO_GZIP_WRITER_H

#include "io/tail.h"
#include "io/turns.h"

struct gk_gzip_block;

/* Full blocks that one thread has to compress. Zeroed, there are none. */
struct gk_gzip_work {
    struct gk_gzip_block *first, *last;
};

struct gk_gzip_writer {
    struct gk_gzip_block *filling;
    uint64_t blocks;
    struct gk_turns turns; /* to write a block; and they guard the next two */
    uint32_t crc, length;
};

/* One thread at a time, in the data's order. */
int gk_gzip_add(struct gk_gzip_writer *writer, const uint8_t *bytes, size_t size, struct gk_gzip_work *work,
                struct gk_error *err);
int gk_gzip_end(struct gk_gzip_writer *writer, struct gk_gzip_work *work, struct gk_error *err);

/* Any number of threads at once. The work is freed, even on failure. */
int gk_gzip_compress(struct gk_gzip_writer *writer, struct gk_gzip_work work, struct gk_tail *tail,
                     struct gk_error *err);

#endif
