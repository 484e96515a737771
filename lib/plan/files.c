#include "plan/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/path.h"
#include "plan/steps.h"

char *gk_shard_path(const struct gk_output_name *output, size_t shard, size_t shards)
{
    const char *rest = output->path + output->stem;
    const char *extension = *rest && !gk_is_archive(output->wrapping) ? rest : output->format->extension;
    char *path;

    if (asprintf(&path, "%.*s-%05zu-of-%05zu%s", (int)output->stem, output->path, shard, shards, extension) <
        0)
        return NULL;
    return path;
}

static char *member_name(const struct gk_plan_request *request, size_t index, size_t count)
{
    const struct gk_output_name *output = &request->output;
    char *path = NULL;

    if (gk_is_numbered(request->recipe, count))
        path = gk_shard_path(output, index + 1, count);
    else if (asprintf(&path, "%.*s%s", (int)output->stem, output->path, output->format->extension) < 0)
        return NULL;

    char *name = path ? strdup(gk_base_name(path)) : NULL;
    free(path);
    return name;
}

static int name_file(const struct gk_plan_request *request, struct gk_planned_file *file, size_t index,
                     size_t count, struct gk_error *err)
{
    bool is_member = gk_is_archive(request->output.wrapping);

    if (is_member)
        file->member = member_name(request, index, count);
    file->path = gk_is_numbered(request->recipe, count) && !is_member
                     ? gk_shard_path(&request->output, index + 1, count)
                     : strdup(request->output.path);
    return file->path && (file->member || !is_member) ? 0 : gk_fail_memory(err);
}

static int add_split_keys(const struct gk_plan *plan, size_t index, size_t shards,
                          struct gk_metadata *metadata, struct gk_error *err)
{
    uint16_t number = (uint16_t)index, count = (uint16_t)shards;
    int32_t tensors = (int32_t)plan->tensor_count;

    GK_TRY(gk_metadata_set(metadata, GK_KEY_SPLIT_NO, GK_VALUE_U16, &number, sizeof number, err));
    GK_TRY(gk_metadata_set(metadata, GK_KEY_SPLIT_COUNT, GK_VALUE_U16, &count, sizeof count, err));
    return gk_metadata_set(metadata, GK_KEY_SPLIT_TENSORS, GK_VALUE_I32, &tensors, sizeof tensors, err);
}

/* Only the first file has the model's keys. */
static int keys_of_file(const struct gk_plan *plan, size_t index, size_t shards, struct gk_metadata *metadata,
                        struct gk_error *err)
{
    if (!plan->request.output.format->has_keys)
        return 0;
    if (!index)
        GK_TRY(gk_plan_keys(plan, metadata, err));
    if (index && gk_keeps_split_keys(plan))
        GK_TRY(gk_plan_shard_keys(plan, index, metadata, err));
    else if (shards > 1 && !gk_keeps_split_keys(plan))
        GK_TRY(add_split_keys(plan, index, shards, metadata, err));
    return index ? gk_plan_tile_key(plan, metadata, err) : 0;
}

static int lay_out_file(struct gk_plan *plan, struct gk_file_layout *layout, size_t index,
                        struct gk_error *err)
{
    struct gk_planned_file *file = &layout->files[index];
    struct gk_member *member = &layout->members[index];
    struct gk_metadata metadata = { 0 };

    file->first_tensor = index ? file[-1].first_tensor + file[-1].tensor_count : 0;
    file->skipped = plan->request.recipe->only_shard && plan->request.recipe->only_shard != index + 1;
    GK_TRY(name_file(&plan->request, file, index, layout->count, err));

    int status = keys_of_file(plan, index, layout->count, &metadata, err);
    if (!status)
        status = plan->request.output.format->write_header(&member->header, file->path, &metadata,
                                                           plan->tensors + file->first_tensor,
                                                           file->tensor_count, &file->bytes, err);
    gk_metadata_free(&metadata);
    member->name = file->member;
    member->bytes = file->bytes;
    return status;
}

int gk_lay_out_files(struct gk_plan *plan, struct gk_file_layout *out, struct gk_error *err)
{
    size_t count;

    if (plan->request.recipe->only_shard && gk_is_archive(plan->request.output.wrapping))
        return gk_fail(err, GK_EUSAGE, "%s: an archive has all the shards, so --only-shard cannot write it",
                       plan->request.output.path);
    gk_plan_tiles(plan);
    for (struct gk_planned_tensor *tensor = plan->tensors; tensor < plan->tensors + plan->tensor_count;
         tensor++)
        tensor->bytes = tensor->source->rows * gk_row_bytes(tensor->type, tensor->source->shape[0]);
    GK_TRY(gk_plan_split(plan, &count, err));
    out->files = calloc(count, sizeof *out->files);
    out->members = calloc(count, sizeof *out->members);
    if (!out->files || !out->members)
        return gk_fail_memory(err);
    out->count = count;
    for (size_t i = 0; i < plan->tensor_count; i++)
        out->files[plan->tensors[i].file].tensor_count++;
    for (size_t i = 0; i < count; i++)
        GK_TRY(lay_out_file(plan, out, i, err));
    return 0;
}
