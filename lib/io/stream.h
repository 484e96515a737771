/* Bytes that can only be read in order. Each layer of a wrapped input is one, over the layer below. */
#ifndef GK_IO_STREAM_H
#define GK_IO_STREAM_H

#include "io/input.h"

#define GK_STREAM_BYTES ((size_t)1 << 18)

struct gk_stream {
    const char *name; /* for messages */

    /* Gives at least one byte, unless the stream has ended. */
    int (*pull)(struct gk_stream *stream, void *out, size_t room, size_t *got, struct gk_error *err);

    /* If its bytes are just those of an input, from its start, then they can be used in place. */
    const struct gk_input *whole;

    struct gk_stream *below;                   /* NULL, or what it decompresses */
    void (*release)(struct gk_stream *stream); /* frees this layer */
    bool is_taken;

    char start[GK_SNIFF_BYTES];
    size_t sniffed, given;
};

/* Looks at the first bytes, which are still read afterwards. */
int gk_stream_sniff(struct gk_stream *stream, struct gk_text *out, struct gk_error *err);
int gk_stream_read(struct gk_stream *stream, void *out, size_t room, size_t *got, struct gk_error *err);

/* Reads what is left, since a checksum is checked only at the end. */
int gk_stream_drain(struct gk_stream *stream, struct gk_error *err);

/* The same for each layer of compression that STREAM has. */
int gk_stream_drain_layers(struct gk_stream *stream, struct gk_error *err);

/* A stream lasts only for the call that is given it, unless that takes it, with the layers below. They then
 * have NAME, and last until they are closed. A member of an archive cannot be taken. */
void gk_stream_take(struct gk_stream *stream, const char *name);
void gk_stream_close(struct gk_stream *stream);

/* For a layer's maker, after the call, which gave STATUS. Unless the layer was taken, it is freed, and first
 * drained if it decompresses. */
int gk_stream_end(struct gk_stream *stream, int status, struct gk_error *err);

/* Each calls USE with the stream that is within BELOW. */
typedef int gk_stream_fn(void *context, struct gk_stream *stream, struct gk_error *err);
int gk_with_gunzipped(struct gk_stream *below, gk_stream_fn *use, void *context, struct gk_error *err);
int gk_with_unzstd(struct gk_stream *below, gk_stream_fn *use, void *context, struct gk_error *err);
int gk_with_unxz(struct gk_stream *below, gk_stream_fn *use, void *context, struct gk_error *err);

/* Calls USE for each regular file of a tar or zip archive. Its stream has the member's own name. */
int gk_for_each_member(struct gk_stream *below, gk_stream_fn *use, void *context, struct gk_error *err);

/* How much may follow a model or an archive in a stream. */
#define GK_MOST_TRAILING_BYTES ((uint64_t)16 << 20)

int gk_refuse_trailing(const char *name, struct gk_error *err);

#endif
