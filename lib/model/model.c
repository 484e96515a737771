#include "model/model.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "model/checkpoint.h"

static int by_name(const void *a, const void *b)
{
    return gk_text_compare((*(const struct gk_tensor *const *)a)->name,
                           (*(const struct gk_tensor *const *)b)->name);
}

static int index_tensors(struct gk_model *model, struct gk_error *err)
{
    size_t next = 0;

    free(model->tensors);
    free(model->by_name);
    model->tensors = calloc(model->tensor_count + 1, sizeof(void *));
    model->by_name = calloc(model->tensor_count + 1, sizeof(void *));
    if (!model->tensors || !model->by_name)
        return gk_fail_memory(err);
    for (size_t file = 0; file < model->shard_count; file++) {
        struct gk_header *header = &model->shards[file].header;

        header->file.is_member = model->shards[file].input.is_member;
        for (size_t i = 0; i < header->tensor_count; i++, next++) {
            header->tensors[i].file = file;
            model->tensors[next] = model->by_name[next] = &header->tensors[i];
        }
    }
    qsort(model->by_name, next, sizeof(void *), by_name);
    for (size_t i = 1; i < next; i++)
        if (by_name(&model->by_name[i - 1], &model->by_name[i]) == 0)
            return gk_fail(err, GK_EFORMAT,
                           "%s: tensor %s: appears more than once in the model; it is damaged",
                           gk_tensor_path(model, model->by_name[i]), model->by_name[i]->name.bytes);
    return 0;
}

static int fill_model(struct gk_model *model, const char *const *paths, const char *const *locations,
                      size_t count, const struct gk_open_options *options, struct gk_error *err)
{
    GK_TRY(gk_shards_open(model, paths, locations, count, options, err));
    GK_TRY(index_tensors(model, err));
    if (!gk_model_file(model, 0)->is_safetensors)
        return 0;
    GK_TRY(gk_checkpoint_tidy(model, options, err));
    return index_tensors(model, err);
}

int gk_model_open_at(const char *const *paths, const char *const *locations, size_t count,
                     const struct gk_open_options *options, struct gk_model **out, struct gk_error *err)
{
    if (!count)
        return gk_fail(err, GK_EUSAGE, "no input file");

    struct gk_model *model = calloc(1, sizeof *model);
    if (!model)
        return gk_fail_memory(err);

    int status = fill_model(model, paths, locations, count, options, err);
    if (status)
        gk_model_close(model);
    else
        *out = model;
    return status;
}

int gk_model_open(const char *const *paths, size_t count, struct gk_model **out, struct gk_error *err)
{
    return gk_model_open_with(paths, count, &(struct gk_open_options){ 0 }, out, err);
}

int gk_model_open_with(const char *const *paths, size_t count, const struct gk_open_options *options,
                       struct gk_model **out, struct gk_error *err)
{
    return gk_model_open_at(paths, paths, count, options, out, err);
}

void gk_model_close(struct gk_model *model)
{
    if (!model)
        return;
    for (size_t i = 0; i < model->shard_count; i++) {
        gk_header_free(&model->shards[i].header);
        gk_input_free(&model->shards[i].input);
    }
    gk_store_free(&model->store);
    free(model->shards);
    free(model->tensors);
    free(model->by_name);
    free(model);
}

const struct gk_file *gk_model_file(const struct gk_model *model, size_t index)
{
    return index < model->shard_count ? &model->shards[index].header.file : NULL;
}

const struct gk_key *gk_model_key(const struct gk_model *model, size_t index)
{
    return gk_metadata_key(gk_model_metadata(model), index);
}

const struct gk_tensor *gk_model_tensor(const struct gk_model *model, size_t index)
{
    return index < model->tensor_count ? model->tensors[index] : NULL;
}

const struct gk_key *gk_model_find_key(const struct gk_model *model, const char *name)
{
    return gk_metadata_find(gk_model_metadata(model), name);
}

const struct gk_tensor *gk_model_find_tensor(const struct gk_model *model, const char *name)
{
    const struct gk_tensor *wanted = &(struct gk_tensor){ .name = gk_text_of(name) };
    const struct gk_tensor **found =
        bsearch(&wanted, model->by_name, model->tensor_count, sizeof(void *), by_name);

    return found ? *found : NULL;
}

bool gk_model_has_file(const struct gk_model *model, const char *path)
{
    return gk_store_has(&model->store, path);
}

int gk_model_check_unchanged(const struct gk_model *model, struct gk_error *err)
{
    return gk_store_check_unchanged(&model->store, err);
}
