#include "io/output.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.h"
#include "base/flags.h"

#define FD_PATH_SIZE 32

struct gk_output {
    char *path;      /* as the user gave it, for messages */
    char *target;    /* with symbolic links followed */
    char *folder;    /* of the target */
    char *temporary; /* the file's name, while it has one that is not the target */
    char self[FD_PATH_SIZE];
    int fd;
    uint8_t *map; /* of the whole file, if it is in memory */
    uint64_t bytes;
    pthread_mutex_t writing;
};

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

static int find_folder(struct gk_output *output, struct gk_error *err)
{
    char *copy = strdup(output->target);

    output->folder = copy ? strdup(dirname(copy)) : NULL;
    free(copy);
    return output->folder ? 0 : gk_fail_memory(err);
}

static const char *fd_path(int fd, char path[FD_PATH_SIZE])
{
    snprintf(path, FD_PATH_SIZE, "/proc/self/fd/%d", fd);
    return path;
}

/* Creates the file under a hidden name, or links the open one there. */
static int take_temporary_name(struct gk_output *output, struct gk_error *err)
{
    char self[FD_PATH_SIZE];
    uint64_t unique;
    char *name;
    int result;

    if (getentropy(&unique, sizeof unique))
        return gk_fail_errno(err, "%s: cannot make a temporary name", output->path);
    if (asprintf(&name, "%s/.ggufkit-%016" PRIx64 ".partial", output->folder, unique) < 0)
        return gk_fail_memory(err);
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
    char self[FD_PATH_SIZE];

    output->fd = open(output->folder, O_RDWR | O_TMPFILE | O_CLOEXEC, 0666);
    /* Without /proc, the file could never be given a name. */
    if (output->fd >= 0 && access(fd_path(output->fd, self), F_OK)) {
        close(output->fd);
        output->fd = -1;
    }
    return output->fd >= 0 ? 0 : take_temporary_name(output, err);
}

static int reserve(struct gk_output *output, uint64_t bytes, struct gk_error *err)
{
    struct statfs system;

    if (fstatfs(output->fd, &system))
        return gk_fail_errno(err, "%s", output->path);

    /* A file system that reports no size has no known limit. */
    uint64_t available = (uint64_t)system.f_bavail * (uint64_t)system.f_frsize;
    if (system.f_blocks && available < bytes)
        return gk_fail(err, GK_ESYSTEM,
                       "%s: no space for it: it needs %" PRIu64 " bytes and %" PRIu64
                       " are free; make room or write it elsewhere",
                       output->path, bytes, available);
    if (ftruncate(output->fd, (off_t)bytes))
        return gk_fail_errno(err, "%s: cannot hold %" PRIu64 " bytes", output->path, bytes);

    /* Reserving memory costs as much as filling it. Reserving disk is quick, and keeps others out. */
    output->bytes = bytes;
    if (system.f_type == TMPFS_MAGIC) {
        void *map = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, output->fd, 0);
        output->map = map == MAP_FAILED ? NULL : map;
    } else if (TEMP_FAILURE_RETRY(fallocate(output->fd, 0, 0, (off_t)bytes)) &&
               (errno == ENOSPC || errno == EDQUOT)) {
        return gk_fail_errno(err, "%s: cannot reserve %" PRIu64 " bytes", output->path, bytes);
    }
    return 0;
}

static int prepare(struct gk_output *output, uint64_t bytes, struct gk_error *err)
{
    struct stat earlier;

    GK_TRY(find_target(output, &earlier, err));
    GK_TRY(find_folder(output, err));
    GK_TRY(open_unnamed(output, err));
    /* Some file systems have no modes to keep. */
    if (earlier.st_mode)
        (void)fchmod(output->fd, earlier.st_mode & 0777);
    return reserve(output, bytes, err);
}

int gk_output_create(const char *path, uint64_t bytes, struct gk_output **out, struct gk_error *err)
{
    struct gk_output *output = malloc(sizeof *output);

    if (!output)
        return gk_fail_memory(err);
    *output = (struct gk_output){ .path = strdup(path), .fd = -1, .writing = PTHREAD_MUTEX_INITIALIZER };

    int status = output->path ? prepare(output, bytes, err) : gk_fail_memory(err);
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
    if (output->map && write_mapped(output, offset, bytes, size))
        return 0;

    /* The kernel takes one writer at a time anyway, and the others would spin there. */
    pthread_mutex_lock(&output->writing);
    int status = write_all(output, offset, bytes, size, err);
    pthread_mutex_unlock(&output->writing);
    return status;
}

const char *gk_output_location(struct gk_output *output)
{
    return output->temporary ? output->temporary : fd_path(output->fd, output->self);
}

/* Network file systems report a failed write only at close. */
static int close_named(struct gk_output *output, struct gk_error *err)
{
    if (!output->temporary)
        GK_TRY(take_temporary_name(output, err));

    int result = close(output->fd);
    output->fd = -1;
    return result ? gk_fail_errno(err, "%s: cannot write", output->path) : 0;
}

static int rename_all(struct gk_output *const *outputs, size_t count, struct gk_error *err)
{
    for (size_t i = 0; i < count; i++)
        GK_TRY(close_named(outputs[i], err));
    for (size_t i = 0; i < count; i++) {
        if (rename(outputs[i]->temporary, outputs[i]->target))
            return gk_fail_errno(err, "%s: cannot give the file its name", outputs[i]->path);
        free(outputs[i]->temporary);
        outputs[i]->temporary = NULL;
    }
    return 0;
}

static int sync_folder(const struct gk_output *output, struct gk_error *err)
{
    int fd = open(output->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int status = fd < 0 || fsync(fd) ? gk_fail_errno(err, "%s: cannot sync its folder", output->path) : 0;

    if (fd >= 0)
        close(fd);
    return status;
}

int gk_output_publish(struct gk_output *const *outputs, size_t count, bool sync, struct gk_error *err)
{
    sigset_t all, before;

    for (size_t i = 0; sync && i < count; i++)
        if (fsync(outputs[i]->fd))
            return gk_fail_errno(err, "%s: cannot sync", outputs[i]->path);

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int status = rename_all(outputs, count, err);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    for (size_t i = 0; sync && !status && i < count; i++)
        status = sync_folder(outputs[i], err);
    return status;
}

void gk_output_close(struct gk_output *output)
{
    if (!output)
        return;
    if (output->map)
        munmap(output->map, output->bytes);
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

int gk_write_file(const char *path, const void *bytes, size_t size, unsigned flags, struct gk_error *err)
{
    struct gk_output *output;

    GK_TRY(gk_check_convert_flags(flags, err));
    GK_TRY(gk_output_create(path, size, &output, err));

    int status = gk_output_write(output, 0, bytes, size, err);
    if (!status)
        status = gk_output_publish(&output, 1, flags & GK_CONVERT_SYNC, err);
    gk_output_close(output);
    return status;
}
