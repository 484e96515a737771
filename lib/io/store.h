/* What a model's inputs stand on: the files that the user named, and a spool for what had to be unpacked. */
#ifndef GK_IO_STORE_H
#define GK_IO_STORE_H

#include "base/buffer.h"
#include "io/stream.h"

/* Zeroed, it is empty. */
struct gk_store {
    struct gk_buffer files; /* struct gk_input: one for each file on the disk */
    struct gk_buffer parts; /* struct gk_input *: arrays that joined inputs point at */
    bool has_pipe;

    char spool_location[32]; /* empty until there is one */
    int spool;
    uint64_t spool_bytes;
};

const struct gk_input *gk_store_file(const struct gk_store *store, size_t index);
bool gk_store_has(const struct gk_store *store, const char *path);

/* Calls USE with the bytes of PATH, which is at LOCATION: standard input, a pipe, a file, or all the parts of
 * a file that was cut up. */
int gk_store_open(struct gk_store *store, const char *path, const char *location, gk_stream_fn *use,
                  void *context, struct gk_error *err);

/* Where the data ends, by the header at the start of what has come so far; GK_ETRUNCATED if that is not all
 * there. */
typedef int gk_end_fn(const struct gk_input *start, const struct gk_open_options *options, uint64_t *end,
                      struct gk_error *err);

/* Makes an input of the stream, under NAME: in place if that can be, and otherwise in the spool. */
int gk_store_keep(struct gk_store *store, struct gk_stream *stream, const char *name,
                  const struct gk_open_options *options, gk_end_fn *find_end, struct gk_input *out,
                  struct gk_error *err);

int gk_store_check_unchanged(const struct gk_store *store, struct gk_error *err);
void gk_store_free(struct gk_store *store);

#endif
