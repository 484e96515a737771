/* The files of an output: their names and layout. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "plan/plan.h"

#define SUFFIX ".gguf"

static bool is_input(const struct gk_plan *plan, const char *path)
{
    const struct stat *rule_files = (const struct stat *)plan->recipe->rule_files.bytes;
    struct stat file;

    if (stat(path, &file))
        return false;
    for (size_t i = 0; i < plan->recipe->rule_files.size / sizeof file; i++)
        if (rule_files[i].st_dev == file.st_dev && rule_files[i].st_ino == file.st_ino)
            return true;
    return gk_model_has_file(plan->model, path) ||
           (plan->imatrix_file && gk_input_is(&plan->imatrix_file->input, &file));
}

static char *name_file(const struct gk_plan *plan, const char *output, size_t index)
{
    size_t stem = strlen(output) - (gk_text_ends_with(gk_text_of(output), SUFFIX) ? strlen(SUFFIX) : 0);
    char *path;

    if (!(plan->recipe->flags & GK_RECIPE_KEEP_SPLIT))
        return strdup(output);
    if (asprintf(&path, "%.*s-%05zu-of-%05zu" SUFFIX, (int)stem, output, index + 1, plan->file_count) < 0)
        return NULL;
    return path;
}

static int add_split_keys(const struct gk_plan *plan, size_t index, struct gk_metadata *metadata,
                          struct gk_error *err)
{
    uint16_t number = (uint16_t)index, count = (uint16_t)plan->file_count;
    int32_t tensors = (int32_t)plan->tensor_count;

    GK_TRY(gk_metadata_set(metadata, GK_KEY_SPLIT_NO, GK_VALUE_U16, &number, sizeof number, err));
    GK_TRY(gk_metadata_set(metadata, GK_KEY_SPLIT_COUNT, GK_VALUE_U16, &count, sizeof count, err));
    return gk_metadata_set(metadata, GK_KEY_SPLIT_TENSORS, GK_VALUE_I32, &tensors, sizeof tensors, err);
}

/* We do not write what we would refuse to read. */
static int check_limit(const char *path, uint64_t count, uint64_t limit, const char *what,
                       struct gk_error *err)
{
    if (count <= limit)
        return 0;
    return gk_fail(err, GK_ELIMIT,
                   "%s: would have %" PRIu64 " %s, which exceeds the limit of %" PRIu64
                   "; remove some metadata from the input",
                   path, count, what, limit);
}

static int lay_out(struct gk_plan *plan, size_t index, const struct gk_metadata *metadata,
                   struct gk_error *err)
{
    struct gk_planned_file *file = &plan->files[index];
    struct gk_planned_tensor *tensors = plan->tensors + file->first_tensor;

    for (size_t i = 0; i < file->tensor_count; i++)
        tensors[i].bytes =
            tensors[i].source->rows * gk_row_bytes(tensors[i].type, tensors[i].source->shape[0]);
    GK_TRY(check_limit(file->path, gk_metadata_count(metadata), GK_MAX_KEYS, "keys", err));
    file->bytes = gk_header_write(&plan->headers[index], metadata, tensors, file->tensor_count);
    if (plan->headers[index].failed)
        return gk_fail_memory(err);
    if (!file->bytes)
        return gk_fail(err, GK_ELIMIT, "%s: would be too large for any file system", file->path);
    return check_limit(file->path, plan->headers[index].size, GK_MAX_HEADER_BYTES, "bytes of header", err);
}

/* Only the first file has the model's keys. */
static int plan_file(struct gk_plan *plan, const char *output, size_t index, struct gk_metadata *metadata,
                     struct gk_error *err)
{
    struct gk_planned_file *file = &plan->files[index];

    file->first_tensor = index ? file[-1].first_tensor + file[-1].tensor_count : 0;
    file->path = name_file(plan, output, index);
    if (!file->path)
        return gk_fail_memory(err);
    if (is_input(plan, file->path))
        return gk_fail(err, GK_EUSAGE, "%s: the output is the same file as an input; choose another name",
                       file->path);
    if (!index) {
        GK_TRY(gk_plan_keys(plan, metadata, err));
        GK_TRY(gk_plan_warn_unloadable(plan, metadata, err));
    }
    if (index && gk_keeps_split_keys(plan))
        GK_TRY(gk_plan_shard_keys(plan, index, metadata, err));
    else if (plan->file_count > 1 && !gk_keeps_split_keys(plan))
        GK_TRY(add_split_keys(plan, index, metadata, err));
    if (index)
        GK_TRY(gk_plan_tile_key(plan, metadata, err));
    return lay_out(plan, index, metadata, err);
}

int gk_plan_files(struct gk_plan *plan, const char *output, struct gk_error *err)
{
    bool split = plan->recipe->flags & GK_RECIPE_KEEP_SPLIT;
    size_t count = split ? plan->model->shard_count : 1;
    int status = 0;

    plan->files = calloc(count, sizeof *plan->files);
    plan->headers = calloc(count, sizeof *plan->headers);
    if (!plan->files || !plan->headers)
        return gk_fail_memory(err);
    plan->file_count = count;
    for (size_t i = 0; i < plan->tensor_count; i++) {
        plan->tensors[i].file = split ? plan->tensors[i].source->file : 0;
        plan->files[plan->tensors[i].file].tensor_count++;
    }
    for (size_t i = 0; i < count && !status; i++) {
        struct gk_metadata metadata = { 0 };

        status = plan_file(plan, output, i, &metadata, err);
        gk_metadata_free(&metadata);
    }
    return status;
}
