#include "io/store.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"

#define MOST_PARTS 9999

struct file_stream {
    struct gk_stream stream;
    struct gk_reader reader;
    uint64_t position;
    int pipe;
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

static int pull_file(struct gk_stream *stream, void *out, size_t room, size_t *got, struct gk_error *err)
{
    struct file_stream *file = (struct file_stream *)stream;

    *got = GK_MIN(room, stream->whole->bytes - file->position);
    file->position += *got;
    return gk_read(&file->reader, stream->whole, file->position - *got, out, *got, err);
}

static int pull_pipe(struct gk_stream *stream, void *out, size_t room, size_t *got, struct gk_error *err)
{
    ssize_t size = TEMP_FAILURE_RETRY(read(((struct file_stream *)stream)->pipe, out, room));

    *got = (size_t)size;
    return size < 0 ? gk_fail_errno(err, "%s: cannot read", stream->name) : 0;
}

static int open_pipe(const char *name, const char *location, gk_stream_fn *use, void *context,
                     struct gk_error *err)
{
    struct file_stream file = { .stream = { .name = name, .pull = pull_pipe },
                                .pipe = open(location, O_RDONLY | O_CLOEXEC) };

    if (file.pipe < 0)
        return gk_fail_errno(err, "%s", name);

    int status = use(context, &file.stream, err);
    close(file.pipe);
    return status;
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
    char *end;

    if (!dot || strncasecmp(dot, ".part", strlen(".part")) != 0 ||
        !isdigit((unsigned char)dot[strlen(".part")]))
        return NULL;

    unsigned long number = strtoul(dot + strlen(".part"), &end, 10);
    if (strncasecmp(end, "of", 2) != 0 || !isdigit((unsigned char)end[2]))
        return NULL;

    unsigned long parts = strtoul(end + 2, &end, 10);
    *count = (unsigned)parts;
    return !*end && number && number <= parts && parts <= MOST_PARTS ? dot + strlen(".part") : NULL;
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
        struct file_stream piped = { .stream = { .name = "standard input", .pull = pull_pipe },
                                     .pipe = STDIN_FILENO };

        store->has_pipe = true;
        return use(context, &piped.stream, err);
    }
    if (is_stdin)
        path = "standard input", location = "/proc/self/fd/0";
    if (stat(location, &file) == 0 && S_ISFIFO(file.st_mode)) {
        store->has_pipe = true;
        return open_pipe(path, location, use, context, err);
    }
    GK_TRY(gk_is_part(location) ? join_parts(store, path, &input, err)
                                : add_file(store, path, location, &input, err));

    struct file_stream whole = { .stream = { .name = path, .pull = pull_file, .whole = &input } };
    int status = use(context, &whole.stream, err);
    gk_reader_close(&whole.reader);
    return status;
}

/* Not /tmp, which is often in memory. */
static const char *spool_folder(const struct gk_open_options *options)
{
    const char *folder = options->temp_dir ? options->temp_dir : getenv("TMPDIR");

    return folder && *folder ? folder : "/var/tmp";
}

static int open_spool(struct gk_store *store, const char *name, const struct gk_open_options *options,
                      struct gk_error *err)
{
    char *path;

    if (asprintf(&path, "%s/.ggufkit-XXXXXX", spool_folder(options)) < 0)
        return gk_fail_memory(err);
    store->spool = mkostemp(path, O_CLOEXEC);

    int status = store->spool < 0 ? gk_fail_errno(err, "%s: cannot be unpacked in %s (see --temp-dir)", name,
                                                  spool_folder(options))
                                  : 0;
    if (!status) {
        unlink(path);
        snprintf(store->spool_location, sizeof store->spool_location, "/proc/self/fd/%d", store->spool);
        gk_notify(options, "%s: is unpacked to a temporary file in %s first", name, spool_folder(options));
    }
    free(path);
    return status;
}

/* One stream on its way into the spool. */
struct spooling {
    struct gk_input input; /* as much as there is */
    const struct gk_open_options *options;
    gk_end_fn *find_end;
    uint64_t end, next_look; /* the first is 0 until the header has come */
};

