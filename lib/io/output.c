#include "io/output.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/error.h"
#include "base/path.h"

static int find_target(struct gk_output *output, struct stat *earlier, struct gk_error *err)
{
    const char *path = output->path;

    if (strcmp(path, "-") == 0)
        return gk_fail(err, GK_EUNSUPPORTED, "this cannot go to standard output; name a file");
    if (!*path || path[strlen(path) - 1] == '/')
        return gk_fail(err, GK_EUSAGE, "'%s' is not a file name; name the output file itself", path);
    if (lstat(path, earlier)) {
        if (errno != ENOENT)
            return gk_fail_errno(err, "%s", path);
        *earlier = (struct stat){ 0 };
        output->target = strdup(path);
        return output->target ? 0 : gk_fail_memory(err);
    }
    output->target = realpath(path, NULL);
    if (!output->target || stat(output->target, earlier))
        return gk_fail_errno(err, "%s: cannot follow the link", path);
    if (!S_ISREG(earlier->st_mode))
        return gk_fail(err, GK_EUSAGE, "%s: is %s; name a file to write", path,
                       S_ISDIR(earlier->st_mode) ? "a directory" : "not a regular file");
    /* Renaming would ignore the file's own protection. */
    return access(output->target, W_OK) ? gk_fail_errno(err, "%s", path) : 0;
}

static const char *fd_path(int fd, char path[GK_FD_PATH_SIZE])
{
    snprintf(path, GK_FD_PATH_SIZE, "/proc/self/fd/%d", fd);
    return path;
}

int gk_hidden_name(const char *folder, const char *extension, char **out, struct gk_error *err)
{
    uint64_t unique;
    char *name;

    if (getentropy(&unique, sizeof unique))
        return gk_fail_errno(err, "%s: cannot make a temporary name", folder);
    if (asprintf(&name, "%s/.ggufkit-%016" PRIx64 ".%s", folder, unique, extension) < 0)
        return gk_fail_memory(err);
    *out = name;
    return 0;
}

/* Creates the file under a hidden name, or links the open one there. */
static int take_temporary_name(struct gk_output *output, struct gk_error *err)
{
    char self[GK_FD_PATH_SIZE];
    char *name;
    int result;

    GK_TRY(gk_hidden_name(output->folder, "partial", &name, err));
    if (output->fd < 0)
        result = output->fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    else
        result = linkat(AT_FDCWD, fd_path(output->fd, self), AT_FDCWD, name, AT_SYMLINK_FOLLOW);
    if (result < 0) {
        int status =
            gk_fail_errno(err, "%s: cannot create a file in the folder %s", output->path, output->folder);
        free(name);
        return status;
    }
    output->temporary = name;
    return 0;
}

static int open_unnamed(struct gk_output *output, struct gk_error *err)
{
    char self[GK_FD_PATH_SIZE];

    output->fd = open(output->folder, O_RDWR | O_TMPFILE | O_CLOEXEC, 0666);
    /* Without /proc, the file could never be given a name. */
    if (output->fd >= 0 && access(fd_path(output->fd, self), F_OK)) {
        close(output->fd);
        output->fd = -1;
    }
    return output->fd >= 0 ? 0 : take_temporary_name(output, err);
}

static int reserve(struct gk_output *output, struct gk_error *err)
{
    uint64_t bytes = output->bytes;
    struct statfs system;

    if (fstatfs(output->fd, &system))
        return gk_fail_errno(err, "%s", output->path);
    if (ftruncate(output->fd, (off_t)bytes))
        return gk_fail_errno(err, "%s: cannot hold %" PRIu64 " bytes", output->path, bytes);

    /* Reserving memory costs as much as filling it. Reserving disk is quick, and keeps others out. */
    if (system.f_type == TMPFS_MAGIC) {
        void *map = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, output->fd, 0);
        output->map = map == MAP_FAILED ? NULL : map;
    } else if (TEMP_FAILURE_RETRY(fallocate(output->fd, 0, 0, (off_t)bytes)) &&
               (errno == ENOSPC || errno == EDQUOT)) {
        return gk_fail_errno(err, "%s: cannot reserve %" PRIu64 " bytes", output->path, bytes);
    }
    return 0;
}

