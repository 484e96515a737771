/* A stream that stays open once its header is read, so that a job can take the rest as it arrives.
 *
 * Its start is held in memory. It is then used up in one of two ways: by a pump, or by being spooled. */
#ifndef GK_IO_FEED_H
#define GK_IO_FEED_H

#include "base/buffer.h"
#include "base/digest.h"
#include "io/pump.h"

struct gk_feed {
    struct gk_stream stream; /* all of it, from its first byte */
    struct gk_stream *rest;
    struct gk_buffer head;
    size_t head_given;
    bool is_opening; /* so reads add to the head */
    bool is_used, has_ended;
    struct gk_error failure; /* that ended it early */
    struct gk_pump *pump;    /* while one runs */

    struct gk_open_options options;
    gk_end_fn *find_end;
    struct gk_digest digest; /* without a state, unless it is wanted */
    char sha256[GK_SHA256_SIZE];
};

/* Takes STREAM over if it succeeds. */
int gk_feed_create(struct gk_stream *stream, const struct gk_open_options *options, gk_end_fn *find_end,
                   struct gk_feed **out, struct gk_error *err);

/* It borrows its names. Unless the head is all that there is, it goes on for ever. */
struct gk_input gk_feed_input(struct gk_feed *feed);

/* Fails if it has been used before. */
int gk_feed_use(struct gk_feed *feed, struct gk_error *err);

/* *OUT has names of its own, which need freeing even on failure. */
int gk_feed_spool(struct gk_feed *feed, struct gk_spool *spool, struct gk_input *out, struct gk_error *err);

/* The first comes before the feed is used, and the second after. */
void gk_feed_start_hashing(struct gk_feed *feed);
int gk_feed_sha256(struct gk_feed *feed, char out[GK_SHA256_SIZE], struct gk_error *err);

void gk_feed_free(struct gk_feed *feed);

#endif
