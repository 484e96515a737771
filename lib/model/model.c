#include "model/model.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

static int by_name(const void *a, const void *b)
{
    return gk_text_compare((*(const struct gk_tensor *const *)a)->name,
                           (*(const struct gk_tensor *const *)b)->name);
}

static int make_room(struct gk_model *model, size_t count, struct gk_error *err)
{
    free(model->tensors);
    free(model->by_name);
    model->tensors = calloc(count + 1, sizeof(void *));
    model->by_name = calloc(count + 1, sizeof(void *));
    model->tensor_count = count;
    return model->tensors && model->by_name ? 0 : gk_fail_memory(err);
}

static int sort_by_name(struct gk_model *model, struct gk_error *err)
{
    memcpy(model->by_name, model->tensors, model->tensor_count * sizeof(void *));
    qsort(model->by_name, model->tensor_count, sizeof(void *), by_name);
    for (size_t i = 1; i < model->tensor_count; i++)
        if (by_name(&model->by_name[i - 1], &model->by_name[i]) == 0)
            return gk_fail(err, GK_EFORMAT,
                           "%s: tensor %s: appears more than once in the model; it is damaged",
                           gk_tensor_path(model, model->by_name[i]), model->by_name[i]->name.bytes);
    return 0;
}

int gk_model_index(struct gk_model *model, struct gk_error *err)
{
    size_t next = 0;

    GK_TRY(make_room(model, model->tensor_count, err));
    for (size_t file = 0; file < model->shard_count; file++) {
        struct gk_header *header = &model->shards[file].header;

        header->file.is_member = model->shards[file].input.is_member;
        for (size_t i = 0; i < header->tensor_count; i++) {
            header->tensors[i].file = file;
            model->tensors[next++] = &header->tensors[i];
        }
    }
    return sort_by_name(model, err);
}

int gk_model_set_tensors(struct gk_model *model, const struct gk_tensor *tensors, size_t count,
                         struct gk_error *err)
{
    GK_TRY(make_room(model, count, err));
    for (size_t i = 0; i < count; i++)
        model->tensors[i] = &tensors[i];
    return sort_by_name(model, err);
}

int gk_model_set_projector(struct gk_model *model, struct gk_metadata *metadata,
                           const struct gk_tensor *tensors, size_t count, struct gk_error *err)
{
    struct gk_model *projector = gk_model_allocate(model, sizeof *projector);
    struct gk_shard *shards = gk_model_allocate(model, model->shard_count * sizeof *shards);
    struct gk_tensor *copies = gk_model_allocate(model, count * sizeof *copies);

    if (!projector || !shards || !copies)
        return gk_fail_memory(err);
    *projector = (struct gk_model){ .shards = shards, .shard_count = model->shard_count, .has_keys = true };
    shards->header.metadata = *metadata;
    *metadata = (struct gk_metadata){ 0 };
    model->projector = projector;
    return gk_model_set_tensors(projector, memcpy(copies, tensors, count * sizeof *copies), count, err);
}

int gk_model_lend_files(struct gk_model *model, struct gk_error *err)
{
    struct gk_model *projector = model->projector;
    struct gk_metadata own = projector->shards->header.metadata;
    const struct gk_input *file;

    memcpy(projector->shards, model->shards, projector->shard_count * sizeof *model->shards);
    projector->shards->header.metadata = own;
    projector->store.has_pipe = model->store.has_pipe;
    for (size_t i = 0; (file = gk_store_file(&model->store, i)); i++)
        GK_TRY(gk_store_add(&projector->store, file, err));
    return 0;
}

const struct gk_model *gk_model_projector(const struct gk_model *model)
{
    return model->projector;
}

int gk_model_add_shard(struct gk_model *model, struct gk_input input, struct gk_shard **out,
                       struct gk_error *err)
{
    struct gk_shard *shards = reallocarray(model->shards, model->shard_count + 1, sizeof *shards);

    if (!shards) {
        gk_input_free(&input);
        return gk_fail_memory(err);
    }
    model->shards = shards;
    *out = &shards[model->shard_count++];
    **out = (struct gk_shard){ .input = input };
    return 0;
}

void *gk_model_allocate(struct gk_model *model, size_t bytes)
{
    void *memory = calloc(1, bytes);

    if (memory)
        gk_buffer_append(&model->owned, &memory, sizeof memory);
    if (!model->owned.failed)
        return memory;
    free(memory);
    return NULL;
}

void gk_model_close(struct gk_model *model)
{
    if (!model)
        return;
    if (model->projector) {
        gk_metadata_free(&model->projector->shards->header.metadata);
        gk_store_free(&model->projector->store);
        free(model->projector->tensors);
        free(model->projector->by_name);
    }
    for (size_t i = 0; i < model->shard_count; i++) {
        gk_header_free(&model->shards[i].header);
        gk_input_free(&model->shards[i].input);
    }
    for (size_t i = 0; i < model->merged.size / sizeof(struct gk_merged); i++)
        gk_model_close(((struct gk_merged *)model->merged.bytes)[i].adapter);
    gk_buffer_free(&model->merged);
    json_decref(model->settings);
    gk_store_free(&model->store);
    for (size_t i = 0; i < model->owned.size / sizeof(void *); i++)
        free(((void **)model->owned.bytes)[i]);
    gk_buffer_free(&model->owned);
    free(model->temp_dir);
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
