#include "convert/clashes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"
#include "format/hf/weights.h"
#include "format/imatrix/sum.h"
#include "io/output.h"

static bool is_among(const struct gk_buffer *identities, const struct stat *file)
{
    const struct stat *all = (const struct stat *)identities->bytes;

    for (size_t i = 0; i < identities->size / sizeof *file; i++)
        if (all[i].st_dev == file->st_dev && all[i].st_ino == file->st_ino)
            return true;
    return false;
}

static bool find_folder(const char *path, struct stat *out)
{
    char *folder = gk_folder_of(path);
    bool is_found = folder && stat(folder, out) == 0;

    free(folder);
    return is_found;
}

/* Loaders choose a folder's weights by their names, so a new file can take their place without replacing any.
 */
static bool would_hide(const struct gk_file *input, const char *path)
{
    struct stat ours, theirs;

    return input->is_safetensors && !input->is_member && gk_is_weights_name(gk_base_name(path)) &&
           find_folder(path, &ours) && find_folder(input->path, &theirs) && ours.st_dev == theirs.st_dev &&
           ours.st_ino == theirs.st_ino;
}

int gk_plan_check_not_input(const struct gk_plan *plan, const char *path, struct gk_error *err)
{
    struct stat file;

    if (would_hide(gk_model_file(plan->request.model, 0), path) &&
        !gk_model_has_file(plan->request.model, path))
        return gk_fail(err, GK_EUSAGE,
                       "%s: would be taken for the weights of the model in that folder; choose a name that "
                       "ends in .gguf",
                       path);
    if (strcmp(path, "-") == 0 || stat(path, &file))
        return 0;
    if (is_among(&plan->request.recipe->rule_files, &file) ||
        is_among(&plan->request.recipe->key_files, &file) || gk_model_has_file(plan->request.model, path) ||
        (plan->request.imatrix_file && gk_imatrix_has_file(plan->request.imatrix_file, &file)))
        return gk_fail(err, GK_EUSAGE, "%s: the output is the same file as an input; choose another name",
                       path);
    return 0;
}

/* One spelling of a file that need not exist yet. */
static char *true_name(const char *path)
{
    char *name = realpath(path, NULL);

    if (name)
        return name;

    char *folder = gk_folder_of(path);
    char *true_folder = folder ? realpath(folder, NULL) : NULL;
    int size = folder ? asprintf(&name, "%s/%s", true_folder ? true_folder : folder, gk_base_name(path)) : -1;
    free(folder);
    free(true_folder);
    return size < 0 ? NULL : name;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int list_names(struct gk_plan *const *plans, size_t count, const char *const *others,
                      size_t other_count, struct gk_buffer *names, struct gk_error *err)
{
    for (size_t i = 0; i < count; i++)
        for (size_t file = 0; file < gk_stored_files(plans[i]); file++)
            GK_TRY(gk_keep_string(names, true_name(plans[i]->layout.files[file].path), err));
    for (size_t i = 0; i < other_count; i++)
        GK_TRY(gk_keep_string(names, true_name(others[i]), err));
    return 0;
}

static int check_names(struct gk_plan *const *plans, size_t count, const char *const *others,
                       size_t other_count, struct gk_error *err)
{
    struct gk_buffer list = { 0 };
    int status = list_names(plans, count, others, other_count, &list, err);
    char **names = (char **)list.bytes;
    size_t name_count = status ? 0 : list.size / sizeof *names;

    if (name_count)
        qsort(names, name_count, sizeof *names, by_name);
    for (size_t i = 1; !status && i < name_count; i++)
        if (strcmp(names[i - 1], names[i]) == 0)
            status = gk_fail(err, GK_EUSAGE,
                             "%s: two outputs have this name; name each type once, and put {type} in -o",
                             gk_base_name(names[i]));
    gk_free_strings(&list);
    return status;
}

int gk_plans_check(struct gk_plan *const *plans, size_t count, struct gk_error *err)
{
    bool has_work = false;

    for (size_t i = 0; i < count; i++)
        has_work |= plans[i]->request.recipe->only_shard <= plans[i]->layout.count;
    if (!has_work)
        return count ? gk_fail(err, GK_EUSAGE,
                               "--only-shard: no output has a shard %" PRIu64 "; --dry-run counts them",
                               plans[0]->request.recipe->only_shard)
                     : gk_fail(err, GK_EUSAGE, "there is no plan to carry out");
    return check_names(plans, count, NULL, 0, err);
}

/* One that is missing may yet be made, now that its name is known. */
static int check_folder(const char *path, struct gk_error *err)
{
    char *target = realpath(path, NULL), *folder = gk_folder_of(target ? target : path);
    int status = !folder ? gk_fail_memory(err)
                 : access(folder, W_OK) && errno != ENOENT
                     ? gk_fail_errno(err, "%s: cannot create a file in the folder %s", path, folder)
                     : 0;

    free(folder);
    free(target);
    return status;
}

int gk_plans_check_outputs(struct gk_plan *const *plans, size_t count, struct gk_error *err)
{
    const char **outputs = calloc(count + 1, sizeof *outputs);
    int status = outputs ? 0 : gk_fail_memory(err);

    for (size_t i = 0; !status && i < count; i++) {
        outputs[i] = plans[i]->request.output.path;
        if (!(plans[i]->request.recipe->flags & GK_RECIPE_PREVIEW) && strcmp(outputs[i], "-") != 0)
            status = check_folder(outputs[i], err);
    }
    if (!status)
        status = check_names(NULL, 0, outputs, count, err);
    free(outputs);
    return status;
}

int gk_check_side_files(struct gk_plan *const *plans, size_t count, const char *const *paths,
                        size_t path_count, struct gk_error *err)
{
    for (size_t i = 0; i < path_count; i++) {
        struct gk_output *trial;

        for (size_t plan = 0; plan < count; plan++)
            GK_TRY(gk_plan_check_not_input(plans[plan], paths[i], err));
        GK_TRY(gk_output_create(paths[i], 0, &trial, err));

        int status = gk_output_open(trial, err);
        gk_output_close(trial);
        GK_TRY(status);
    }
    return check_names(plans, count, paths, path_count, err);
}
