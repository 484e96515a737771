#include "io/publish.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/flags.h"
#include "base/path.h"

/* An old file, which waits under a hidden name until the new ones all have theirs. */
struct old_file {
    const char *path;
    const struct stat *identity;
    char *hidden;
    bool is_moved;
};

struct old_files {
    struct old_file *all;
    size_t count;
};

bool gk_is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static bool is_still(const char *path, const struct stat *identity)
{
    struct stat now;

    return stat(path, &now) == 0 && gk_is_same_file(&now, identity);
}

/* What came under the name during the job was never judged fit to be replaced. */
static int check_target(const struct gk_output *output, struct gk_error *err)
{
    struct stat now;

    if (stat(output->target, &now))
        return errno == ENOENT ? 0 : gk_fail_errno(err, "%s", output->path);
    if (gk_is_same_file(&now, &output->earlier))
        return 0;
    return gk_fail(err, GK_ESYSTEM, "%s: something else wrote this file meanwhile, so it is not replaced",
                   output->path);
}

static int add_old_file(struct old_files *old, const char *path, const struct stat *identity,
                        struct gk_error *err)
{
    struct old_file *file = &old->all[old->count++];
    char *folder = gk_folder_of(path);

    *file = (struct old_file){ .path = path, .identity = identity };

    int status = folder ? gk_hidden_name(folder, "replaced", &file->hidden, err) : gk_fail_memory(err);
    free(folder);
    return status;
}

static int prepare(const struct gk_publication *publication, struct old_files *old, struct gk_error *err)
{
    for (size_t i = 0; i < publication->count; i++)
        GK_TRY(
            gk_output_seal(publication->outputs[i], publication->sync || publication->obsolete_count, err));
    for (size_t i = 0; i < publication->count; i++) {
        const struct gk_output *output = publication->outputs[i];

        GK_TRY(check_target(output, err));
        /* A single file is replaced in one step, so its name is never absent. */
        if (publication->count > 1 && output->earlier.st_mode)
            GK_TRY(add_old_file(old, output->target, &output->earlier, err));
    }
    for (size_t i = 0; i < publication->obsolete_count; i++)
        GK_TRY(add_old_file(old, publication->obsolete[i].path, &publication->obsolete[i].identity, err));
    return 0;
}

/* Runs that write other shards of the set may remove or replace the file at any moment. */
static int move_aside(struct old_file *file, struct gk_error *err)
{
    if (!is_still(file->path, file->identity))
        return 0;
    if (rename(file->path, file->hidden))
        return errno == ENOENT ? 0 : gk_fail_errno(err, "%s: cannot be replaced", file->path);
    file->is_moved = is_still(file->hidden, file->identity);
    if (!file->is_moved && rename(file->hidden, file->path))
        return gk_fail_errno(err, "%s: cannot be put back from %s", file->path, file->hidden);
    return 0;
}

/* The old files stay hidden if a new one cannot be removed. */
static void roll_back(struct gk_output *const *named, size_t count, const struct old_files *old)
{
    for (size_t i = 0; i < count; i++)
        if (unlink(named[i]->target))
            return;
    for (size_t i = 0; i < old->count; i++)
        if (old->all[i].is_moved)
            (void)!rename(old->all[i].hidden, old->all[i].path);
}

static int swap(const struct gk_publication *publication, const struct old_files *old, struct gk_error *err)
{
    size_t named = 0;
    int status = 0;

    for (size_t i = 0; !status && i < old->count; i++)
        status = move_aside(&old->all[i], err);
    for (; !status && named < publication->count; named++) {
        struct gk_output *output = publication->outputs[named];

        if (rename(output->temporary, output->target)) {
            status = gk_fail_errno(err, "%s: cannot give the file its name", output->path);
            break;
        }
        free(output->temporary);
        output->temporary = NULL;
    }
    if (status) {
        roll_back(publication->outputs, named, old);
        return status;
    }
    for (size_t i = 0; i < old->count; i++)
        if (old->all[i].is_moved)
            unlink(old->all[i].hidden);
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

int gk_publish(struct gk_publication publication, struct gk_error *err)
{
    struct old_files old = { calloc(publication.count + publication.obsolete_count + 1, sizeof *old.all), 0 };
    int status = old.all ? prepare(&publication, &old, err) : gk_fail_memory(err);
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (!status)
        status = swap(&publication, &old, err);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    for (size_t i = 0; publication.sync && !status && i < publication.count; i++)
        status = sync_folder(publication.outputs[i], err);
    for (size_t i = 0; i < old.count; i++)
        free(old.all[i].hidden);
    free(old.all);
    return status;
}

int gk_write_file(const char *path, const void *bytes, size_t size, unsigned flags, struct gk_error *err)
{
    struct gk_output *output;

    GK_TRY(gk_check_convert_flags(flags, err));
    GK_TRY(gk_output_create(path, size, &output, err));

    int status = gk_output_write(output, 0, bytes, size, err);
    if (!status)
        status = gk_publish(
            (struct gk_publication){ .outputs = &output, .count = 1, .sync = flags & GK_CONVERT_SYNC }, err);
    gk_output_close(output);
    return status;
}
