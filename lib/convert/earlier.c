#include "convert/earlier.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/path.h"
#include "base/util.h"
#include "format/shard_names.h"
#include "io/publish.h"
#include "plan/files.h"

size_t gk_named_shards(const struct gk_plan *plan)
{
    bool is_numbered = gk_is_numbered(plan->request.recipe, plan->layout.count);

    return is_numbered && !gk_is_archive(plan->request.output.wrapping) ? plan->layout.count : 0;
}

/* What is not a regular file, or cannot be reached, is for the making of the output to refuse. */
static int add_file(struct gk_buffer *files, const char *path, size_t shard, size_t shards,
                    struct gk_error *err)
{
    struct gk_earlier_file file = { .shard = shard, .shards = shards };

    if (stat(path, &file.identity)) {
        bool is_absent = errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG || errno == ELOOP;

        return is_absent ? 0 : gk_fail_errno(err, "%s", path);
    }
    if (!S_ISREG(file.identity.st_mode))
        return 0;
    file.path = strdup(path);
    if (file.path)
        gk_buffer_append(files, &file, sizeof file);
    if (file.path && !files->failed)
        return 0;
    free(file.path);
    return gk_fail_memory(err);
}

/* NAME is in the output's folder. The plan's own shards are listed already. */
static int add_if_shard(const struct gk_plan *plan, const char *name, struct gk_buffer *files,
                        struct gk_error *err)
{
    const char *numbers = gk_shard_numbers(name);
    size_t shard = numbers ? strtoul(numbers, NULL, 10) : 0, shards = gk_shard_count_in(name);

    if (!shard || shard > shards || shards == gk_named_shards(plan))
        return 0;

    char *path = gk_shard_path(&plan->request.output, shard, shards);
    if (!path)
        return gk_fail_memory(err);

    int status = strcmp(gk_base_name(path), name) == 0 ? add_file(files, path, shard, shards, err) : 0;
    free(path);
    return status;
}

static int add_other_sets(const struct gk_plan *plan, const char *folder_name, struct gk_buffer *files,
                          struct gk_error *err)
{
    DIR *folder = opendir(folder_name);
    int status = 0;

    /* A folder that cannot be listed may still be written to. */
    if (!folder)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES ? 0
                                                                      : gk_fail_errno(err, "%s", folder_name);
    while (!status) {
        errno = 0;

        const struct dirent *entry = readdir(folder);
        if (!entry) {
            status = errno ? gk_fail_errno(err, "%s", folder_name) : 0;
            break;
        }
        status = add_if_shard(plan, entry->d_name, files, err);
    }
    closedir(folder);
    return status;
}

static int add_files(const struct gk_plan *plan, struct gk_buffer *files, struct gk_error *err)
{
    size_t shards = gk_named_shards(plan);

    if (strcmp(plan->request.output.path, "-") == 0)
        return 0;
    GK_TRY(add_file(files, plan->request.output.path, 0, 0, err));
    if (gk_is_archive(plan->request.output.wrapping))
        return 0;
    for (size_t i = 0; i < shards; i++)
        GK_TRY(add_file(files, plan->layout.files[i].path, i + 1, shards, err));

    char *folder = gk_folder_of(plan->request.output.path);
    int status = folder ? add_other_sets(plan, folder, files, err) : gk_fail_memory(err);
    free(folder);
    return status;
}

static int by_numbers(const void *first, const void *second)
{
    const struct gk_earlier_file *a = first, *b = second;

    return a->shards != b->shards ? GK_COMPARE(a->shards, b->shards) : GK_COMPARE(a->shard, b->shard);
}

int gk_earlier_list(const struct gk_plan *plan, struct gk_earlier *out, struct gk_error *err)
{
    struct gk_buffer files = { 0 };
    int status = add_files(plan, &files, err);
    size_t count = files.size / sizeof *out->first;

    out->first = out->end = (struct gk_earlier_file *)files.bytes;
    if (count) {
        out->end += count;
        qsort(out->first, count, sizeof *out->first, by_numbers);
    }
    return status;
}

void gk_earlier_free(struct gk_earlier *earlier)
{
    for (struct gk_earlier_file *file = earlier->first; file != earlier->end; file++)
        free(file->path);
    free(earlier->first);
    *earlier = (struct gk_earlier){ 0 };
}

struct gk_earlier gk_earlier_set(struct gk_earlier all, struct gk_earlier_file *first)
{
    struct gk_earlier set = { first, first };

    while (set.end != all.end && set.end->shards == first->shards)
        set.end++;
    return set;
}

bool gk_earlier_has_changed(struct gk_earlier earlier)
{
    struct stat now;

    for (const struct gk_earlier_file *file = earlier.first; file != earlier.end; file++)
        if (stat(file->path, &now) ? errno == ENOENT : !gk_is_same_file(&now, &file->identity))
            return true;
    return false;
}
