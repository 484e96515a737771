/* tar and zip, and zstd with or without tar. Nothing in them tells when, where or by whom they were made. */
#ifndef GK_IO_ARCHIVE_WRITER_H
#define GK_IO_ARCHIVE_WRITER_H

#include "io/wrapping.h"
#include "io/zstd_writer.h"

struct gk_archive_writer {
    struct archive *archive;
    struct gk_tail *tail;
    bool is_open, is_zstd;
    struct gk_zstd_writer zstd;
    struct gk_error failure; /* of the tail */
};

/* On failure it still needs freeing. */
int gk_archive_begin(struct gk_archive_writer *writer, enum gk_wrapping wrapping, struct gk_tail *tail,
                     struct gk_error *err);
int gk_archive_begin_member(struct gk_archive_writer *writer, const char *name, uint64_t bytes,
                            struct gk_error *err);
int gk_archive_add(struct gk_archive_writer *writer, const void *bytes, size_t size, struct gk_error *err);
int gk_archive_end(struct gk_archive_writer *writer, struct gk_error *err);
void gk_archive_free(struct gk_archive_writer *writer);

#endif