static int check_room(const struct gk_store *store, const struct spooling *spooling, struct gk_error *err)
{
    uint64_t needed = spooling->end - GK_MIN(spooling->end, spooling->input.bytes);
    struct statfs system;

    if (fstatfs(store->spool, &system) || !system.f_blocks ||
        (uint64_t)system.f_bavail * (uint64_t)system.f_frsize >= needed)
        return 0;
    return gk_fail(err, GK_ESYSTEM, "%s: no space to unpack its %" PRIu64 " bytes in %s; see --temp-dir",
                   spooling->input.path, spooling->end, spool_folder(spooling->options));
}

/* A few compressed bytes can stand for more than any disk holds, so the header is read as soon as it has
 * come. */
static int check_growth(const struct gk_store *store, struct spooling *spooling, struct gk_error *err)
{
    if (!spooling->end && spooling->input.bytes >= spooling->next_look) {
        int status = spooling->find_end(&spooling->input, spooling->options, &spooling->end, err);

        spooling->next_look *= 2;
        GK_TRY(status == GK_ETRUNCATED ? 0 : status);
        GK_TRY(check_room(store, spooling, err));
    }
    return spooling->end && spooling->input.bytes > spooling->end + GK_MOST_TRAILING_BYTES
               ? gk_refuse_trailing(spooling->input.path, err)
               : 0;
}

static int spool(struct gk_store *store, struct gk_stream *stream, uint8_t *buffer, struct spooling *spooling,
                 struct gk_error *err)
{
    for (size_t got = 1; got;) {
        GK_TRY(gk_stream_read(stream, buffer, GK_STREAM_BYTES, &got, err));
        for (size_t done = 0; done < got;) {
            ssize_t put = TEMP_FAILURE_RETRY(write(store->spool, buffer + done, got - done));

            if (put < 0)
                return gk_fail_errno(err, "%s: cannot be unpacked in %s (see --temp-dir)",
                                     spooling->input.path, spool_folder(spooling->options));
            done += (size_t)put;
        }
        store->spool_bytes += got;
        spooling->input.bytes += got;
        GK_TRY(check_growth(store, spooling, err));
    }
    return 0;
}

int gk_store_keep(struct gk_store *store, struct gk_stream *stream, const char *name,
                  const struct gk_open_options *options, gk_end_fn *find_end, struct gk_input *out,
                  struct gk_error *err)
{
    struct gk_input input = { .path = (char *)name,
                              .location = store->spool_location,
                              .start = store->spool_bytes,
                              .is_private = true };

    if (stream->whole) {
        input = *stream->whole;
    } else {
        if (!*store->spool_location)
            GK_TRY(open_spool(store, name, options, err));

        struct spooling spooling = { input, options, find_end, 0, GK_MOST_TRAILING_BYTES };
        uint8_t *buffer = malloc(GK_STREAM_BYTES);
        int status = buffer ? spool(store, stream, buffer, &spooling, err) : gk_fail_memory(err);
        free(buffer);
        GK_TRY(status);
        input.bytes = store->spool_bytes - input.start;
    }
    *out = input;
    out->path = strdup(name);
    out->location = strdup(input.location);
    return out->path && out->location ? 0 : gk_fail_memory(err);
}

int gk_store_check_unchanged(const struct gk_store *store, struct gk_error *err)
{
    for (size_t i = 0; gk_store_file(store, i); i++)
        GK_TRY(gk_input_check_unchanged(gk_store_file(store, i), err));
    return 0;
}

void gk_store_free(struct gk_store *store)
{
    for (size_t i = 0; gk_store_file(store, i); i++)
        gk_input_free((struct gk_input *)store->files.bytes + i);
    for (size_t i = 0; i < store->parts.size / sizeof(void *); i++)
        free(((void **)store->parts.bytes)[i]);
    gk_buffer_free(&store->files);
    gk_buffer_free(&store->parts);
    if (*store->spool_location)
        close(store->spool);
}
