/* A PEFT folder as an adapter for llama.cpp, which applies only pairs, and not to every matrix. What it would
 * leave out in silence is refused. */
#include "arch/adapters.h"
#include "base/error.h"
#include "base/text.h"
#include "format/adapter/base.h"
#include "format/adapter/changes.h"
#include "format/adapter/names.h"
#include "format/adapter/peft.h"
#include "format/hf/json.h"

#define MERGE "; merge the adapter into the model instead, with --merge-lora"

static int check_pair(const struct gk_model *adapter, const struct gk_tensor *tensor,
                      const struct gk_model *base, struct gk_error *err)
{
    const char *why = NULL;

    if (gk_text_ends_with(tensor->name, GK_LORA_MAGNITUDES))
        why = "is DoRA's, which llama.cpp does not have";
    else if (gk_is_tied(base) && gk_text_is(gk_changed_tensor(base, tensor->name.bytes)->name, GK_EMBEDDING))
        why = "is for the embedding or the head, which the base model has as one tensor";
    else if (!gk_takes_adapter(gk_metadata_text(gk_model_metadata(base), GK_KEY_ARCHITECTURE), tensor->name))
        why = "is for a matrix to which llama.cpp applies no adapter";
    return why ? gk_fail(err, GK_EUNSUPPORTED, "%s: tensor %s: %s" MERGE, gk_tensor_path(adapter, tensor),
                         tensor->name.bytes, why)
               : 0;
}

/* PEFT saves the embedding and the head beside their pairs, although it has not trained them. A quantized
 * base is too coarse to show the training of a module that was saved for that. */
static int check_whole(const struct gk_model *adapter, const struct gk_tensor *tensor,
                       const struct gk_model *base, struct gk_error *err)
{
    const struct gk_tensor *own = gk_changed_tensor(base, tensor->name.bytes);
    bool is_same = false;

    if (!gk_is_quantized(own->type) || !gk_json_item(gk_json_get(adapter->settings, "modules_to_save"), 0))
        GK_TRY(gk_has_weights_of(adapter, tensor, base, own, &is_same, err));
    return is_same
               ? 0
               : gk_fail(
                     err, GK_EUNSUPPORTED,
                     "%s: tensor %s: is saved whole and is not the base model's, but llama.cpp's adapters "
                     "have only pairs" MERGE,
                     gk_tensor_path(adapter, tensor), tensor->name.bytes);
}

static int keep_pairs(struct gk_model *adapter, const struct gk_model *base, struct gk_error *err)
{
    struct gk_tensor *pairs = gk_model_allocate(adapter, adapter->tensor_count * sizeof *pairs);
    size_t count = 0;

    if (!pairs)
        return gk_fail_memory(err);
    for (size_t i = 0; i < adapter->tensor_count; i++) {
        const struct gk_tensor *tensor = adapter->tensors[i];
        bool is_whole = gk_text_is(tensor->name, GK_HEAD) || gk_model_find_tensor(base, tensor->name.bytes);

        GK_TRY((is_whole ? check_whole : check_pair)(adapter, tensor, base, err));
        if (!is_whole)
            pairs[count++] = *tensor;
    }
    if (!count)
        return gk_fail(err, GK_EUSAGE, "%s: changes nothing in the base model",
                       adapter->shards[0].input.path);
    return gk_model_set_tensors(adapter, pairs, count, err);
}

int gk_adapter_open(const char *path, const struct gk_model *base, const struct gk_open_options *options,
                    struct gk_model **out, struct gk_error *err)
{
    struct gk_model *adapter;

    GK_TRY(gk_peft_open(path, base, options ? options : &(struct gk_open_options){ 0 }, &adapter, err));

    int status = gk_check_adapter(adapter, base, err);
    if (!status)
        status = keep_pairs(adapter, base, err);
    /* So that no output replaces the base. */
    for (size_t i = 0; !status && !base->store.has_pipe && gk_store_file(&base->store, i); i++)
        status = gk_store_add(&adapter->store, gk_store_file(&base->store, i), err);
    if (status)
        gk_model_close(adapter);
    else
        *out = adapter;
    return status;
}
