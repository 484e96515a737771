/* Which shard each tensor goes in. */
#include "base/error.h"
#include "base/util.h"
#include "model/bounds.h"
#include "plan/steps.h"

/* More than a header's start, its keys about shards and tiles, and its padding at the usual alignment. */
#define SHARD_HEADER_BYTES 256

static uint64_t header_bytes(const struct gk_metadata *metadata)
{
    const struct gk_key *key;
    uint64_t bytes = 0;

    for (size_t i = 0; (key = gk_metadata_key(metadata, i)); i++)
        bytes += sizeof(uint64_t) + key->name.size + sizeof(uint32_t) + key->value.size;
    return bytes;
}

static uint64_t room_for(const struct gk_planned_tensor *tensor, uint64_t alignment)
{
    uint64_t entry = tensor->name.size + (2 + tensor->source->rank) * sizeof(uint64_t) + 2 * sizeof(uint32_t);

    return entry + gk_round_up(tensor->bytes, alignment);
}

/* Only the first shard has the model's keys, and so its alignment. It may have no room for a tensor. */
static size_t cut(struct gk_plan *plan, const struct gk_metadata *metadata)
{
    uint64_t most_bytes = plan->request.recipe->split_bytes ? plan->request.recipe->split_bytes : UINT64_MAX;
    uint64_t alignment = GK_DEFAULT_ALIGNMENT, tensors = 0;
    size_t shard = 0;

    gk_metadata_unsigned(metadata, GK_KEY_ALIGNMENT, &alignment);

    uint64_t bytes = SHARD_HEADER_BYTES + header_bytes(metadata) + alignment;
    for (struct gk_planned_tensor *tensor = plan->tensors; tensor < plan->tensors + plan->tensor_count;
         tensor++) {
        if (bytes + room_for(tensor, alignment) > most_bytes ||
            (tensors && tensors == plan->request.recipe->split_tensors)) {
            shard++;
            bytes = SHARD_HEADER_BYTES, tensors = 0, alignment = GK_DEFAULT_ALIGNMENT;
        }
        bytes += room_for(tensor, alignment);
        tensors++;
        tensor->file = shard;
    }
    return shard + 1;
}

/* A shard that is too large has the metadata alone, or one tensor. */
int gk_plan_warn_of_large_shards(struct gk_plan *plan, struct gk_error *err)
{
    for (size_t i = 0; plan->request.recipe->split_bytes && i < plan->layout.count; i++) {
        const struct gk_planned_file *file = &plan->layout.files[i];

        if (file->bytes <= plan->request.recipe->split_bytes)
            continue;
        if (file->tensor_count)
            return gk_plan_warn(plan, err, "tensor %s is larger than --split-max-size, and so is its shard",
                                plan->tensors[file->first_tensor].name.bytes);
        GK_TRY(gk_plan_warn(plan, err,
                            "the metadata alone is larger than --split-max-size, and so is the first shard"));
    }
    return 0;
}

int gk_plan_split(struct gk_plan *plan, size_t *count, struct gk_error *err)
{
    bool keeps = plan->request.recipe->flags & GK_RECIPE_KEEP_SPLIT;
    struct gk_metadata metadata = { 0 };

    *count = keeps ? plan->request.model->shard_count : 1;
    for (size_t i = 0; keeps && i < plan->tensor_count; i++)
        plan->tensors[i].file = plan->tensors[i].source->file;
    if (!plan->request.output.format->has_keys && (keeps || gk_is_resplit(plan->request.recipe)))
        return gk_fail(err, GK_EUSAGE, "%s: %s is written as one file; leave out the options for shards",
                       plan->request.output.path, plan->request.output.format->name);
    if (!gk_is_resplit(plan->request.recipe))
        return 0;
    if (keeps)
        return gk_fail(err, GK_EUSAGE,
                       "--keep-split cannot be mixed with --split-max-size or --split-max-tensors");

    int status = gk_plan_keys(plan, &metadata, err);
    if (!status)
        *count = cut(plan, &metadata);
    gk_metadata_free(&metadata);
    if (!status && *count > GK_MAX_SHARDS)
        return gk_fail(err, GK_ELIMIT, "%s: %zu shards exceeds the limit of %" PRIu64,
                       plan->request.output.path, *count, GK_MAX_SHARDS);
    return status;
}
