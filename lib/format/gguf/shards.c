#include "format/gguf/shards.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/gguf/magic.h"
#include "format/gguf/read.h"
#include "format/gguf/write.h"
#include "format/shard_names.h"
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

    GK_TRY(gk_gguf_read(&shard->input, &shard->header, err));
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

static int add(struct gk_opening *opening, struct gk_input input, struct gk_error *err)
{
    struct gk_shard shard = { .input = input };
    struct set *set = opening->state;

    set->model = opening->model;

    int status = admit(set, &shard, err);
    if (status) {
        gk_header_free(&shard.header);
        gk_input_free(&shard.input);
    }
    return status;
}

static int add_sibling(struct gk_opening *opening, char *path, uint64_t index, struct gk_error *err)
{
    const struct set *set = opening->state;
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
    GK_TRY(opening->add_path(opening, path, err));
    if (!set->model->shards[index].input.path)
        return gk_fail(err, GK_EFORMAT,
                       "%s: its " GK_KEY_SPLIT_NO " does not match its name; the shards are mixed up", path);
    return 0;
}

static int complete(struct gk_opening *opening, struct gk_error *err)
{
    const struct set *set = opening->state;
    struct gk_model *model = opening->model;
    const char *first_path = opening->first_path;
    int status = 0;
    char *sibling = strdup(first_path);
    if (!sibling)
        return gk_fail_memory(err);
    for (size_t i = 0; i < model->shard_count && !status; i++)
        if (!model->shards[i].input.path)
            status = add_sibling(opening, sibling, i, err);
    free(sibling);

    if (!status && set->named_place.has_tensors && set->named_place.tensors != model->tensor_count)
        return gk_fail(err, GK_EFORMAT,
                       "%s: the shards hold %zu tensors, which does not match " GK_KEY_SPLIT_TENSORS
                       ", %" PRIu64 "; one is from another model",
                       first_path, model->tensor_count, set->named_place.tensors);
    return status ? status : gk_model_index(model, err);
}

static bool sniff(struct gk_text start, const struct gk_open_options *options)
{
    (void)options;
    return gk_text_starts_with(start, GK_MAGIC);
}

/* What is cut short within the magic is for the header's reader to name. */
static bool sniff_cut(struct gk_text start, const struct gk_open_options *options)
{
    (void)options;
    return start.size && start.size < strlen(GK_MAGIC);
}

static int read_header(const struct gk_input *input, const struct gk_open_options *options,
                       struct gk_header *header, struct gk_error *err)
{
    (void)options;
    return gk_gguf_read_table(input, header, err);
}

int gk_gguf_size_to_come(struct gk_input *input, const char **why_not, struct gk_error *err)
{
    struct gk_header header;
    struct place place;
    int status = gk_gguf_read_table(input, &header, err);
    uint64_t end = header.table_end;

    if (!status)
        status = read_place(&header, &place, err);
    *why_not = !status && place.count > 1 ? "it is one of several shards" : NULL;
    for (size_t i = 0; !status && i < header.tensor_count; i++) {
        end = GK_MAX(end, header.tensors[i].offset + header.tensors[i].stored_bytes);
        if (!header.tensors[i].type)
            *why_not = "the size of a tensor of an unknown type is not known";
    }
    if (!status)
        input->bytes = gk_round_up(end, header.file.alignment);
    gk_header_free(&header);
    return status;
}

const struct gk_format gk_gguf_format = { .name = "GGUF",
                                          .extension = ".gguf",
                                          .has_keys = true,
                                          .sniff = sniff,
                                          .sniff_named = sniff_cut,
                                          .read_header = read_header,
                                          .state_bytes = sizeof(struct set),
                                          .add = add,
                                          .complete = complete,
                                          .write_header = gk_gguf_write };
