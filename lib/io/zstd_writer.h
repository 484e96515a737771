/* zstd with a checksum, which the filter of libarchive 3.6 cannot write. */
#ifndef GK_IO_ZSTD_WRITER_H
#define GK_IO_ZSTD_WRITER_H

#include "io/tail.h"

/* Zeroed, it is ready. It takes its memory with the first bytes. */
struct gk_zstd_writer {
    struct ZSTD_CCtx_s *context;
    void *packed;
};

int gk_zstd_add(struct gk_zstd_writer *writer, const void *bytes, size_t size, struct gk_tail *tail,
                struct gk_error *err);
int gk_zstd_end(struct gk_zstd_writer *writer, struct gk_tail *tail, struct gk_error *err);
void gk_zstd_free(struct gk_zstd_writer *writer);

#endif
