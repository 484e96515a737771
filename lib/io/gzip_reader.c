/* gzip is zlib's job, because libarchive does not check its CRC. */
#include <stdlib.h>
#include <zlib.h>

#include "base/error.h"
#include "io/stream.h"

#define GZIP_ONLY (16 + 15)

struct gunzip {
    struct gk_stream stream;
    z_stream zlib;
    bool between_members;
    uint8_t packed[GK_STREAM_BYTES];
};

static int inflate_some(struct gunzip *gunzip, struct gk_error *err)
{
    z_stream *zlib = &gunzip->zlib;

    /* Tape tools pad with zeros, which gzip lets pass. */
    while (gunzip->between_members && zlib->avail_in && !*zlib->next_in)
        zlib->next_in++, zlib->avail_in--;
    if (!zlib->avail_in)
        return 0;

    int result = inflate(zlib, Z_NO_FLUSH);
    if (result == Z_MEM_ERROR)
        return gk_fail_memory(err);
    if (result != Z_OK && result != Z_STREAM_END)
        return gk_fail(err, GK_EWRAPPING,
                       "%s: its gzip data is damaged, or fails its CRC (%s); download it again",
                       gunzip->stream.name, zlib->msg ? zlib->msg : "no reason given");
    gunzip->between_members = result == Z_STREAM_END;
    if (gunzip->between_members)
        inflateReset(zlib);
    return 0;
}

static int pull(struct gk_stream *stream, void *out, size_t room, size_t *got, struct gk_error *err)
{
    struct gunzip *gunzip = (struct gunzip *)stream;
    z_stream *zlib = &gunzip->zlib;

    zlib->next_out = out;
    zlib->avail_out = (uInt)room;
    while (zlib->avail_out == room) {
        if (!zlib->avail_in) {
            size_t packed;

            GK_TRY(gk_stream_read(stream->below, gunzip->packed, sizeof gunzip->packed, &packed, err));
            if (!packed && gunzip->between_members)
                break;
            if (!packed)
                return gk_fail(err, GK_EWRAPPING, "%s: its gzip data is truncated; download it again",
                               stream->name);
            zlib->next_in = gunzip->packed;
            zlib->avail_in = (uInt)packed;
        }
        GK_TRY(inflate_some(gunzip, err));
    }
    *got = room - zlib->avail_out;
    return 0;
}

static void release(struct gk_stream *stream)
{
    inflateEnd(&((struct gunzip *)stream)->zlib);
    free(stream);
}

int gk_with_gunzipped(struct gk_stream *below, gk_stream_fn *use, void *context, struct gk_error *err)
{
    struct gunzip *gunzip = calloc(1, sizeof *gunzip);

    if (!gunzip || inflateInit2(&gunzip->zlib, GZIP_ONLY) != Z_OK) {
        free(gunzip);
        return gk_fail_memory(err);
    }
    gunzip->stream =
        (struct gk_stream){ .name = below->name, .pull = pull, .below = below, .release = release };
    return gk_stream_end(&gunzip->stream, use(context, &gunzip->stream, err), err);
}
