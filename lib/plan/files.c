/* The files of an output: their headers and layout. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "model/safetensors.h"
#include "plan/plan.h"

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

    if (plan->is_safetensors)
        return gk_safetensors_write(&plan->members[index].header, file->path, tensors, file->tensor_count,
                                    &file->bytes, err);
    GK_TRY(check_limit(file->path, gk_metadata_count(metadata), GK_MAX_KEYS, "keys", err));
    file->bytes = gk_header_write(&plan->members[index].header, metadata, tensors, file->tensor_count);
    if (plan->members[index].header.failed)
        return gk_fail_memory(err);
    if (!file->bytes)
        return gk_fail(err, GK_ELIMIT, "%s: would be too large for any file system", file->path);
    return check_limit(file->path, plan->members[index].header.size, GK_MAX_HEADER_BYTES, "bytes of header",
                       err);
}

/* Only the first file has the model's keys. */
static int plan_file(struct gk_plan *plan, size_t index, struct gk_metadata *metadata, struct gk_error *err)
{
    struct gk_planned_file *file = &plan->files[index];

    file->first_tensor = index ? file[-1].first_tensor + file[-1].tensor_count : 0;
    file->skipped = plan->recipe->only_shard && plan->recipe->only_shard != index + 1;
    GK_TRY(gk_plan_name_file(plan, index, err));
    GK_TRY(gk_plan_check_not_input(plan, file->path, err));
    if (!index && !plan->is_safetensors) {
        GK_TRY(gk_plan_keys(plan, metadata, err));
        GK_TRY(gk_plan_warn_unloadable(plan, metadata, err));
    }
    if (index && gk_keeps_split_keys(plan))
        GK_TRY(gk_plan_shard_keys(plan, index, metadata, err));
    else if (plan->file_count > 1 && !gk_keeps_split_keys(plan))
        GK_TRY(add_split_keys(plan, index, metadata, err));
    if (index)
        GK_TRY(gk_plan_tile_key(plan, metadata, err));
    GK_TRY(lay_out(plan, index, metadata, err));
    plan->members[index].name = file->member;
    plan->members[index].bytes = file->bytes;
    return 0;
}

int gk_plan_files(struct gk_plan *plan, struct gk_error *err)
{
    size_t count;
    int status = 0;

    if (plan->recipe->only_shard && gk_is_archive(plan->wrapping))
        return gk_fail(err, GK_EUSAGE, "%s: an archive has all the shards, so --only-shard cannot write it",
                       plan->output);
    for (struct gk_planned_tensor *tensor = plan->tensors; tensor < plan->tensors + plan->tensor_count;
         tensor++)
        tensor->bytes = tensor->source->rows * gk_row_bytes(tensor->type, tensor->source->shape[0]);
    GK_TRY(gk_plan_split(plan, &count, err));
    plan->files = calloc(count, sizeof *plan->files);
    plan->members = calloc(count, sizeof *plan->members);
    if (!plan->files || !plan->members)
        return gk_fail_memory(err);
    plan->file_count = count;
    for (size_t i = 0; i < plan->tensor_count; i++)
        plan->files[plan->tensors[i].file].tensor_count++;
    for (size_t i = 0; i < count && !status; i++) {
        struct gk_metadata metadata = { 0 };

        status = plan_file(plan, i, &metadata, err);
        gk_metadata_free(&metadata);
    }
    return status;
}

void gk_plan_free_files(struct gk_plan *plan)
{
    for (size_t i = 0; i < plan->file_count; i++) {
        free((void *)plan->files[i].path);
        free((void *)plan->files[i].member);
        gk_buffer_free(&plan->members[i].header);
    }
    free(plan->files);
    free(plan->members);
}

static int try_files(struct gk_plan *trial, uint64_t *bytes, uint64_t *alignment, struct gk_error *err)
{
    struct gk_metadata metadata = { 0 };

    GK_TRY(gk_plan_layouts(trial, err));
    GK_TRY(gk_plan_files(trial, err));
    *bytes = 0;
    for (size_t i = 0; i < trial->file_count; i++)
        *bytes += trial->files[i].bytes;

    int status = gk_plan_keys(trial, &metadata, err);
    *alignment = GK_DEFAULT_ALIGNMENT;
    gk_metadata_unsigned(&metadata, GK_KEY_ALIGNMENT, alignment);
    gk_metadata_free(&metadata);
    return status;
}

/* On a copy, whose warnings are dropped. */
int gk_plan_try_files(const struct gk_plan *plan, uint64_t *bytes, uint64_t *alignment, struct gk_error *err)
{
    struct gk_recipe lenient = *plan->recipe;
    struct gk_plan trial = *plan;

    lenient.flags = (lenient.flags & ~(unsigned)GK_RECIPE_STRICT) | GK_RECIPE_PREVIEW;
    trial.recipe = &lenient;
    trial.warnings = (struct gk_buffer){ 0 };
    trial.tensors = calloc(plan->tensor_count + 1, sizeof *trial.tensors);
    if (!trial.tensors)
        return gk_fail_memory(err);
    memcpy(trial.tensors, plan->tensors, plan->tensor_count * sizeof *trial.tensors);

    int status = try_files(&trial, bytes, alignment, err);
    gk_plan_free_files(&trial);
    gk_free_strings(&trial.warnings);
    free(trial.tensors);
    return status;
}
