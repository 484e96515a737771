#include "io/feed.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"

static int pull_rest(struct gk_feed *feed, void *out, size_t room, size_t *got, struct gk_error *err)
{
    *got = 0;
    if (!feed->failure.status && !feed->has_ended &&
        !gk_stream_read(feed->rest, out, room, got, &feed->failure) && !*got)
        feed->has_ended = !gk_stream_drain_layers(feed->rest, &feed->failure);
    if (feed->failure.status)
        *err = feed->failure;
    return (int)feed->failure.status;
}

static int pull(struct gk_stream *stream, void *out, size_t room, size_t *got, struct gk_error *err)
{
    struct gk_feed *feed = (struct gk_feed *)stream;

    if (feed->head_given < feed->head.size) {
        *got = GK_MIN(room, feed->head.size - feed->head_given);
        memcpy(out, feed->head.bytes + feed->head_given, *got);
        feed->head_given += *got;
    } else {
        gk_buffer_free(&feed->head);
        GK_TRY(pull_rest(feed, out, room, got, err));
    }
    if (feed->digest.state)
        gk_digest_add(&feed->digest, out, *got);
    return 0;
}

int gk_feed_create(struct gk_stream *stream, const struct gk_open_options *options, gk_end_fn *find_end,
                   struct gk_feed **out, struct gk_error *err)
{
    const char *folder = gk_spool_folder(options);
    size_t name_size = strlen(stream->name) + 1, folder_size = strlen(folder) + 1;
    struct gk_feed *feed = calloc(1, sizeof *feed + name_size + folder_size);

    if (!feed)
        return gk_fail_memory(err);

    char *texts = (char *)(feed + 1);
    feed->stream = (struct gk_stream){ .name = memcpy(texts, stream->name, name_size), .pull = pull };
    feed->options = (struct gk_open_options){ .temp_dir = memcpy(texts + name_size, folder, folder_size),
                                              .notify = options->notify,
                                              .context = options->context };
    feed->rest = stream;
    feed->find_end = find_end;
    feed->is_opening = true;
    gk_stream_take(stream, feed->stream.name);
    *out = feed;
    return 0;
}

static int extend_head(struct gk_feed *feed, uint64_t bytes, struct gk_error *err)
{
    while (feed->head.size < bytes) {
        uint8_t *room = gk_buffer_extend(&feed->head, GK_STREAM_BYTES);
        size_t got;

        if (!room)
            return gk_fail_memory(err);

        int status = pull_rest(feed, room, GK_STREAM_BYTES, &got, err);
        feed->head.size -= GK_STREAM_BYTES - (status ? 0 : got);
        GK_TRY(status);
        if (!got)
            return gk_fail(err, GK_ETRUNCATED, "%s: is truncated; download it again", feed->stream.name);
    }
    return 0;
}

static int read_feed(struct gk_feed *feed, uint64_t offset, void *out, size_t size, struct gk_error *err)
{
    if (!size)
        return 0;
    if (feed->pump)
        return gk_pump_read(feed->pump, offset, out, size, err);
    if (feed->is_opening)
        GK_TRY(extend_head(feed, offset + size, err));
    if (offset + size > feed->head.size)
        return gk_fail(err, GK_EUSAGE, "%s: is read as it arrives, and so not at will; spool it first",
                       feed->stream.name);
    memcpy(out, feed->head.bytes + offset, size);
    return 0;
}

struct gk_input gk_feed_input(struct gk_feed *feed)
{
    return (struct gk_input){ .path = (char *)feed->stream.name,
                              .location = (char *)"",
                              .bytes = feed->has_ended ? feed->head.size : INT64_MAX,
                              .is_private = true,
                              .feed = feed,
                              .read_feed = read_feed };
}

int gk_feed_use(struct gk_feed *feed, struct gk_error *err)
{
    if (feed->is_used)
        return gk_fail(err, GK_EUSAGE, "%s: was read as it arrived, and cannot be read again",
                       feed->stream.name);
    feed->is_used = true;
    return 0;
}

int gk_feed_spool(struct gk_feed *feed, struct gk_spool *spool, struct gk_input *out, struct gk_error *err)
{
    GK_TRY(gk_feed_use(feed, err));
    return gk_spool_keep(spool, &feed->stream, feed->stream.name, &feed->options, feed->find_end, out, err);
}

void gk_feed_start_hashing(struct gk_feed *feed)
{
    if (!feed->is_used && !feed->digest.state)
        feed->digest = gk_digest_begin();
}

int gk_feed_sha256(struct gk_feed *feed, char out[GK_SHA256_SIZE], struct gk_error *err)
{
    if (!*feed->sha256 && (feed->digest.failed || (feed->digest.state && feed->is_used && feed->has_ended)))
        GK_TRY(gk_digest_end(&feed->digest, feed->sha256, err));
    if (!*feed->sha256)
        return gk_fail(err, GK_EUSAGE, "%s: can be hashed only while it is read to its end",
                       feed->stream.name);
    memcpy(out, feed->sha256, GK_SHA256_SIZE);
    return 0;
}

void gk_feed_free(struct gk_feed *feed)
{
    if (!feed)
        return;
    gk_stream_close(feed->rest);
    gk_buffer_free(&feed->head);
    gk_digest_free(&feed->digest);
    free(feed);
}
