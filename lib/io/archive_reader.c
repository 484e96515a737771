/* xz, tar and zip, by libarchive. */
#include <archive.h>
#include <archive_entry.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "io/stream.h"
#include "io/utf8_names.h"

struct reading {
    struct gk_stream member, *below;
    struct archive *archive;
    struct gk_error failure; /* of the stream below */
    struct gk_reader reader; /* where that can be used in place */
    uint64_t position;
    bool ran_out;      /* the last read below found nothing */
    bool is_encrypted; /* the member */
    uint64_t member_position;
    uint8_t packed[GK_STREAM_BYTES];
};

static la_ssize_t feed(struct archive *archive, void *context, const void **bytes)
{
    struct reading *reading = context;
    const struct gk_input *whole = reading->below->whole;
    size_t got = whole ? GK_MIN(sizeof reading->packed, whole->bytes - reading->position) : 0;

    (void)archive;
    *bytes = reading->packed;
    if (whole ? gk_read(&reading->reader, whole, reading->position, reading->packed, got, &reading->failure)
              : gk_stream_read(reading->below, reading->packed, sizeof reading->packed, &got,
                               &reading->failure))
        return -1;
    reading->position += got;
    reading->ran_out = !got;
    return (la_ssize_t)got;
}

static la_int64_t skip(struct archive *archive, void *context, la_int64_t wanted)
{
    struct reading *reading = context;
    const struct gk_input *whole = reading->below->whole;
    uint64_t skipped = whole ? GK_MIN((uint64_t)wanted, whole->bytes - reading->position) : 0;

    (void)archive;
    reading->position += skipped;
    return (la_int64_t)skipped;
}

static la_int64_t seek(struct archive *archive, void *context, la_int64_t offset, int whence)
{
    struct reading *reading = context;
    uint64_t size = reading->below->whole->bytes;
    uint64_t from = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? reading->position : size;

    (void)archive;
    reading->position = GK_MIN(from + (uint64_t)offset, size);
    reading->ran_out = false;
    return (la_int64_t)reading->position;
}

static bool is_zip(const struct reading *reading)
{
    return (archive_format(reading->archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_ZIP;
}

/* libarchive has one error code for what is damaged and what it lacks. */
static int fail(const struct reading *reading, struct gk_error *err)
{
    const char *why = archive_error_string(reading->archive), *name = reading->below->name;

    if (!why)
        why = "it is truncated or damaged";
    if (reading->failure.status) {
        *err = reading->failure;
        return (int)err->status;
    }
    if (archive_errno(reading->archive) == ENOMEM)
        return gk_fail_memory(err);
    if (reading->is_encrypted)
        return gk_fail(err, GK_EUNSUPPORTED,
                       "%s: its member %s is encrypted; unpack it first, with its password", name,
                       reading->member.name);
    if (gk_text_starts_with(gk_text_of(why), "Unsupported ZIP compression method"))
        return gk_fail(err, GK_EUNSUPPORTED,
                       "%s: its member %s is compressed by a method that is not read, such as Deflate64; "
                       "unpack it first, with 7z or unzip (%s)",
                       name, reading->member.name, why);
    if (reading->ran_out)
        return gk_fail(err, GK_EWRAPPING, "%s: is cut short; download it again", name);
    /* Only the directory at the end says how wide the sizes after such a member are. */
    if (is_zip(reading) && !reading->below->whole && gk_text_contains(gk_text_of(why), "wrong size") &&
        reading->member_position + GK_STREAM_BYTES > UINT32_MAX)
        return gk_fail(err, GK_EUNSUPPORTED,
                       "%s: this zip gives sizes over 4 GiB only at its end; save it as a plain file first",
                       name);
    return gk_fail(err, GK_EWRAPPING, "%s: cannot be unpacked: %.*s; download it again", name,
                   (int)strcspn(why, "\n"), why);
}

static int pull(struct gk_stream *stream, void *out, size_t room, size_t *got, struct gk_error *err)
{
    struct reading *reading = (struct reading *)stream;
    la_ssize_t size = archive_read_data(reading->archive, out, room);

    if (size < 0)
        return fail(reading, err);
    *got = (size_t)size;
    reading->member_position += *got;
    return 0;
}

static void release(struct gk_stream *stream)
{
    struct reading *reading = (struct reading *)stream;

    archive_read_free(reading->archive);
    gk_reader_close(&reading->reader);
    free(reading);
}

/* A plain tar file has its members' bytes as they are. */
static int use_member(struct reading *reading, struct archive_entry *entry, gk_stream_fn *use, void *context,
                      struct gk_error *err)
{
    const struct gk_input *whole = reading->below->whole;
    uint64_t start = (uint64_t)archive_filter_bytes(reading->archive, 0),
             bytes = (uint64_t)archive_entry_size(entry);
    struct gk_input range;

    if (whole && (archive_format(reading->archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
        !archive_entry_sparse_count(entry)) {
        if (bytes > whole->bytes - start)
            return gk_fail(err, GK_ETRUNCATED, "%s: is truncated within its member %s; download it again",
                           reading->below->name, reading->member.name);
        range = gk_input_range(whole, start, bytes);
        reading->member.whole = &range;
    }

    int status = use(context, &reading->member, err);
    reading->member.whole = NULL;
    return status;
}

static int read_members(struct reading *reading, bool raw, gk_stream_fn *use, void *context,
                        struct gk_error *err)
{
    struct archive *archive = reading->archive;
    struct archive_entry *entry;

    if (raw ? archive_read_support_filter_xz(archive) || archive_read_support_format_raw(archive)
            : archive_read_support_format_tar(archive) || archive_read_support_format_zip(archive))
        return gk_fail(err, GK_EUNSUPPORTED, "%s: this libarchive cannot unpack it", reading->below->name);
    /* A zip's directory is at its end. Without it, the members are read as they come. */
    if (reading->below->whole && !raw)
        archive_read_set_seek_callback(archive, seek);
    if (archive_read_open2(archive, reading, NULL, feed, skip, NULL))
        return fail(reading, err);
    for (int result; (result = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF;) {
        /* It warns of a name that is not in the locale's encoding. */
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return fail(reading, err);

        const char *name = raw ? reading->below->name : archive_entry_pathname(entry);
        reading->member = (struct gk_stream){
            .name = name ? name : "", .pull = pull, .below = raw ? reading->below : NULL, .release = release
        };
        reading->member_position = 0;
        reading->is_encrypted = archive_entry_is_encrypted(entry);
        if (archive_entry_filetype(entry) == AE_IFREG)
            GK_TRY(use_member(reading, entry, use, context, err));
        if (raw)
            break;
    }
    return 0;
}

static int read_archive(struct gk_stream *below, bool raw, gk_stream_fn *use, void *context,
                        struct gk_error *err)
{
    struct reading *reading = calloc(1, sizeof *reading);

    if (!reading)
        return gk_fail_memory(err);
    reading->member.release = release;
    reading->below = below;
    reading->archive = archive_read_new();

    locale_t previous = gk_utf8_names_begin();
    int status = reading->archive ? read_members(reading, raw, use, context, err) : gk_fail_memory(err);
    gk_utf8_names_end(previous);
    return gk_stream_end(&reading->member, status, err);
}

int gk_with_unxz(struct gk_stream *below, gk_stream_fn *use, void *context, struct gk_error *err)
{
    return read_archive(below, true, use, context, err);
}

int gk_for_each_member(struct gk_stream *below, gk_stream_fn *use, void *context, struct gk_error *err)
{
    return read_archive(below, false, use, context, err);
}
