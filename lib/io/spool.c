#include "io/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/error.h"
#include "base/util.h"

/* Not /tmp, which is often in memory. */
const char *gk_spool_folder(const struct gk_open_options *options)
{
    const char *folder = options->temp_dir ? options->temp_dir : getenv("TMPDIR");

    return folder && *folder ? folder : "/var/tmp";
}

/* Returns -1 and sets errno if it fails. */
static int open_unnamed(const char *folder)
{
    char *path;

    if (asprintf(&path, "%s/.ggufkit-XXXXXX", folder) < 0)
        return -1;

    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    free(path);
    return fd;
}

int gk_map_temporary(const char *temp_dir, const char *purpose, struct gk_mapping *mapping,
                     struct gk_error *err)
{
    const char *folder = gk_spool_folder(&(struct gk_open_options){ .temp_dir = temp_dir });
    int fd = open_unnamed(folder), status = 0;
    void *bytes = MAP_FAILED;

    if (fd >= 0 && !(errno = posix_fallocate(fd, 0, (off_t)mapping->size)))
        bytes = mmap(NULL, mapping->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED)
        status = gk_fail_errno(err, "cannot keep %zu bytes for %s in %s (see --temp-dir)", mapping->size,
                               purpose, folder);
    else
        mapping->bytes = bytes;
    if (fd >= 0)
        close(fd);
    return status;
}

void gk_unmap_temporary(struct gk_mapping *mapping)
{
    if (mapping->bytes)
        munmap(mapping->bytes, mapping->size);
    *mapping = (struct gk_mapping){ 0 };
}

int gk_spool_open(struct gk_spool *spool, const char *name, const struct gk_open_options *options,
                  struct gk_error *err)
{
    spool->fd = open_unnamed(gk_spool_folder(options));
    if (spool->fd < 0)
        return gk_fail_errno(err, "%s: cannot be unpacked in %s (see --temp-dir)", name,
                             gk_spool_folder(options));
    snprintf(spool->location, sizeof spool->location, "/proc/self/fd/%d", spool->fd);
    return 0;
}

static int open_spool(struct gk_spool *spool, const char *name, const struct gk_open_options *options,
                      struct gk_error *err)
{
    GK_TRY(gk_spool_open(spool, name, options, err));
    gk_notify(options, "%s: is unpacked to a temporary file in %s first%s%s", name, gk_spool_folder(options),
              spool->why ? ", since " : "", spool->why ? spool->why : "");
    return 0;
}

static int open_in_memory(struct gk_spool *spool, const char *name, struct gk_error *err)
{
    gk_spool_close(spool);
    *spool = (struct gk_spool){ .fd = memfd_create("header", MFD_CLOEXEC), .headers_only = true };
    if (spool->fd < 0)
        return gk_fail_errno(err, "%s: cannot be unpacked", name);
    snprintf(spool->location, sizeof spool->location, "/proc/self/fd/%d", spool->fd);
    return 0;
}

/* One stream on its way into the spool. */
struct spooling {
    struct gk_input input; /* as much as there is */
    const struct gk_open_options *options;
    gk_end_fn *find_end;
    uint64_t end, next_look; /* the first is 0 until the header has come */
};

int gk_spool_check_room(const struct gk_spool *spool, const char *name, const struct gk_open_options *options,
                        uint64_t needed, uint64_t total, struct gk_error *err)
{
    struct statfs system;

    if (fstatfs(spool->fd, &system) || !system.f_blocks ||
        (uint64_t)system.f_bavail * (uint64_t)system.f_frsize >= needed)
        return 0;
    return gk_fail(err, GK_ESYSTEM, "%s: no space to unpack its %" PRIu64 " bytes in %s; see --temp-dir",
                   name, total, gk_spool_folder(options));
}

