#include "io/store.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/error.h"
#include "base/number.h"
#include "base/util.h"

#define MOST_PARTS 9999

/* The most that Linux gives a user by default. */
#define PIPE_BYTES (1 << 20)

struct file_stream {
    struct gk_stream stream;
    struct gk_input input;
    struct gk_reader reader;
    uint64_t position;
    int pipe;
    bool owns_pipe;
};

const struct gk_input *gk_store_file(const struct gk_store *store, size_t index)
{
    return index < store->files.size / sizeof(struct gk_input) ? (struct gk_input *)store->files.bytes + index
                                                               : NULL;
}

bool gk_store_has(const struct gk_store *store, const char *path)
{
    struct stat file;

    if (stat(path, &file))
        return false;
    for (size_t i = 0; gk_store_file(store, i); i++)
        if (gk_input_is(gk_store_file(store, i), &file))
            return true;
    return false;
}

int gk_store_add(struct gk_store *store, const struct gk_input *input, struct gk_error *err)
{
    struct gk_input copy;

    GK_TRY(gk_input_copy(input, &copy, err));
    gk_buffer_append(&store->files, &copy, sizeof copy);
    if (!store->files.failed)
        return 0;
    gk_input_free(&copy);
    return gk_fail_memory(err);
}

static int pull_file(struct gk_stream *stream, void *out, size_t room, size_t *got, struct gk_error *err)
{
    struct file_stream *file = (struct file_stream *)stream;

    *got = GK_MIN(room, stream->whole->bytes - file->position);
    file->position += *got;
    return gk_read(&file->reader, stream->whole, file->position - *got, out, *got, err);
}

/* A pipe may stall for ever, and must not keep a job from being cancelled. */
static int pull_pipe(struct gk_stream *stream, void *out, size_t room, size_t *got, struct gk_error *err)
{
    struct pollfd pipe = { .fd = ((struct file_stream *)stream)->pipe, .events = POLLIN };

    while (TEMP_FAILURE_RETRY(poll(&pipe, 1, GK_CANCEL_MILLISECONDS)) == 0)
        GK_TRY(gk_check_cancel(err));

    ssize_t size = TEMP_FAILURE_RETRY(read(pipe.fd, out, room));
    *got = (size_t)size;
    return size < 0 ? gk_fail_errno(err, "%s: cannot read", stream->name) : 0;
}

static void release(struct gk_stream *stream)
{
    struct file_stream *file = (struct file_stream *)stream;

    if (file->owns_pipe)
        close(file->pipe);
    gk_reader_close(&file->reader);
    free(file);
}

/* Without a LOCATION, it is standard input. */
static int open_pipe(const char *name, const char *location, gk_stream_fn *use, void *context,
                     struct gk_error *err)
{
    struct file_stream *file = calloc(1, sizeof *file);

    if (!file)
        return gk_fail_memory(err);
    file->stream = (struct gk_stream){ .name = name, .pull = pull_pipe, .release = release };
    file->pipe = location ? open(location, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (file->pipe < 0)
        return gk_stream_end(&file->stream, gk_fail_errno(err, "%s", name), err);
    file->owns_pipe = location != NULL;
    /* Its two ends then wake each other less often. */
    (void)fcntl(file->pipe, F_SETPIPE_SZ, PIPE_BYTES);
    return gk_stream_end(&file->stream, use(context, &file->stream, err), err);
}

/* *OUT borrows its names from the store. */
static int add_file(struct gk_store *store, const char *path, const char *location, struct gk_input *out,
                    struct gk_error *err)
{
    int status = gk_input_init_at(out, path, location, err);

