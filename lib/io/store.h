/* What a model's inputs stand on: the files that the user named, and a spool for what had to be unpacked. */
#ifndef GK_IO_STORE_H
#define GK_IO_STORE_H

#include "base/buffer.h"
#include "io/feed.h"

/* Zeroed, it is empty. */
struct gk_store {
    struct gk_buffer files; /* struct gk_input: one for each file on the disk */
    struct gk_buffer parts; /* struct gk_input *: arrays that joined inputs point at */
    struct gk_spool spool;
    struct gk_feed *feed; /* NULL unless a stream was left open */
    bool may_stream;      /* so that one may be */
    bool has_pipe;
    bool has_other_members; /* an archive holds more than the model */
};

const struct gk_input *gk_store_file(const struct gk_store *store, size_t index);
bool gk_store_has(const struct gk_store *store, const char *path);

/* Notes a file that was read by other means. */
int gk_store_add(struct gk_store *store, const struct gk_input *input, struct gk_error *err);

/* Calls USE with the bytes of PATH, which is at LOCATION: standard input, a pipe, a file, or all the parts of
 * a file that was cut up. */
int gk_store_open(struct gk_store *store, const char *path, const char *location, gk_stream_fn *use,
                  void *context, struct gk_error *err);

int gk_store_check_unchanged(const struct gk_store *store, struct gk_error *err);
void gk_store_free(struct gk_store *store);

#endif
