/* Merging an adapter into a model. No weights are touched here: the tensors that it changes become views. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "arch/companions.h"
#include "base/error.h"
#include "base/text.h"
#include "codec/types.h"
#include "format/adapter/base.h"
#include "format/adapter/changes.h"
#include "format/adapter/names.h"
#include "format/adapter/peft.h"
#include "model/download.h"
#include "model/floats.h"

struct merging {
    struct gk_model *model, *adapter;
    const char *path;
    float scale;
    struct gk_tensor *tensors; /* the model's new ones */
    size_t count, changed, widened;
};

static int open_gguf_adapter(const char *path, const struct gk_model *base,
                             const struct gk_open_options *options, struct gk_model **out,
                             struct gk_error *err)
{
    struct gk_open_options own = { .temp_dir = options->temp_dir,
                                   .notify = options->notify,
                                   .context = options->context };

    if (gk_text_ends_with(gk_text_of(path), ".safetensors") || gk_text_ends_with(gk_text_of(path), ".json"))
        return gk_fail(err, GK_EUSAGE, "%s: is not a GGUF adapter; for one of PEFT's, name its folder", path);
    GK_TRY(gk_model_open_with(&path, 1, &own, out, err));

    const struct gk_metadata *keys = gk_model_metadata(*out);
    struct gk_text architecture = gk_metadata_text(keys, GK_KEY_ARCHITECTURE);
    struct gk_text wanted = gk_metadata_text(gk_model_metadata(base), GK_KEY_ARCHITECTURE);
    if (!gk_text_is(gk_metadata_text(keys, GK_KEY_ADAPTER_TYPE), "lora"))
        return gk_fail(err, GK_EUSAGE, "%s: is not a LoRA adapter", path);
    if (gk_text_compare(architecture, wanted) != 0)
        return gk_fail(err, GK_EUSAGE, "%s: is for the architecture '%.*s', and the model's is '%.*s'", path,
                       (int)architecture.size, architecture.bytes, (int)wanted.size, wanted.bytes);
    if ((*out)->store.has_pipe)
        return gk_fail(err, GK_EUNSUPPORTED, "%s: an adapter cannot come through a pipe; save it first",
                       path);
    return 0;
}

static int add_tensor(struct merging *merging, struct gk_tensor tensor, struct gk_adaptation change,
                      struct gk_error *err)
{
    if (change.adapter) {
        GK_TRY(gk_check_widening(merging->model, &tensor, err));
        if (tensor.type->id == GK_TYPE_NVFP4 && gk_find_companion(merging->model, &tensor, "scale"))
            return gk_fail(err, GK_EUNSUPPORTED,
                           "%s: tensor %s: is NVFP4 with a scale of its own; convert the model to BF16 first",
                           gk_tensor_path(merging->model, &tensor), tensor.name.bytes);
        merging->changed++;
        merging->widened += gk_is_quantized(tensor.type);
        change.scale = merging->scale;
        GK_TRY(gk_view_adapt(merging->model, &tensor, &change, err));
    }
    merging->tensors[merging->count++] = tensor;
    return 0;
}

/* An adapter changes a tied embedding and head each by itself, so they must then be two tensors. */
static int add_head(struct merging *merging, struct gk_error *err)
{
    const struct gk_family *family = gk_family_of_base(merging->model, 0);
    struct gk_tensor head = *gk_model_find_tensor(merging->model, GK_EMBEDDING);
    struct gk_adaptation of_embedding, of_head;
    bool stays_tied = false;

    GK_TRY(gk_find_change(merging->adapter, GK_EMBEDDING, &of_embedding, err));
    GK_TRY(gk_find_change(merging->adapter, GK_HEAD, &of_head, err));
    if (of_embedding.whole.type && of_head.whole.type && !of_embedding.left.type && !of_head.left.type)
        GK_TRY(gk_has_weights_of(merging->adapter, &of_head.whole, merging->adapter, &of_embedding.whole,
                                 &stays_tied, err));
    if (stays_tied || (!of_embedding.adapter && !of_head.adapter))
        return 0;
    if (!family || family->traits & GK_REFUSES_HEAD)
        return gk_fail(
            err, GK_EUNSUPPORTED,
            "%s: makes the head differ from the embedding, but llama.cpp has one tensor for both in "
            "this architecture",
            merging->path);
    head.name = gk_text_of(GK_HEAD);
    return add_tensor(merging, head, of_head, err);
}

static int adapt_tensors(struct merging *merging, struct gk_error *err)
{
    struct gk_model *model = merging->model;

    if (gk_model_find_key(merging->adapter, GK_KEY_ALORA_TOKENS))
        return gk_fail(
            err, GK_EUNSUPPORTED,
            "%s: is an activated LoRA, which acts only after certain tokens, and so cannot be merged",
            merging->path);
    GK_TRY(gk_check_adapter(merging->adapter, model, err));
    GK_TRY(gk_model_check_source(merging->adapter, err));
    merging->tensors = gk_model_allocate(model, (model->tensor_count + 1) * sizeof *merging->tensors);
    if (!merging->tensors)
        return gk_fail_memory(err);
    for (size_t i = 0; i < model->tensor_count; i++) {
        struct gk_adaptation change;

        GK_TRY(gk_find_change(merging->adapter, model->tensors[i]->name.bytes, &change, err));
        GK_TRY(add_tensor(merging, *model->tensors[i], change, err));
    }
    if (gk_is_tied(model))
        GK_TRY(add_head(merging, err));
    return merging->changed ? 0 : gk_fail(err, GK_EFORMAT, "%s: has no tensors", merging->path);
}

/* The model takes the adapter over, and its files: no output may replace them, and a change to one is
 * noticed. */
static int hand_over(struct merging *merging, struct gk_error *err)
{
    struct gk_model *model = merging->model, *adapter = merging->adapter;

    gk_buffer_append(&model->merged, &(struct gk_merged){ adapter, merging->scale },
                     sizeof(struct gk_merged));
    if (model->merged.failed)
        return gk_fail_memory(err);
    merging->adapter = NULL;
    for (size_t i = 0; gk_store_file(&adapter->store, i); i++)
        GK_TRY(gk_store_add(&model->store, gk_store_file(&adapter->store, i), err));
    return gk_model_set_tensors(model, merging->tensors, merging->count, err);
}

int gk_model_merge_adapter(struct gk_model *model, const char *path, double scale,
                           const struct gk_open_options *options, struct gk_error *err)
{
    struct gk_open_options given = options ? *options : (struct gk_open_options){ 0 };
    size_t own_count = model->tensor_count;
    struct stat file;

    if (!(fabs(scale) <= FLT_MAX))
        return gk_fail(err, GK_EUSAGE, "%s: its scale is not a finite number", path);

    struct merging merging = { .model = model, .path = path, .scale = (float)scale };
    bool is_folder = stat(path, &file) == 0 && S_ISDIR(file.st_mode);
    int status = (is_folder ? gk_peft_open : open_gguf_adapter)(path, model, &given, &merging.adapter, err);
    if (!status)
        status = adapt_tensors(&merging, err);
    if (!status)
        status = hand_over(&merging, err);
    gk_model_close(merging.adapter);
    GK_TRY(status);
    gk_notify(&given, "%s: is merged into %zu tensors, at a scale of %g%s", path, merging.changed, scale,
              merging.count > own_count ? "; the head is no longer tied to the embedding" : "");
    if (merging.widened)
        gk_notify(&given,
                  "%zu of those were quantized, and are now read as F32; a float model would lose less",
                  merging.widened);
    return 0;
}