    if (!status)
        gk_buffer_append(&store->files, out, sizeof *out);
    if (!status && !store->files.failed)
        return 0;
    gk_input_free(out);
    return status ? status : gk_fail_memory(err);
}

/* The N of a name that ends in .partNofM, or NULL. */
static const char *part_number(const char *path, unsigned *count)
{
    const char *dot = strrchr(path, '.');
    uint64_t number, parts;

    if (!dot || strncasecmp(dot, ".part", strlen(".part")) != 0)
        return NULL;

    const char *end = gk_scan_unsigned(dot + strlen(".part"), &number);
    if (!end || strncasecmp(end, "of", 2) != 0 || !gk_parse_unsigned(end + 2, MOST_PARTS, &parts))
        return NULL;
    *count = (unsigned)parts;
    return number && number <= parts ? dot + strlen(".part") : NULL;
}

bool gk_is_part(const char *path)
{
    return part_number(path, &(unsigned){ 0 });
}

/* Numbers may be padded with zeros, and then all are as wide as the count. */
static int add_part(struct gk_store *store, const char *path, unsigned index, struct gk_input *out,
                    struct gk_error *err)
{
    unsigned count;
    const char *number = part_number(path, &count), *rest = number + strspn(number, "0123456789");
    char *name = NULL;

    for (int padded = 0; padded < 2 && (!name || access(name, F_OK)); padded++) {
        free(name);
        if (asprintf(&name, "%.*s%0*u%s", (int)(number - path), path, padded ? 1 : (int)strlen(rest + 2),
                     index + 1, rest) < 0)
            return gk_fail_memory(err);
    }

    int status = access(name, F_OK) && errno == ENOENT
                     ? gk_fail(err, GK_ESYSTEM, "%s: part %u of %u is missing; put it beside the others",
                               name, index + 1, count)
                     : add_file(store, name, name, out, err);
    free(name);
    return status;
}

static int join_parts(struct gk_store *store, const char *path, struct gk_input *out, struct gk_error *err)
{
    unsigned count;
    struct gk_input *parts = part_number(path, &count) ? calloc(count, sizeof *parts) : NULL;
    uint64_t bytes = 0;

    gk_buffer_append(&store->parts, &parts, sizeof(void *));
    if (!parts || store->parts.failed) {
        free(parts);
        return gk_fail_memory(err);
    }
    for (unsigned i = 0; i < count; i++) {
        GK_TRY(add_part(store, path, i, &parts[i], err));
        bytes += parts[i].bytes;
    }
    *out = parts[0];
    out->parts = parts;
    out->bytes = bytes;
    return 0;
}

int gk_store_open(struct gk_store *store, const char *path, const char *location, gk_stream_fn *use,
                  void *context, struct gk_error *err)
{
    bool is_stdin = strcmp(path, "-") == 0;
    struct gk_input input = { 0 };
    struct stat file;

    if (is_stdin && isatty(STDIN_FILENO))
        return gk_fail(err, GK_EUSAGE, "standard input is a terminal; name a file");
    if (is_stdin &&
        (fstat(STDIN_FILENO, &file) || !S_ISREG(file.st_mode) || lseek(STDIN_FILENO, 0, SEEK_CUR))) {
        store->has_pipe = true;
        return open_pipe("standard input", NULL, use, context, err);
    }
    if (is_stdin)
        path = "standard input", location = "/proc/self/fd/0";
    if (stat(location, &file) == 0 && S_ISFIFO(file.st_mode)) {
        store->has_pipe = true;
        return open_pipe(path, location, use, context, err);
    }
    GK_TRY(gk_is_part(location) ? join_parts(store, path, &input, err)
                                : add_file(store, path, location, &input, err));

    struct file_stream *whole = malloc(sizeof *whole);
    if (!whole)
        return gk_fail_memory(err);
    *whole = (struct file_stream){
        .stream = { .name = path, .pull = pull_file, .whole = &whole->input, .release = release },
        .input = input
    };
    return gk_stream_end(&whole->stream, use(context, &whole->stream, err), err);
}

int gk_store_check_unchanged(const struct gk_store *store, struct gk_error *err)
{
    for (size_t i = 0; gk_store_file(store, i); i++)
        GK_TRY(gk_input_check_unchanged(gk_store_file(store, i), err));
    return 0;
}

void gk_store_free(struct gk_store *store)
{
    gk_feed_free(store->feed);
    for (size_t i = 0; gk_store_file(store, i); i++)
        gk_input_free((struct gk_input *)store->files.bytes + i);
    for (size_t i = 0; i < store->parts.size / sizeof(void *); i++)
        free(((void **)store->parts.bytes)[i]);
    gk_buffer_free(&store->files);
    gk_buffer_free(&store->parts);
    gk_spool_close(&store->spool);
}
