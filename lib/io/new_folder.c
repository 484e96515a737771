#include "io/new_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"
#include "io/space.h"

static size_t count_files(const struct gk_new_folder *folder)
{
    return folder->files.size / sizeof(void *);
}

static struct gk_output *file_at(const struct gk_new_folder *folder, size_t index)
{
    return ((struct gk_output **)folder->files.bytes)[index];
}

static const char *name_of(const struct gk_new_folder *folder, size_t index)
{
    return file_at(folder, index)->path + strlen(folder->path) + 1;
}

/* A file system's own folder does not count, and nor do the files of a run, which have hidden names. */
static int is_content(const struct dirent *entry)
{
    const char *name = entry->d_name;

    return strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && strcmp(name, "lost+found") != 0 &&
           strncmp(name, ".ggufkit-", strlen(".ggufkit-")) != 0;
}

static int check_empty(const char *path, struct gk_error *err)
{
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_content, alphasort);
    int status = count < 0 ? gk_fail_errno(err, "%s", path) : 0;

    if (count > 0)
        status = gk_fail(err, GK_EUSAGE,
                         "%s: already holds %s, and a folder is never replaced; name a new or empty one",
                         path, entries[0]->d_name);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return status;
}

int gk_new_folder_init(struct gk_new_folder *folder, const char *path, struct gk_error *err)
{
    size_t size = strlen(path);
    struct stat entry;

    while (size > 1 && path[size - 1] == '/')
        size--;
    *folder = (struct gk_new_folder){ .path = strndup(path, size) };
    if (!folder->path)
        return gk_fail_memory(err);
    folder->is_there = lstat(folder->path, &entry) == 0;
    if (!folder->is_there && (errno != ENOENT || !size))
        return gk_fail_errno(err, "%s", path);
    if (folder->is_there)
        GK_TRY(check_empty(folder->path, err));
    folder->home = folder->is_there ? strdup(folder->path) : gk_folder_of(folder->path);
    if (!folder->home)
        return gk_fail_memory(err);
    return access(folder->home, W_OK)
               ? gk_fail_errno(err, "%s: cannot write in the folder %s", path, folder->home)
               : 0;
}

int gk_new_folder_add(struct gk_new_folder *folder, const char *name, uint64_t bytes, struct gk_output **out,
                      struct gk_error *err)
{
    char *path;

    if (asprintf(&path, "%s/%s", folder->path, name) < 0)
        return gk_fail_memory(err);

    int status = gk_output_create(path, bytes, out, err);
    free(path);
    GK_TRY(status);
    free((*out)->folder);
    if (((*out)->folder = strdup(folder->home)))
        gk_buffer_append(&folder->files, out, sizeof(void *));
    if ((*out)->folder && !folder->files.failed)
        return 0;
    gk_output_close(*out);
    return gk_fail_memory(err);
}

int gk_new_folder_open(struct gk_new_folder *folder, struct gk_error *err)
{
    GK_TRY(gk_check_space((struct gk_output **)folder->files.bytes, count_files(folder), err));
    for (size_t i = 0; i < count_files(folder); i++)
        GK_TRY(gk_output_open(file_at(folder, i), err));
    return 0;
}

/* The subfolder in NAME, or "." */
static const char *subfolder_of(const char *name, char room[NAME_MAX + 1])
{
    const char *slash = strchr(name, '/');

    snprintf(room, NAME_MAX + 1, "%.*s", slash ? (int)(slash - name) : 1, slash ? name : ".");
    return room;
}

static int sync_folder(int at, const char *name, const char *path, struct gk_error *err)
{
    int fd = openat(at, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int status = fd < 0 || fsync(fd) ? gk_fail_errno(err, "%s: cannot sync its folder", path) : 0;

    if (fd >= 0)
        close(fd);
    return status;
}

static int move_file(const struct gk_new_folder *folder, size_t index, int into, struct gk_error *err)
{
    struct gk_output *file = file_at(folder, index);
    char room[NAME_MAX + 1];

    if ((mkdirat(into, subfolder_of(name_of(folder, index), room), 0777) && errno != EEXIST) ||
        renameat(AT_FDCWD, file->temporary, into, name_of(folder, index)))
        return gk_fail_errno(err, "%s: cannot give the file its name", file->path);
    free(file->temporary);
    file->temporary = NULL;
    return 0;
}

static void take_back(const struct gk_new_folder *folder, int into)
{
    char room[NAME_MAX + 1];

    for (size_t i = 0; i < count_files(folder); i++)
        if (!file_at(folder, i)->temporary)
            unlinkat(into, name_of(folder, i), 0);
    for (size_t i = 0; i < count_files(folder); i++)
        unlinkat(into, subfolder_of(name_of(folder, i), room), AT_REMOVEDIR);
}

/* Renaming a folder fails if anything but an empty one has taken the name meanwhile. */
static int fill(const struct gk_new_folder *folder, const char *path, bool sync, struct gk_error *err)
{
    int into = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC), status = 0;
    char room[NAME_MAX + 1];

    if (into < 0)
        return gk_fail_errno(err, "%s", folder->path);
    for (size_t i = count_files(folder); !status && i--;)
        status = move_file(folder, i, into, err);
    for (size_t i = 0; sync && !status && i < count_files(folder); i++)
        status = sync_folder(into, subfolder_of(name_of(folder, i), room), folder->path, err);
    if (!status && !folder->is_there && rename(path, folder->path))
        status = gk_fail_errno(err, "%s: cannot give the folder its name", folder->path);
    if (status)
        take_back(folder, into);
    close(into);
    return status;
}

static int give_names(const struct gk_new_folder *folder, bool sync, struct gk_error *err)
{
    char *hidden;

    if (folder->is_there) {
        GK_TRY(check_empty(folder->path, err));
        return fill(folder, folder->path, sync, err);
    }
    GK_TRY(gk_hidden_name(folder->home, "partial", &hidden, err));

    int status = mkdir(hidden, 0777)
                     ? gk_fail_errno(err, "%s: cannot create a folder in %s", folder->path, folder->home)
                     : fill(folder, hidden, sync, err);
    if (status)
        rmdir(hidden);
    free(hidden);
    return status;
}

int gk_new_folder_publish(struct gk_new_folder *folder, bool sync, struct gk_error *err)
{
    sigset_t all, before;

    for (size_t i = 0; i < count_files(folder); i++)
        GK_TRY(gk_output_seal(file_at(folder, i), sync, err));
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);

    int status = give_names(folder, sync, err);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status || !sync ? status : sync_folder(AT_FDCWD, folder->home, folder->path, err);
}

void gk_new_folder_close(struct gk_new_folder *folder)
{
    for (size_t i = 0; i < count_files(folder); i++)
        gk_output_close(file_at(folder, i));
    gk_buffer_free(&folder->files);
    free(folder->home);
    free(folder->path);
}
