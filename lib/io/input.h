/* Input files. A model can have more of them than may be open at once, so a file is remembered by its
 * path and identity, opened when needed, and refused if it has changed in between. */
#ifndef GK_IO_INPUT_H
#define GK_IO_INPUT_H

#include <sys/stat.h>

#include "ggufkit.h"

struct gk_feed;

struct gk_input {
    char *path;
    char *location; /* where it is opened: the path, unless the file has yet to get that */
    uint64_t bytes;
    dev_t device;
    ino_t inode;
    struct timespec modified;
    uint64_t file_bytes;

    /* It may be a range of that file, or of several that are joined. */
    uint64_t start;
    const struct gk_input *parts;
    bool is_private; /* the file has no name, and grows */
    bool is_member;  /* of an archive */

    /* It may be no file at all, but a stream that is still to come. */
    struct gk_feed *feed;
    int (*read_feed)(struct gk_feed *feed, uint64_t offset, void *out, size_t size, struct gk_error *err);
};

/* Holds the last input read open. One for each thread. Zeroed, it holds none. */
struct gk_reader {
    const struct gk_input *input;
    int fd;
};

int gk_input_init(struct gk_input *input, const char *path, struct gk_error *err);
int gk_input_init_at(struct gk_input *input, const char *path, const char *location, struct gk_error *err);
/* *OUT has names of its own. */
int gk_input_copy(const struct gk_input *input, struct gk_input *out, struct gk_error *err);
void gk_input_free(struct gk_input *input);
bool gk_input_is(const struct gk_input *input, const struct stat *file);
int gk_input_check_unchanged(const struct gk_input *input, struct gk_error *err);

#define GK_SNIFF_BYTES 512

/* It borrows the names of WHOLE. */
struct gk_input gk_input_range(const struct gk_input *whole, uint64_t start, uint64_t bytes);

/* Puts the first bytes in START. */
int gk_input_sniff(const struct gk_input *input, char start[GK_SNIFF_BYTES], struct gk_text *out,
                   struct gk_error *err);

/* Reads exactly SIZE bytes. */
int gk_read(struct gk_reader *reader, const struct gk_input *input, uint64_t offset, void *out, size_t size,
            struct gk_error *err);
void gk_reader_close(struct gk_reader *reader);

/* Likewise from an open file, which messages call NAME. */
int gk_read_at(int fd, const char *name, uint64_t offset, void *out, size_t size, struct gk_error *err);

/* Moves *END back over the zero bytes before it, but not past FLOOR. */
int gk_skip_zeros_back(struct gk_reader *reader, const struct gk_input *input, uint64_t floor, uint64_t *end,
                       struct gk_error *err);

/* How many threads may each hold READERS open, within the limit on open files. At least one. */
unsigned gk_most_reading_threads(unsigned readers);

#endif