/* A few compressed bytes can stand for more than any disk holds, so the header is read at once. */
static int check_growth(const struct gk_spool *spool, struct spooling *spooling, struct gk_error *err)
{
    if (!spooling->end && spooling->input.bytes >= spooling->next_look) {
        int status = spooling->find_end(&spooling->input, spooling->options, &spooling->end, err);

        spooling->next_look *= 2;
        GK_TRY(status == GK_ETRUNCATED ? 0 : status);
        if (!spool->headers_only)
            GK_TRY(gk_spool_check_room(spool, spooling->input.path, spooling->options,
                                       spooling->end - GK_MIN(spooling->end, spooling->input.bytes),
                                       spooling->end, err));
    }
    return spooling->end && spooling->input.bytes > spooling->end + GK_MOST_TRAILING_BYTES
               ? gk_refuse_trailing(spooling->input.path, err)
               : 0;
}

/* A write past the limit would raise SIGXFSZ, which ends a program that does not expect it. */
static int check_size_limit(uint64_t bytes, const char *name, struct gk_error *err)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_FSIZE, &limit) || bytes <= limit.rlim_cur)
        return 0;
    return gk_fail(err, GK_ESYSTEM,
                   "%s: cannot be unpacked: it exceeds the file size limit of %" PRIu64
                   " bytes; raise ulimit -f",
                   name, (uint64_t)limit.rlim_cur);
}

int gk_spool_write(const struct gk_spool *spool, const char *name, const struct gk_open_options *options,
                   uint64_t offset, const uint8_t *bytes, size_t size, struct gk_error *err)
{
    GK_TRY(check_size_limit(offset + size, name, err));
    for (size_t done = 0; done < size;) {
        ssize_t put =
            TEMP_FAILURE_RETRY(pwrite(spool->fd, bytes + done, size - done, (off_t)(offset + done)));

        if (put < 0)
            return gk_fail_errno(err, "%s: cannot be unpacked in %s (see --temp-dir)", name,
                                 gk_spool_folder(options));
        done += (size_t)put;
    }
    return 0;
}

static int fill(struct gk_spool *spool, struct gk_stream *stream, uint8_t *buffer, struct spooling *spooling,
                struct gk_error *err)
{
    for (size_t got = 1; got && !(spool->headers_only && spooling->end);) {
        GK_TRY(gk_check_cancel(err));
        GK_TRY(gk_stream_read(stream, buffer, GK_STREAM_BYTES, &got, err));
        GK_TRY(
            gk_spool_write(spool, spooling->input.path, spooling->options, spool->bytes, buffer, got, err));
        spool->bytes += got;
        spooling->input.bytes += got;
        GK_TRY(check_growth(spool, spooling, err));
    }
    return 0;
}

int gk_spool_keep(struct gk_spool *spool, struct gk_stream *stream, const char *name,
                  const struct gk_open_options *options, gk_end_fn *find_end, struct gk_input *out,
                  struct gk_error *err)
{
    struct gk_input input;

    if (stream->whole) {
        input = *stream->whole;
    } else {
        if (spool->headers_only)
            GK_TRY(open_in_memory(spool, name, err));
        else if (!*spool->location)
            GK_TRY(open_spool(spool, name, options, err));
        input = (struct gk_input){
            .path = (char *)name, .location = spool->location, .start = spool->bytes, .is_private = true
        };

        struct spooling spooling = { input, options, find_end, 0,
                                     spool->headers_only ? GK_STREAM_BYTES : GK_MOST_TRAILING_BYTES };
        uint8_t *buffer = malloc(GK_STREAM_BYTES);
        int status = buffer ? fill(spool, stream, buffer, &spooling, err) : gk_fail_memory(err);
        free(buffer);
        GK_TRY(status);
        input.bytes = spool->headers_only && spooling.end ? spooling.end : spool->bytes - input.start;
    }
    *out = input;
    out->path = strdup(name);
    out->location = strdup(input.location);
    return out->path && out->location ? 0 : gk_fail_memory(err);
}

void gk_spool_close(struct gk_spool *spool)
{
    if (*spool->location)
        close(spool->fd);
    *spool->location = '\0';
}
