#include "io/stream.h"

#include <string.h>

#include "base/error.h"
#include "base/util.h"

int gk_stream_sniff(struct gk_stream *stream, struct gk_text *out, struct gk_error *err)
{
    for (size_t got = 1; got && stream->sniffed < GK_SNIFF_BYTES; stream->sniffed += got)
        GK_TRY(stream->pull(stream, stream->start + stream->sniffed, GK_SNIFF_BYTES - stream->sniffed, &got,
                            err));
    *out = (struct gk_text){ stream->start, stream->sniffed };
    return 0;
}

int gk_stream_read(struct gk_stream *stream, void *out, size_t room, size_t *got, struct gk_error *err)
{
    if (stream->given == stream->sniffed)
        return stream->pull(stream, out, room, got, err);
    *got = GK_MIN(room, stream->sniffed - stream->given);
    memcpy(out, stream->start + stream->given, *got);
    stream->given += *got;
    return 0;
}

int gk_refuse_trailing(const char *name, struct gk_error *err)
{
    return gk_fail(err, GK_ELIMIT,
                   "%s: what follows its data exceeds the limit of %" PRIu64
                   " bytes; if it is sound, unpack it first",
                   name, GK_MOST_TRAILING_BYTES);
}

int gk_stream_drain(struct gk_stream *stream, struct gk_error *err)
{
    char rest[1 << 14];

    for (size_t got = 1, drained = 0; got && !stream->whole; drained += got) {
        if (drained > GK_MOST_TRAILING_BYTES)
            return gk_refuse_trailing(stream->name, err);
        GK_TRY(gk_stream_read(stream, rest, sizeof rest, &got, err));
    }
    return 0;
}

int gk_stream_drain_layers(struct gk_stream *stream, struct gk_error *err)
{
    for (; stream->below; stream = stream->below)
        GK_TRY(gk_stream_drain(stream, err));
    return 0;
}

void gk_stream_take(struct gk_stream *stream, const char *name)
{
    for (; stream; stream = stream->below) {
        stream->name = name;
        stream->is_taken = true;
    }
}

void gk_stream_close(struct gk_stream *stream)
{
    for (struct gk_stream *below; stream; stream = below) {
        below = stream->below;
        stream->release(stream);
    }
}

int gk_stream_end(struct gk_stream *stream, int status, struct gk_error *err)
{
    if (stream->is_taken)
        return status;
    if (!status && stream->below)
        status = gk_stream_drain(stream, err);
    stream->release(stream);
    return status;
}
