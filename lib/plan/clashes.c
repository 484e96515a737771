/* No output may be an input, or another output, or be mistaken for an older one. */
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "io/output.h"
#include "model/shard_names.h"
#include "plan/plan.h"

static bool is_among(const struct gk_buffer *identities, const struct stat *file)
{
    const struct stat *all = (const struct stat *)identities->bytes;

    for (size_t i = 0; i < identities->size / sizeof *file; i++)
        if (all[i].st_dev == file->st_dev && all[i].st_ino == file->st_ino)
            return true;
    return false;
}

int gk_plan_check_not_input(const struct gk_plan *plan, const char *path, struct gk_error *err)
{
    struct stat file;

    if (strcmp(path, "-") == 0 || stat(path, &file))
        return 0;
    if (is_among(&plan->recipe->rule_files, &file) || is_among(&plan->recipe->key_files, &file) ||
        gk_model_has_file(plan->model, path) ||
        (plan->imatrix_file && gk_input_is(&plan->imatrix_file->input, &file)))
        return gk_fail(err, GK_EUSAGE, "%s: the output is the same file as an input; choose another name",
                       path);
    return 0;
}

static bool has_quantized(const struct gk_model *model)
{
    const struct gk_tensor *tensor;

    for (size_t i = 0; (tensor = gk_model_tensor(model, i)); i++)
        if (!tensor->type || gk_is_quantized(tensor->type))
            return true;
    return false;
}

/* With the two names swapped, yesterday's quantization would replace the model that it was made from. */
int gk_plan_check_not_original(const struct gk_plan *plan, struct gk_error *err)
{
    const char *path = plan->files[0].path;
    uint64_t quantized_bytes = 0;
    struct gk_model *earlier;
    struct stat file;

    for (const struct gk_planned_tensor *tensor = plan->tensors; tensor < plan->tensors + plan->tensor_count;
         tensor++)
        if (gk_is_quantized(tensor->source->type) && gk_is_quantized(tensor->type))
            quantized_bytes += tensor->source->bytes;
    if (!quantized_bytes || strcmp(path, "-") == 0 || stat(path, &file) || !S_ISREG(file.st_mode))
        return 0;
    /* Unpacking is slow, and weights as floats take half as much again even when compressed. */
    if (plan->wrapping != GK_WRAP_NONE && (uint64_t)file.st_size < quantized_bytes + quantized_bytes / 4)
        return 0;
    if (gk_model_open(&path, 1, &earlier, &(struct gk_error){ 0 }))
        return 0;

    bool is_original = earlier->tensor_count && !has_quantized(earlier);
    gk_model_close(earlier);
    if (!is_original)
        return 0;
    return gk_fail(
        err, GK_EUSAGE,
        "%s: is a float model, and the input is quantized; if they are not swapped, remove it first", path);
}

/* Whether NAME is the output's own but for the number of shards. */
static bool is_split_otherwise(const struct gk_plan *plan, const char *name)
{
    const char *ours = gk_base_name(plan->files[0].path), *our_numbers = gk_shard_numbers(ours),
               *numbers = gk_shard_numbers(name);
    size_t stem = plan->stem - (size_t)(gk_base_name(plan->output) - plan->output);

    if (strncmp(name, ours, stem) != 0)
        return false;

    const char *our_rest = ours + stem, *rest = name + stem;
    if (our_numbers == our_rest + 1)
        our_rest = our_numbers + GK_SHARD_NUMBERS;
    if (numbers == rest + 1)
        rest = numbers + GK_SHARD_NUMBERS;
    return strcmp(rest, our_rest) == 0 &&
           (strlen(name) != strlen(ours) ||
            (numbers && our_numbers &&
             strcmp(numbers + GK_SHARD_DIGITS, our_numbers + GK_SHARD_DIGITS) != 0));
}

int gk_plan_warn_of_leftovers(struct gk_plan *plan, struct gk_error *err)
{
    int folder_size = (int)(gk_base_name(plan->output) - plan->output), status = 0;
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%.*s.", folder_size, plan->output);

    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        snprintf(path, sizeof path, "%.*s%s", folder_size, plan->output, entry->d_name);
        if (is_split_otherwise(plan, entry->d_name) && !gk_model_has_file(plan->model, path)) {
            status = gk_plan_warn(plan, err,
                                  "%s: is left from a run that split the model otherwise; remove that one's "
                                  "files before publishing",
                                  path);
            break;
        }
    }
    closedir(folder);
    return status;
}

/* To be freed. */
static char *folder_of(const char *path)
{
    return gk_base_name(path) > path ? strndup(path, (size_t)(gk_base_name(path) - path)) : strdup(".");
}

/* One spelling of a file that need not exist yet. */
static char *true_name(const char *path)
{
    char *name = realpath(path, NULL);

    if (name)
        return name;

    char *folder = folder_of(path);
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
            GK_TRY(gk_keep_string(names, true_name(plans[i]->files[file].path), err));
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
        has_work |= plans[i]->recipe->only_shard <= plans[i]->file_count;
    if (!has_work)
        return count ? gk_fail(err, GK_EUSAGE,
                               "--only-shard: no output has a shard %" PRIu64 "; --dry-run counts them",
                               plans[0]->recipe->only_shard)
                     : gk_fail(err, GK_EUSAGE, "there is no plan to carry out");
    return check_names(plans, count, NULL, 0, err);
}

static int check_folder(const char *path, struct gk_error *err)
{
    char *target = realpath(path, NULL), *folder = folder_of(target ? target : path);
    int status = !folder ? gk_fail_memory(err)
                 : access(folder, W_OK)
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
        outputs[i] = plans[i]->output;
        if (!(plans[i]->recipe->flags & GK_RECIPE_PREVIEW) && strcmp(outputs[i], "-") != 0)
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
        gk_output_close(trial);
    }
    return check_names(plans, count, paths, path_count, err);
}
