/* zstd is libzstd's job, because libarchive refuses the windows of zstd --long=28 and up. */
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/error.h"
#include "io/stream.h"

struct unzstd {
    struct gk_stream stream;
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer in;
    bool between_frames;
    uint8_t packed[GK_STREAM_BYTES];
};

static int fail(const char *name, size_t result, struct gk_error *err)
{
    switch (ZSTD_getErrorCode(result)) {
    case ZSTD_error_memory_allocation:
        return gk_fail(err, GK_ENOMEM, "%s: out of memory for its zstd window, which may take 2 GiB", name);
    case ZSTD_error_dictionary_wrong:
        return gk_fail(err, GK_EUNSUPPORTED, "%s: needs a zstd dictionary; unpack it first, with zstd -D",
                       name);
    default:
        return gk_fail(err, GK_EWRAPPING, "%s: cannot be unpacked: zstd: %s; download it again", name,
                       ZSTD_getErrorName(result));
    }
}

static int pull(struct gk_stream *stream, void *out, size_t room, size_t *got, struct gk_error *err)
{
    struct unzstd *unzstd = (struct unzstd *)stream;
    ZSTD_outBuffer unpacked = { out, room, 0 };
    ZSTD_inBuffer *in = &unzstd->in;

    while (!unpacked.pos) {
        if (in->pos == in->size) {
            *in = (ZSTD_inBuffer){ unzstd->packed, 0, 0 };
            GK_TRY(gk_stream_read(stream->below, unzstd->packed, sizeof unzstd->packed, &in->size, err));
        }
        if (!in->size && unzstd->between_frames)
            break;

        /* Even with no more input, it may have output left. */
        size_t result = ZSTD_decompressStream(unzstd->zstd, &unpacked, in);
        if (ZSTD_isError(result))
            return fail(stream->name, result, err);
        unzstd->between_frames = !result;
        if (!in->size && !unpacked.pos && result)
            return gk_fail(err, GK_EWRAPPING, "%s: its zstd data is truncated; download it again",
                           stream->name);
    }
    *got = unpacked.pos;
    return 0;
}

static void release(struct gk_stream *stream)
{
    ZSTD_freeDCtx(((struct unzstd *)stream)->zstd);
    free(stream);
}

int gk_with_unzstd(struct gk_stream *below, gk_stream_fn *use, void *context, struct gk_error *err)
{
    struct unzstd *unzstd = calloc(1, sizeof *unzstd);

    if (!unzstd || !(unzstd->zstd = ZSTD_createDCtx())) {
        free(unzstd);
        return gk_fail_memory(err);
    }
    ZSTD_DCtx_setParameter(unzstd->zstd, ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    unzstd->stream =
        (struct gk_stream){ .name = below->name, .pull = pull, .below = below, .release = release };
    return gk_stream_end(&unzstd->stream, use(context, &unzstd->stream, err), err);
}
