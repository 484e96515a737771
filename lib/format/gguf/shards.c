/* Finding all the shards of a model from any of them, and checking that they belong together. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "format/safetensors/checkpoint.h"
#include "format/safetensors/safetensors.h"
#include "format/shard_names.h"
#include "format/unwrap.h"
#include "model/bounds.h"

/* What a file says of its place in a set. A whole model is shard 0 of 1. */
struct place {
    uint64_t index, count, tensors;
    bool has_tensors;
};

struct set {
    struct gk_model *model;
    struct place named_place; /* of the first path given */
    const char *named_path;
    struct gk_checkpoint checkpoint; /* in place of those two, for safetensors */
    bool is_checkpoint;
};

static int read_place(const struct gk_header *header, struct place *place, struct gk_error *err)
{
    const struct gk_metadata *metadata = &header->metadata;

    *place = (struct place){ .count = 1 };
    if (gk_metadata_find(metadata, GK_KEY_SPLIT_COUNT) &&
        !gk_metadata_unsigned(metadata, GK_KEY_SPLIT_COUNT, &place->count))
        return gk_fail(err, GK_EFORMAT, "%s: key " GK_KEY_SPLIT_COUNT ": is not a count; the file is damaged",
                       header->file.path);
    if (place->count <= 1) {
        place->count = 1;
        return 0;
    }
    if (place->count > GK_MAX_SHARDS)
        return gk_fail(err, GK_ELIMIT, "%s: %" PRIu64 " shards exceeds the limit of %" PRIu64,
                       header->file.path, place->count, GK_MAX_SHARDS);
    if (!gk_metadata_unsigned(metadata, GK_KEY_SPLIT_NO, &place->index) || place->index >= place->count)
        return gk_fail(err, GK_EFORMAT,
                       "%s: key " GK_KEY_SPLIT_NO ": is not a number below %" PRIu64 "; the file is damaged",
                       header->file.path, place->count);
    place->has_tensors = gk_metadata_unsigned(metadata, GK_KEY_SPLIT_TENSORS, &place->tensors);
    return 0;
}

static int start_set(struct set *set, const char *path, struct place place, struct gk_error *err)
{
    set->named_path = path;
    set->named_place = place;
    set->model->shards = calloc(place.count, sizeof *set->model->shards);
    if (!set->model->shards)
        return gk_fail_memory(err);
    set->model->shard_count = place.count;
    return 0;
}

static int check_member(const struct set *set, const char *path, struct place place, struct gk_error *err)
{
    const struct place *named = &set->named_place;

    if (place.count == 1 && named->count == 1)
        return gk_fail(err, GK_EUSAGE, "%s and %s are whole models, not shards of one; name a single model",
                       set->named_path, path);
    if (place.count != named->count || place.tensors != named->tensors)
        return gk_fail(err, GK_EFORMAT, "%s: is from another model: its %s does not match that of %s", path,
                       place.count != named->count ? GK_KEY_SPLIT_COUNT : GK_KEY_SPLIT_TENSORS,
                       set->named_path);

    const char *holder = set->model->shards[place.index].input.path;
    if (holder)
        return gk_fail(err, GK_EFORMAT,
                       "%s: is shard %" PRIu64 " of %" PRIu64 ", and so is %s; one does not belong", path,
                       place.index + 1, place.count, holder);
    return 0;
}

static int admit(struct set *set, struct gk_shard *shard, struct gk_error *err)
{
    const char *path = shard->input.path;
    struct gk_model *model = set->model;
    struct place place;

    GK_TRY(gk_header_read(&shard->input, &shard->header, err));
    GK_TRY(read_place(&shard->header, &place, err));
    GK_TRY(model->shards ? check_member(set, path, place, err) : start_set(set, path, place, err));
    model->tensor_count += shard->header.tensor_count;
    if (model->tensor_count > GK_MAX_TENSORS)
        return gk_fail(err, GK_ELIMIT,
                       "%s: with this shard the model exceeds the limit of %" PRIu64 " tensors", path,
                       GK_MAX_TENSORS);
    if (place.index)
        gk_metadata_free(&shard->header.metadata);
    model->shards[place.index] = *shard;
    return 0;
}

