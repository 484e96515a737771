#include "format/safetensors/checkpoint.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"
#include "base/util.h"
#include "format/safetensors/checkpoint_tensors.h"
#include "format/safetensors/safetensors.h"
#include "format/shard_names.h"
#include "model/bounds.h"

struct checkpoint {
    struct gk_opening *opening;
    json_t *index; /* NULL without one */
    char *index_path;
};

static int add_index(struct checkpoint *checkpoint, struct gk_input input, struct gk_error *err)
{
    int status = checkpoint->index_path
                     ? gk_fail(err, GK_EUSAGE, "%s: is a second index; name one model", input.path)
                     : gk_safetensors_read_index(&input, &checkpoint->index, err);

    if (!status) {
        checkpoint->index_path = input.path;
        input.path = NULL;
    }
    gk_input_free(&input);
    return status;
}

static int add(struct gk_opening *opening, struct gk_input input, struct gk_error *err)
{
    struct checkpoint *checkpoint = opening->state;
    struct gk_model *model = opening->model;
    char start[GK_SNIFF_BYTES];
    struct gk_shard *shard;
    struct gk_text text;

    checkpoint->opening = opening;
    if (gk_input_sniff(&input, start, &text, err) == 0 && !gk_is_safetensors(text))
        return add_index(checkpoint, input, err);
    GK_TRY(gk_model_add_shard(model, input, &shard, err));
    GK_TRY(gk_safetensors_read(&shard->input, opening->options, &shard->header, err));
    model->tensor_count += shard->header.tensor_count;
    if (model->tensor_count > GK_MAX_TENSORS || model->shard_count > GK_MAX_SHARDS)
        return gk_fail(err, GK_ELIMIT,
                       "%s: with this file the model exceeds the limit of tensors or of shards",
                       shard->input.path);
    return 0;
}

/* Adds the file NAME in the folder of BESIDE, unless there is one of that name already. */
static int add_beside(struct checkpoint *checkpoint, const char *beside, const char *name,
                      struct gk_error *err)
{
    struct gk_model *model = checkpoint->opening->model;
    char *path;

    for (size_t i = model->shard_count; i--;)
        if (strcmp(gk_base_name(model->shards[i].input.path), name) == 0)
            return 0;
    if (asprintf(&path, "%.*s%s", (int)(gk_base_name(beside) - beside), beside, name) < 0)
        return gk_fail_memory(err);

    int status = access(path, F_OK) && errno == ENOENT
                     ? gk_fail(err, GK_ESYSTEM,
                               "%s: this file of the model is missing; put it beside the others", path)
                     : checkpoint->opening->add_path(checkpoint->opening, path, err);
    free(path);
    return status;
}

/* An index chooses no folder. */
static int add_indexed(struct checkpoint *checkpoint, struct gk_error *err)
{
    const char *tensor;
    json_t *file;

    json_object_foreach(checkpoint->index, tensor, file)
    {
        const char *name = json_string_value(file);

        if (!name || strchr(name, '/') || strcmp(name, "-") == 0)
            return gk_fail(err, GK_EFORMAT, "%s: tensor %s: is not in a file beside the index",
                           checkpoint->index_path, tensor);
        GK_TRY(add_beside(checkpoint, checkpoint->index_path, name, err));
    }
    return 0;
}

/* One file of a set would pass for a whole model. */
static int add_numbered(struct checkpoint *checkpoint, struct gk_error *err)
{
    const char *path = checkpoint->opening->model->shards[0].input.path, *numbers = gk_shard_numbers(path);
    unsigned long count = gk_shard_count_in(path);
    int status = 0;

    for (unsigned long number = 1; !status && number <= count; number++) {
        char *name;

        if (asprintf(&name, "%.*s%05lu%s", (int)(numbers - gk_base_name(path)), gk_base_name(path), number,
                     numbers + GK_SHARD_DIGITS) < 0)
            return gk_fail_memory(err);
        status = add_beside(checkpoint, path, name, err);
        free(name);
    }
    if (!status && checkpoint->opening->model->shard_count > GK_MAX(count, 1))
        return gk_fail(
            err, GK_EUSAGE,
            "%s and the files named with it are not shards of one model; name a single model, or an index",
            path);
    return status;
}

static bool is_indexed(const struct checkpoint *checkpoint, const struct gk_shard *shard)
{
    for (size_t i = 0; i < shard->header.tensor_count; i++)
        if (json_object_get(checkpoint->index, shard->header.tensors[i].name.bytes))
            return true;
    return !shard->header.tensor_count;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct gk_shard *)a)->input.path, ((const struct gk_shard *)b)->input.path);
}

static int add_the_rest(struct checkpoint *checkpoint, struct gk_error *err)
{
    struct gk_model *model = checkpoint->opening->model;

    GK_TRY(checkpoint->index ? add_indexed(checkpoint, err) : add_numbered(checkpoint, err));
    if (!model->shards)
        return gk_fail(err, GK_EFORMAT, "%s: leads to no safetensors file", checkpoint->index_path);
    qsort(model->shards, model->shard_count, sizeof *model->shards, by_path);
    for (const struct gk_shard *shard = model->shards; shard < model->shards + model->shard_count; shard++) {
        if (checkpoint->index && !is_indexed(checkpoint, shard))
            return gk_fail(err, GK_EUSAGE, "%s: is not of the model that %s lists; name only the index",
                           shard->input.path, checkpoint->index_path);
        for (size_t i = 0; i < shard->header.tensor_count; i++)
            json_object_del(checkpoint->index, shard->header.tensors[i].name.bytes);
    }
    if (json_object_size(checkpoint->index))
        return gk_fail(err, GK_EFORMAT, "%s: tensor %s: is missing from the files; one is from another model",
                       checkpoint->index_path, json_object_iter_key(json_object_iter(checkpoint->index)));
    return 0;
}

static int complete(struct gk_opening *opening, struct gk_error *err)
{
    GK_TRY(add_the_rest(opening->state, err));
    GK_TRY(gk_model_index(opening->model, err));
    GK_TRY(gk_checkpoint_tidy(opening->model, opening->options, err));
    return gk_model_index(opening->model, err);
}

static void release(void *state)
{
    struct checkpoint *checkpoint = state;

    json_decref(checkpoint->index);
    free(checkpoint->index_path);
}

static bool sniff(struct gk_text start, const struct gk_open_options *options)
{
    (void)options;
    return gk_is_safetensors(start);
}

static bool sniff_index(struct gk_text start, const struct gk_open_options *options)
{
    (void)options;
    return gk_is_safetensors_index(start);
}

const struct gk_format gk_safetensors_format = { .name = "safetensors",
                                                 .extension = ".safetensors",
                                                 .sniff = sniff,
                                                 .sniff_named = sniff_index,
                                                 .read_header = gk_safetensors_read,
                                                 .state_bytes = sizeof(struct checkpoint),
                                                 .add = add,
                                                 .complete = complete,
                                                 .release = release,
                                                 .write_header = gk_safetensors_write };
