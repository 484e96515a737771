#include "io/sink.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/util.h"
#include "io/archive_writer.h"
#include "io/gzip_writer.h"

struct gk_sink {
    enum gk_wrapping wrapping;
    const struct gk_member *members;
    size_t member_count;
    bool is_plain; /* its pieces are written where they belong, and only hashed in order */

    struct gk_turns turns; /* by offset; they guard the rest */
    size_t begun;          /* members */
    uint64_t member_end, position;
    struct gk_gzip_writer gzip;
    struct gk_archive_writer archive;
    struct gk_tail tail;
};

/* In an archive, and not compressed. */
static bool is_stored(const struct gk_sink *sink)
{
    return sink->wrapping == GK_WRAP_TAR || sink->wrapping == GK_WRAP_ZIP;
}

static int open_sink(struct gk_sink *sink, bool hashed, struct gk_error *err)
{
    bool is_stdout = strcmp(sink->tail.path, "-") == 0;

    sink->is_plain = sink->wrapping == GK_WRAP_NONE && !is_stdout;
    if (is_stdout && isatty(STDOUT_FILENO))
        return gk_fail(err, GK_EUSAGE, "standard output is a terminal; name a file, or a pipe to write to");
    if (!is_stdout)
        GK_TRY(gk_output_create(sink->tail.path, sink->is_plain ? sink->members->bytes : 0,
                                &sink->tail.output, err));
    for (size_t i = 0; !is_stdout && is_stored(sink) && i < sink->member_count; i++)
        sink->tail.output->least_bytes += sink->members[i].bytes;
    if (hashed && (sink->tail.digest = gk_digest_begin()).failed)
        return gk_fail_memory(err);
    if (sink->wrapping == GK_WRAP_NONE || sink->wrapping == GK_WRAP_GZIP)
        return 0;
    return gk_archive_begin(&sink->archive, sink->wrapping, &sink->tail, err);
}

int gk_sink_create(const char *path, enum gk_wrapping wrapping, const struct gk_member *members, size_t count,
                   bool hashed, struct gk_sink **out, struct gk_error *err)
{
    struct gk_sink *sink = malloc(sizeof *sink);

    if (!sink)
        return gk_fail_memory(err);
    *sink = (struct gk_sink){ .wrapping = wrapping,
                              .members = members,
                              .member_count = count,
                              .turns = GK_TURNS_INITIALIZER,
                              .gzip.turns = GK_TURNS_INITIALIZER,
                              .tail.path = path };

    int status = open_sink(sink, hashed, err);
    if (status)
        gk_sink_close(sink);
    else
        *out = sink;
    return status;
}

static bool is_ordered(const struct gk_sink *sink)
{
    return !sink->is_plain || sink->tail.digest.state;
}

static int add(struct gk_sink *sink, const uint8_t *bytes, size_t size, struct gk_gzip_work *work,
               struct gk_error *err)
{
    sink->position += size;
    if (sink->is_plain) {
        gk_digest_add(&sink->tail.digest, bytes, size);
        return 0;
    }
    if (sink->wrapping == GK_WRAP_NONE)
        return gk_tail_append(&sink->tail, bytes, size, err);
    return sink->wrapping == GK_WRAP_GZIP ? gk_gzip_add(&sink->gzip, bytes, size, work, err)
                                          : gk_archive_add(&sink->archive, bytes, size, err);
}

/* Supplies what is not data, up to END. */
static int fill(struct gk_sink *sink, uint64_t end, struct gk_gzip_work *work, struct gk_error *err)
{
    static const uint8_t zeros[4096];

    while (sink->position < end) {
        if (sink->position < sink->member_end) {
            GK_TRY(add(sink, zeros, GK_MIN(sizeof zeros, GK_MIN(end, sink->member_end) - sink->position),
                       work, err));
            continue;
        }

        const struct gk_member *member = &sink->members[sink->begun++];
        sink->member_end += member->bytes;
        if (sink->archive.archive)
            GK_TRY(gk_archive_begin_member(&sink->archive, member->name, member->bytes, err));
        GK_TRY(add(sink, member->header.bytes, member->header.size, work, err));
    }
    return 0;
}

/* After a turn that ended with STATUS. This is the slow part of gzip, so no other thread waits for it. */
static int compress(struct gk_sink *sink, struct gk_gzip_work work, int status, struct gk_error *err)
{
    struct gk_error ignored;

    if (status)
        gk_sink_abandon(sink);

    int compressed = gk_gzip_compress(&sink->gzip, work, &sink->tail, status ? &ignored : err);
    return status ? status : compressed;
}

int gk_sink_write(struct gk_sink *sink, struct gk_piece piece, struct gk_error *err)
{
    struct gk_gzip_work work = { 0 };

    if (sink->is_plain)
        GK_TRY(gk_output_write(sink->tail.output, piece.offset, piece.bytes, piece.size, err));
    if (!is_ordered(sink) || !gk_turn_await(&sink->turns, piece.after))
        return 0;

    int status = fill(sink, piece.offset, &work, err);
    if (!status)
        status = add(sink, piece.bytes, piece.size, &work, err);
    if (!status)
        gk_turn_pass(&sink->turns, sink->position);
    return compress(sink, work, status, err);
}

void gk_sink_abandon(struct gk_sink *sink)
{
    gk_turns_abandon(&sink->turns);
    gk_turns_abandon(&sink->gzip.turns);
}

int gk_sink_finish(struct gk_sink *sink, uint64_t *bytes, char sha256[GK_SHA256_SIZE], struct gk_error *err)
{
    struct gk_gzip_work work = { 0 };
    uint64_t end = 0;

    for (size_t i = 0; i < sink->member_count; i++)
        end += sink->members[i].bytes;

    int status = is_ordered(sink) ? fill(sink, end, &work, err) : 0;
    if (!status && sink->wrapping == GK_WRAP_GZIP)
        status = gk_gzip_end(&sink->gzip, &work, err);
    GK_TRY(compress(sink, work, status, err));
    if (sink->archive.archive)
        GK_TRY(gk_archive_end(&sink->archive, err));

    /* The header goes last, so that what a kill leaves under a hidden name is never taken for a model. */
    if (sink->is_plain)
        GK_TRY(gk_output_write(sink->tail.output, 0, sink->members->header.bytes, sink->members->header.size,
                               err));
    *bytes = sink->is_plain ? end : sink->tail.bytes;
    return sink->tail.digest.state ? gk_digest_end(&sink->tail.digest, sha256, err) : 0;
}

struct gk_output *gk_sink_output(const struct gk_sink *sink)
{
    return sink->tail.output;
}

void gk_sink_close(struct gk_sink *sink)
{
    if (!sink)
        return;
    gk_archive_free(&sink->archive);
    free(sink->gzip.filling);
    gk_digest_free(&sink->tail.digest);
    gk_output_close(sink->tail.output);
    free(sink);
}
