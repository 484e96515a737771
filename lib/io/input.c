#include "io/input.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/util.h"

int gk_input_init_at(struct gk_input *input, const char *path, const char *location, struct gk_error *err)
{
    struct stat file;

    if (strcmp(path, "-") == 0)
        return gk_fail(err, GK_EUNSUPPORTED, "standard input cannot be read; save it as a file first");
    if (stat(location, &file))
        return gk_fail_errno(err, "%s", path);
    if (S_ISDIR(file.st_mode))
        return gk_fail(err, GK_EUSAGE, "%s: is a directory; name a file in it", path);
    if (!S_ISREG(file.st_mode))
        return gk_fail(err, GK_EUNSUPPORTED, "%s: is not a regular file; save it as one first", path);
    *input = (struct gk_input){ .path = strdup(path),
                                .location = strdup(location),
                                .bytes = (uint64_t)file.st_size,
                                .device = file.st_dev,
                                .inode = file.st_ino,
                                .modified = file.st_mtim,
                                .file_bytes = (uint64_t)file.st_size };
    return input->path && input->location ? 0 : gk_fail_memory(err);
}

int gk_input_init(struct gk_input *input, const char *path, struct gk_error *err)
{
    return gk_input_init_at(input, path, path, err);
}

int gk_input_copy(const struct gk_input *input, struct gk_input *out, struct gk_error *err)
{
    *out = *input;
    out->path = strdup(input->path);
    out->location = strdup(input->location);
    if (out->path && out->location)
        return 0;
    gk_input_free(out);
    return gk_fail_memory(err);
}

void gk_input_free(struct gk_input *input)
{
    free(input->path);
    free(input->location);
    input->path = input->location = NULL;
}

bool gk_input_is(const struct gk_input *input, const struct stat *file)
{
    return input->device == file->st_dev && input->inode == file->st_ino;
}

static int check_identity(const struct gk_input *input, const struct stat *file, struct gk_error *err)
{
    if (input->is_private)
        return 0;
    if (gk_input_is(input, file) && (uint64_t)file->st_size == input->file_bytes &&
        file->st_mtim.tv_sec == input->modified.tv_sec && file->st_mtim.tv_nsec == input->modified.tv_nsec)
        return 0;
    return gk_fail(err, GK_ESYSTEM, "%s: changed while it was being read; run again once it is complete",
                   input->path);
}

int gk_input_check_unchanged(const struct gk_input *input, struct gk_error *err)
{
    struct stat file;
    uint64_t checked = 0;

    if (input->feed)
        return 0;
    for (const struct gk_input *part = input->parts; part && checked < input->start + input->bytes;
         checked += part++->bytes)
        GK_TRY(gk_input_check_unchanged(part, err));
    if (stat(input->location, &file))
        return gk_fail_errno(err, "%s", input->path);
    return check_identity(input, &file, err);
}

static int open_input(struct gk_reader *reader, const struct gk_input *input, struct gk_error *err)
{
    struct stat file;

    gk_reader_close(reader);
    int fd = open(input->location, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return gk_fail_errno(err, "%s", input->path);

    int status = fstat(fd, &file) ? gk_fail_errno(err, "%s", input->path) : check_identity(input, &file, err);
    if (status)
        close(fd);
    else
        *reader = (struct gk_reader){ input, fd };
    return status;
}

int gk_read_at(int fd, const char *name, uint64_t offset, void *out, size_t size, struct gk_error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, (char *)out + done, size - done, (off_t)(offset + done)));

        if (got < 0)
            return gk_fail_errno(err, "%s: cannot read", name);
        if (got == 0)
            return gk_fail(err, GK_ETRUNCATED, "%s: was truncated while it was being read", name);
        done += (size_t)got;
    }
    return 0;
}

static int read_file(struct gk_reader *reader, const struct gk_input *input, uint64_t offset, void *out,
                     size_t size, struct gk_error *err)
{
    if (reader->input != input)
        GK_TRY(open_input(reader, input, err));
    return gk_read_at(reader->fd, input->path, offset, out, size, err);
}

int gk_read(struct gk_reader *reader, const struct gk_input *input, uint64_t offset, void *out, size_t size,
            struct gk_error *err)
{
    offset += input->start;
    if (input->feed)
        return input->read_feed(input->feed, offset, out, size, err);
    if (!input->parts)
        return read_file(reader, input, offset, out, size, err);
    for (const struct gk_input *part = input->parts; size; part++) {
        uint64_t before = GK_MIN(offset, part->bytes);
        size_t taken = GK_MIN(size, part->bytes - before);

        if (taken)
            GK_TRY(read_file(reader, part, before, out, taken, err));
        offset -= before, size -= taken, out = (char *)out + taken;
    }
    return 0;
}

struct gk_input gk_input_range(const struct gk_input *whole, uint64_t start, uint64_t bytes)
{
    struct gk_input range = *whole;

    range.start += start;
    range.bytes = bytes;
    return range;
}

int gk_input_sniff(const struct gk_input *input, char start[GK_SNIFF_BYTES], struct gk_text *out,
                   struct gk_error *err)
{
    struct gk_reader reader = { 0 };

    *out = (struct gk_text){ start, GK_MIN(GK_SNIFF_BYTES, input->bytes) };

    int status = gk_read(&reader, input, 0, start, out->size, err);
    gk_reader_close(&reader);
    return status;
}

void gk_reader_close(struct gk_reader *reader)
{
    if (reader->input)
        close(reader->fd);
    reader->input = NULL;
}

/* Reads start small, since most end at once. */
int gk_skip_zeros_back(struct gk_reader *reader, const struct gk_input *input, uint64_t floor, uint64_t *end,
                       struct gk_error *err)
{
    uint8_t bytes[1 << 14] = { 0 };

    for (size_t size = 64; *end > floor; size = GK_MIN(4 * size, sizeof bytes)) {
        size = GK_MIN(size, *end - floor);
        GK_TRY(gk_read(reader, input, *end - size, bytes, size, err));
        if (bytes[0] || memcmp(bytes, bytes + 1, size - 1) != 0) {
            while (!bytes[--size])
                --*end;
            break;
        }
        *end -= size;
    }
    return 0;
}

unsigned gk_most_reading_threads(unsigned readers)
{
    const rlim_t for_other_uses = 64;
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files))
        return UINT_MAX;
    return (unsigned)GK_MIN(GK_MAX(files.rlim_cur, for_other_uses + readers) - for_other_uses, UINT_MAX) /
           readers;
}
