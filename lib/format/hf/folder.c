#include "format/hf/folder.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/text_file.h"
#include "format/hf/bounds.h"
#include "format/hf/json.h"

int gk_folder_open(struct gk_folder *folder, const char *path, const struct gk_open_options *options,
                   struct gk_error *err)
{
    size_t size = strlen(path);
    struct stat directory;

    while (size && path[size - 1] == '/')
        size--;
    *folder = (struct gk_folder){ .path = strndup(path, size), .options = options };
    if (!folder->path)
        return gk_fail_memory(err);
    if (stat(path, &directory))
        return gk_fail_errno(err, "%s", path);
    return S_ISDIR(directory.st_mode) ? 0 : gk_fail(err, GK_EUSAGE, "%s: is not a folder", path);
}

static struct gk_folder_file *file_at(const struct gk_folder *folder, size_t index)
{
    return index < folder->files.size / sizeof(void *) ? ((void **)folder->files.bytes)[index] : NULL;
}

const struct gk_folder_file *gk_folder_file(const struct gk_folder *folder, size_t index)
{
    return file_at(folder, index);
}

static void free_file(struct gk_folder_file *file)
{
    gk_input_free(&file->input);
    free(file->name);
    free(file);
}

void gk_folder_free(struct gk_folder *folder)
{
    for (size_t i = 0; file_at(folder, i); i++)
        free_file(file_at(folder, i));
    gk_buffer_free(&folder->files);
    free(folder->path);
    free(folder->name);
    folder->path = folder->name = NULL;
}

static struct gk_folder_file *file_named(const struct gk_folder *folder, const char *name)
{
    size_t index = 0;

    while (file_at(folder, index) && strcmp(file_at(folder, index)->name, name) != 0)
        index++;
    return file_at(folder, index);
}

int gk_folder_adopt(struct gk_folder *folder, const char *name, struct gk_input input, struct gk_error *err)
{
    struct gk_folder_file *file = file_named(folder, name);

    if (file) {
        gk_input_free(&file->input);
        file->input = input;
        return 0;
    }
    if (!(file = malloc(sizeof *file))) {
        gk_input_free(&input);
        return gk_fail_memory(err);
    }
    *file = (struct gk_folder_file){ strdup(name), input };
    if (file->name)
        gk_buffer_append(&folder->files, &file, sizeof(void *));
    if (file->name && !folder->files.failed)
        return 0;
    free_file(file);
    return gk_fail_memory(err);
}

/* What follows SUBFOLDER in NAME, or NULL if it is not within it. */
static const char *name_within(const char *name, const char *subfolder)
{
    size_t size = strlen(subfolder);

    return !size ? name : strncmp(name, subfolder, size) == 0 && name[size] == '/' ? name + size + 1 : NULL;
}

void gk_folder_enter(struct gk_folder *folder, const char *subfolder)
{
    struct gk_folder_file *file;
    size_t kept = 0;

    for (size_t i = 0; (file = file_at(folder, i)); i++) {
        const char *name = name_within(file->name, subfolder);

        if (!name) {
            free_file(file);
            continue;
        }
        memmove(file->name, name, strlen(name) + 1);
        ((void **)folder->files.bytes)[kept++] = file;
    }
    folder->files.size = kept * sizeof(void *);
}

/* Some names come from the folder's own files. */
static int locate(const struct gk_folder *folder, const char *name, char **path, struct gk_error *err)
{
    struct gk_text text = gk_text_of(name);

    if (gk_text_is(text, "..") || gk_text_starts_with(text, "../") || gk_text_contains(text, "/../") ||
        gk_text_ends_with(text, "/.."))
        return gk_folder_fail(folder, name, err, GK_EFORMAT, "is outside the folder");
    return asprintf(path, "%s/%s", folder->path, name) < 0 ? gk_fail_memory(err) : 0;
}

static int add_file(struct gk_folder *folder, const char *name, const char *path, struct gk_error *err)
{
    struct stat entry;

    if (lstat(path, &entry))
        return errno == ENOENT || errno == ENOTDIR ? 0 : gk_fail_errno(err, "%s", path);
    if (stat(path, &entry) && errno == ENOENT)
        return gk_fail(err, GK_ESYSTEM, "%s: is a link to a file that is gone; download it again", path);

    struct gk_input input = { 0 };
    int status = gk_input_init(&input, path, err);
    if (!status)
        return gk_folder_adopt(folder, name, input, err);
    gk_input_free(&input);
    return status;
}

