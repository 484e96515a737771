#include "io/archive_writer.h"

#include <archive.h>
#include <archive_entry.h>

#include "base/error.h"
#include "io/utf8_names.h"

#define WRITE_BYTES (1 << 20)

static la_ssize_t pass_on(struct archive *archive, void *context, const void *bytes, size_t size)
{
    struct gk_archive_writer *writer = context;

    (void)archive;
    /* Once it is abandoned, what libarchive flushes goes nowhere. */
    if (writer->tail &&
        (writer->is_zstd ? gk_zstd_add(&writer->zstd, bytes, size, writer->tail, &writer->failure)
                         : gk_tail_append(writer->tail, bytes, size, &writer->failure)))
        return -1;
    return (la_ssize_t)size;
}

static int check(struct gk_archive_writer *writer, bool done, struct gk_error *err)
{
    if (writer->failure.status) {
        *err = writer->failure;
        return (int)err->status;
    }
    if (!done && archive_errno(writer->archive) == ENOMEM)
        return gk_fail_memory(err);
    return done ? 0
                : gk_fail(err, GK_ESYSTEM, "%s: cannot write: %s", writer->tail->path,
                          archive_error_string(writer->archive));
}

static int set_format(struct archive *archive, enum gk_wrapping wrapping)
{
    if (wrapping == GK_WRAP_ZSTD)
        return archive_write_set_format_raw(archive);
    if (wrapping != GK_WRAP_ZIP)
        return archive_write_set_format_gnutar(archive);
    /* Deflating on one thread would take minutes, and gain a few percent. */
    return archive_write_set_format_zip(archive) || archive_write_zip_set_compression_store(archive);
}

int gk_archive_begin(struct gk_archive_writer *writer, enum gk_wrapping wrapping, struct gk_tail *tail,
                     struct gk_error *err)
{
    struct archive *archive = writer->archive = archive_write_new();

    writer->tail = tail;
    writer->is_zstd = wrapping == GK_WRAP_ZSTD || wrapping == GK_WRAP_TAR_ZSTD;
    if (!archive)
        return gk_fail_memory(err);
    writer->is_open = !set_format(archive, wrapping) &&
                      !archive_write_set_bytes_per_block(archive, WRITE_BYTES) &&
                      !archive_write_set_bytes_in_last_block(archive, 1) &&
                      !archive_write_open(archive, writer, NULL, pass_on, NULL);
    return check(writer, writer->is_open, err);
}

int gk_archive_begin_member(struct gk_archive_writer *writer, const char *name, uint64_t bytes,
                            struct gk_error *err)
{
    struct archive_entry *entry = archive_entry_new();

    if (!entry)
        return gk_fail_memory(err);
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)bytes);

    locale_t previous = gk_utf8_names_begin();
    int result = archive_write_header(writer->archive, entry);
    gk_utf8_names_end(previous);
    archive_entry_free(entry);
    return check(writer, result == ARCHIVE_OK, err);
}

int gk_archive_add(struct gk_archive_writer *writer, const void *bytes, size_t size, struct gk_error *err)
{
    return check(writer, archive_write_data(writer->archive, bytes, size) == (la_ssize_t)size, err);
}

int gk_archive_end(struct gk_archive_writer *writer, struct gk_error *err)
{
    GK_TRY(check(writer, archive_write_close(writer->archive) == ARCHIVE_OK, err));
    if (writer->is_zstd)
        GK_TRY(gk_zstd_end(&writer->zstd, writer->tail, err));
    /* Many finished shards may wait to be published together. */
    gk_archive_free(writer);
    return 0;
}

void gk_archive_free(struct gk_archive_writer *writer)
{
    writer->tail = NULL;
    /* Or libarchive would first fill out the member in hand with zeros. Only closing frees its buffers. */
    if (writer->is_open) {
        archive_write_fail(writer->archive);
        archive_write_close(writer->archive);
    }
    archive_write_free(writer->archive);
    writer->archive = NULL;
    writer->is_open = false;
    gk_zstd_free(&writer->zstd);
}