int gk_output_open(struct gk_output *output, struct gk_error *err)
{
    if (output->fd >= 0)
        return 0;
    GK_TRY(open_unnamed(output, err));
    /* Some file systems have no modes to keep. */
    if (output->earlier.st_mode)
        (void)fchmod(output->fd, output->earlier.st_mode & 0777);
    return reserve(output, err);
}

int gk_output_create(const char *path, uint64_t bytes, struct gk_output **out, struct gk_error *err)
{
    struct gk_output *output = malloc(sizeof *output);

    if (!output)
        return gk_fail_memory(err);
    *output = (struct gk_output){ .path = strdup(path),
                                  .bytes = bytes,
                                  .least_bytes = bytes,
                                  .fd = -1,
                                  .writing = PTHREAD_MUTEX_INITIALIZER };

    int status = output->path ? find_target(output, &output->earlier, err) : gk_fail_memory(err);
    if (!status) {
        output->folder = gk_folder_of(output->target);
        status = output->folder ? 0 : gk_fail_memory(err);
    }
    if (status)
        gk_output_close(output);
    else
        *out = output;
    return status;
}

/* write() holds a lock on the whole file, where page faults do not, so threads fill a tmpfs file faster
 * through a mapping. Populating first turns a full file system into a result instead of SIGBUS, and letting
 * go afterwards keeps the pages out of this process's resident memory. */
static bool write_mapped(const struct gk_output *output, uint64_t offset, const void *bytes, size_t size)
{
    size_t skew = offset % (size_t)getpagesize();
    uint8_t *pages = output->map + offset - skew;

    if (madvise(pages, skew + size, MADV_POPULATE_WRITE))
        return false;
    memcpy(pages + skew, bytes, size);
    madvise(pages, skew + size, MADV_DONTNEED);
    return true;
}

static int write_all(const struct gk_output *output, uint64_t offset, const uint8_t *bytes, size_t size,
                     struct gk_error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t put =
            TEMP_FAILURE_RETRY(pwrite(output->fd, bytes + done, size - done, (off_t)(offset + done)));

        if (put == 0)
            errno = ENOSPC;
        if (put <= 0)
            return gk_fail_errno(err, "%s: cannot write", output->path);
        done += (size_t)put;
    }
    return 0;
}

int gk_output_write(struct gk_output *output, uint64_t offset, const void *bytes, size_t size,
                    struct gk_error *err)
{
    if (output->keeps_checksum)
        output->checksum ^= gk_checksum_at(offset, bytes, size);
    pthread_mutex_lock(&output->writing);
    int status = gk_output_open(output, err);
    pthread_mutex_unlock(&output->writing);
    if (status || (output->map && write_mapped(output, offset, bytes, size)))
        return status;

    /* The kernel takes one writer at a time anyway, and the others would spin there. */
    pthread_mutex_lock(&output->writing);
    status = write_all(output, offset, bytes, size, err);
    pthread_mutex_unlock(&output->writing);
    return status;
}

const char *gk_output_location(struct gk_output *output)
{
    return output->temporary ? output->temporary : fd_path(output->fd, output->self);
}

static void unmap(struct gk_output *output)
{
    if (output->map)
        munmap(output->map, output->bytes);
    output->map = NULL;
}

int gk_output_seal(struct gk_output *output, bool sync, struct gk_error *err)
{
    if (output->fd < 0)
        return 0;
    /* Otherwise a power cut could leave neither the old content nor the new. */
    if ((sync || output->earlier.st_mode) && fsync(output->fd))
        return gk_fail_errno(err, "%s: cannot sync", output->path);
    if (!output->temporary)
        GK_TRY(take_temporary_name(output, err));
    unmap(output);

    /* Network file systems report a failed write only at close. */
    int result = close(output->fd);
    output->fd = -1;
    return result ? gk_fail_errno(err, "%s: cannot write", output->path) : 0;
}

void gk_output_close(struct gk_output *output)
{
    if (!output)
        return;
    unmap(output);
    if (output->fd >= 0)
        close(output->fd);
    if (output->temporary)
        unlink(output->temporary);
    pthread_mutex_destroy(&output->writing);
    free(output->temporary);
    free(output->folder);
    free(output->target);
    free(output->path);
    free(output);
}
