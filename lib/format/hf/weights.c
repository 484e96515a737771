#include "format/hf/weights.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "format/safetensors/safetensors.h"
#include "format/shard_names.h"
#include "model/bounds.h"

#define WHOLE "model.safetensors"
#define INDEX WHOLE ".index.json"

bool gk_is_pickle_name(const char *name)
{
    struct gk_text text = gk_text_of(name);

    return (gk_text_starts_with(text, "pytorch_model") && gk_text_ends_with(text, ".bin")) ||
           gk_text_ends_with(text, ".pth") || gk_text_ends_with(text, ".ckpt");
}

static bool is_shard_name(const char *name)
{
    struct gk_text text = gk_text_of(name);

    return gk_text_starts_with(text, "model") && gk_text_ends_with(text, ".safetensors") &&
           gk_shard_count_in(name);
}

bool gk_is_weights_name(const char *name)
{
    return strcasecmp(name, WHOLE) == 0 || strcasecmp(name, INDEX) == 0 || is_shard_name(name);
}

static int check_start(const struct gk_input *input, bool is_index, struct gk_error *err)
{
    char bytes[GK_SNIFF_BYTES];
    struct gk_text start;

    GK_TRY(gk_input_sniff(input, bytes, &start, err));
    if (gk_text_starts_with(start, "version https://git-lfs"))
        return gk_fail(err, GK_EFORMAT, "%s: is a Git LFS pointer; fetch the file itself with 'git lfs pull'",
                       input->path);
    if (!is_index && !gk_is_safetensors(start))
        return gk_fail(err, GK_EFORMAT, "%s: is not a safetensors file; download it again", input->path);
    return 0;
}

int gk_folder_add_shard(struct gk_folder *folder, const char *name, struct gk_model *model,
                        struct gk_error *err)
{
    const struct gk_input *found;
    struct gk_shard *shard;
    struct gk_input input;

    GK_TRY(gk_folder_find(folder, name, &found, err));
    if (!found)
        return gk_folder_fail(folder, name, err, GK_ESYSTEM,
                              "this file of the model is missing; download it");
    GK_TRY(check_start(found, false, err));
    GK_TRY(gk_input_copy(found, &input, err));
    GK_TRY(gk_model_add_shard(model, input, &shard, err));
    GK_TRY(gk_safetensors_read(&shard->input, folder->options, &shard->header, err));
    model->tensor_count += shard->header.tensor_count;
    if (model->tensor_count > GK_MAX_TENSORS || model->shard_count > GK_MAX_SHARDS)
        return gk_fail(err, GK_ELIMIT,
                       "%s: with this file the model exceeds the limit of tensors or of shards", found->path);
    return 0;
}

/* Lists each file once, as a key of FILES. */
static int list_indexed(const struct gk_folder *folder, json_t *index, json_t *files, struct gk_error *err)
{
    const char *tensor;
    json_t *file;

    json_object_foreach(index, tensor, file)
    {
        const char *name = json_string_value(file);

        if (!name || !*name || strchr(name, '/'))
            return gk_folder_fail(folder, INDEX, err, GK_EFORMAT,
                                  "tensor %s: is not in a file beside the index", tensor);
        if (gk_is_pickle_name(name))
            return gk_folder_fail(folder, INDEX, err, GK_EFORMAT,
                                  "lists the pickle %s; use the model's safetensors", name);
        if (json_object_set(files, name, json_true()))
            return gk_fail_memory(err);
    }
    return 0;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct gk_shard *)a)->input.path, ((const struct gk_shard *)b)->input.path);
}

static int add_indexed(struct gk_folder *folder, json_t *index, struct gk_model *model, struct gk_error *err)
{
    json_t *files = json_object(), *value;
    int status = files ? list_indexed(folder, index, files, err) : gk_fail_memory(err);
    const char *name;

    json_object_foreach(files, name, value)
    {
        status = status ? status : gk_folder_add_shard(folder, name, model, err);
    }
    json_decref(files);
    GK_TRY(status);
    qsort(model->shards, model->shard_count, sizeof *model->shards, by_path);
    GK_TRY(gk_model_index(model, err));
    json_object_foreach(index, name, value)
    {
        if (!gk_model_find_tensor(model, name))
            return gk_folder_fail(folder, INDEX, err, GK_EFORMAT,
                                  "tensor %s: is missing from %s; download that again", name,
                                  json_string_value(value));
    }
    return 0;
}

/* Without an index, one shard's name says which the others are. */
static int add_numbered(struct gk_folder *folder, const char *one, struct gk_model *model,
                        struct gk_error *err)
{
    const char *numbers = gk_shard_numbers(one);
    int status = 0;

    for (unsigned long number = 1; !status && number <= gk_shard_count_in(one); number++) {
        char *name;

        if (asprintf(&name, "%.*s%05lu%s", (int)(numbers - one), one, number, numbers + GK_SHARD_DIGITS) < 0)
            return gk_fail_memory(err);
        status = gk_folder_add_shard(folder, name, model, err);
        free(name);
    }
    return status ? status : gk_model_index(model, err);
}

static int add_listed(struct gk_folder *folder, const struct gk_buffer *names, struct gk_model *model,
                      struct gk_error *err)
{
    const char *name, *shard = NULL, *pickle = NULL;

    for (size_t i = 0; (name = gk_string_at(names, i)); i++) {
        pickle = !pickle && gk_is_pickle_name(name) ? name : pickle;
        if (!is_shard_name(name))
            continue;
        if (shard && !gk_name_one_model(shard, name))
            return gk_folder_fail(folder, name, err, GK_EFORMAT,
                                  "is not of the same set as %s; remove the stale files", shard);
        shard = name;
    }
    if (shard)
        return add_numbered(folder, shard, model, err);
    if (pickle)
        return gk_folder_fail(
            folder, pickle, err, GK_EUNSUPPORTED,
            "is a pickle, which can run any code when it is loaded; use the model's safetensors, or "
            "save it again with transformers");
    return gk_fail(err, GK_EFORMAT, "%s: has no " WHOLE " or " INDEX "; download the model's weights",
                   folder->path);
}

/* As in transformers, one whole file outranks an index. */
int gk_folder_add_weights(struct gk_folder *folder, struct gk_model *model, struct gk_error *err)
{
    const struct gk_input *input;
    struct gk_buffer names = { 0 };
    json_t *index = NULL;
    int status;

    GK_TRY(gk_folder_find(folder, WHOLE, &input, err));
    if (input) {
        GK_TRY(gk_folder_add_shard(folder, WHOLE, model, err));
        return gk_model_index(model, err);
    }
    GK_TRY(gk_folder_find(folder, INDEX, &input, err));
    if (input) {
        GK_TRY(check_start(input, true, err));
        status = gk_safetensors_read_index(input, &index, err);
        status = status ? status : add_indexed(folder, index, model, err);
    } else {
        status = gk_folder_list(folder, "", &names, err);
        status = status ? status : add_listed(folder, &names, model, err);
    }
    json_decref(index);
    gk_free_strings(&names);
    return status;
}