int gk_folder_find(struct gk_folder *folder, const char *name, const struct gk_input **out,
                   struct gk_error *err)
{
    char *path;

    *out = NULL;
    if (!folder->is_archived && !file_named(folder, name)) {
        GK_TRY(locate(folder, name, &path, err));

        int status = add_file(folder, name, path, err);
        free(path);
        GK_TRY(status);
    }

    const struct gk_folder_file *file = file_named(folder, name);
    *out = file ? &file->input : NULL;
    return 0;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int list_archived(const struct gk_folder *folder, const char *subfolder, struct gk_buffer *names,
                         struct gk_error *err)
{
    size_t before = names->size;

    for (size_t i = 0; file_at(folder, i); i++) {
        const char *name = name_within(file_at(folder, i)->name, subfolder);

        if (name && !strchr(name, '/'))
            GK_TRY(gk_keep_string(names, strdup(name), err));
    }
    if (names->size > before)
        qsort(names->bytes + before, (names->size - before) / sizeof(char *), sizeof(char *), by_text);
    return 0;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

int gk_folder_list(struct gk_folder *folder, const char *subfolder, struct gk_buffer *names,
                   struct gk_error *err)
{
    struct dirent **entries = NULL;
    char *path;

    if (folder->is_archived)
        return list_archived(folder, subfolder, names, err);
    GK_TRY(locate(folder, subfolder, &path, err));

    int count = scandir(path, &entries, is_visible, by_name);
    int status = count >= 0 || errno == ENOENT || errno == ENOTDIR ? 0 : gk_fail_errno(err, "%s", path);
    for (int i = 0; i < count; i++) {
        if (!status)
            status = gk_keep_string(names, strdup(entries[i]->d_name), err);
        free(entries[i]);
    }
    free(entries);
    free(path);
    return status;
}

int gk_folder_read(struct gk_folder *folder, const char *name, size_t most_bytes, char **out, size_t *size,
                   struct gk_error *err)
{
    struct gk_reader reader = { 0 };
    const struct gk_input *input;

    *out = NULL;
    GK_TRY(gk_folder_find(folder, name, &input, err));
    if (!input)
        return 0;
    if (input->bytes > most_bytes)
        return gk_folder_fail(folder, name, err, GK_ELIMIT, "exceeds the limit of %zu bytes", most_bytes);

    char *bytes = calloc(input->bytes + 1, 1);
    if (!bytes)
        return gk_fail_memory(err);

    int status = gk_read(&reader, input, 0, bytes, input->bytes, err);
    gk_reader_close(&reader);
    if (!status && gk_text_starts_with((struct gk_text){ bytes, input->bytes }, "version https://git-lfs"))
        status = gk_folder_fail(folder, name, err, GK_EFORMAT,
                                "is a Git LFS pointer; fetch the file itself with 'git lfs pull'");
    if (status) {
        free(bytes);
        return status;
    }
    *out = bytes;
    *size = input->bytes;
    return 0;
}

int gk_folder_read_text(struct gk_folder *folder, const char *name, size_t most_bytes, char **out,
                        struct gk_error *err)
{
    size_t size = 0;

    GK_TRY(gk_folder_read(folder, name, most_bytes, out, &size, err));
    if (*out && strlen(*out) < size) {
        free(*out);
        *out = NULL;
        return gk_folder_fail(folder, name, err, GK_EFORMAT, "is UTF-16, or not text; save it as UTF-8");
    }
    if (*out)
        gk_make_text_plain(*out);
    return 0;
}

int gk_folder_read_json(struct gk_folder *folder, const char *name, json_t **out, struct gk_error *err)
{
    const struct gk_input *input;
    char *text;

    *out = NULL;
    GK_TRY(gk_folder_find(folder, name, &input, err));
    if (!input)
        return 0;
    GK_TRY(gk_folder_read_text(folder, name, GK_MAX_JSON_BYTES, &text, err));

    int status = text ? gk_json_parse(input->path, text, out, err) : 0;
    free(text);
    return status;
}