static int take(void *context, struct gk_input input, struct gk_error *err)
{
    struct gk_shard shard = { .input = input };
    struct set *set = context;
    char start[GK_SNIFF_BYTES];
    struct gk_text text;
    int status = gk_input_sniff(&input, start, &text, err);
    bool of_checkpoint = !status && (gk_is_safetensors(text) || gk_is_safetensors_index(text));

    if (!status && (of_checkpoint ? set->named_path != NULL : set->is_checkpoint))
        status = gk_fail(err, GK_EUSAGE,
                         "%s: GGUF and safetensors files are not one model; name a single model", input.path);
    if (!status && of_checkpoint) {
        set->is_checkpoint = true;
        return gk_checkpoint_add(&set->checkpoint, input, err);
    }
    if (!status)
        status = admit(set, &shard, err);
    if (status) {
        gk_header_free(&shard.header);
        gk_input_free(&shard.input);
    }
    return status;
}

static int add_shard(struct set *set, const char *path, const char *location, struct gk_error *err)
{
    /* A shell's glob names the parts that the first has led to. */
    if (gk_is_part(location) && gk_store_has(&set->model->store, location))
        return 0;
    return gk_unwrap(&set->model->store, path, location, set->checkpoint.options, take, set, err);
}

static int add_sibling(struct set *set, char *path, uint64_t index, struct gk_error *err)
{
    uint64_t count = set->named_place.count;
    char *numbers = (char *)gk_shard_numbers(path);
    char number[32];

    if (!numbers || gk_shard_count_in(path) != count)
        return gk_fail(err, GK_EUSAGE,
                       "%s: shard %" PRIu64 " of %" PRIu64
                       " is missing, and this name does not lead to it; name every shard",
                       set->named_path, index + 1, count);
    snprintf(number, sizeof number, "%05" PRIu64, index + 1);
    memcpy(numbers, number, GK_SHARD_DIGITS);
    if (access(path, F_OK) && errno == ENOENT)
        return gk_fail(err, GK_ESYSTEM,
                       "%s: shard %" PRIu64 " of %" PRIu64 " is missing; put it beside the others", path,
                       index + 1, count);
    GK_TRY(add_shard(set, path, path, err));
    if (!set->model->shards[index].input.path)
        return gk_fail(err, GK_EFORMAT,
                       "%s: its " GK_KEY_SPLIT_NO " does not match its name; the shards are mixed up", path);
    return 0;
}

static int complete_set(struct set *set, const char *first_path, struct gk_error *err)
{
    const struct gk_model *model = set->model;
    int status = 0;
    char *sibling = strdup(first_path);
    if (!sibling)
        return gk_fail_memory(err);
    for (size_t i = 0; i < model->shard_count && !status; i++)
        if (!model->shards[i].input.path)
            status = add_sibling(set, sibling, i, err);
    free(sibling);

    if (!status && set->named_place.has_tensors && set->named_place.tensors != model->tensor_count)
        return gk_fail(err, GK_EFORMAT,
                       "%s: the shards hold %zu tensors, which does not match " GK_KEY_SPLIT_TENSORS
                       ", %" PRIu64 "; one is from another model",
                       first_path, model->tensor_count, set->named_place.tensors);
    return status;
}

int gk_shards_open(struct gk_model *model, const char *const *paths, const char *const *locations,
                   size_t count, const struct gk_open_options *options, struct gk_error *err)
{
    struct set set = { .model = model, .checkpoint = { .model = model, .options = options } };
    int status = 0;

    for (size_t i = 0; !status && i < count; i++)
        status = add_shard(&set, paths[i], locations[i], err);
    if (!status)
        status = set.is_checkpoint ? gk_checkpoint_complete(&set.checkpoint, err)
                                   : complete_set(&set, paths[0], err);
    gk_checkpoint_free(&set.checkpoint);
    return status;
}
