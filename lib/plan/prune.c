/* Dropping whole layers: their tensors, their numbers, and their place in the metadata. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "plan/steps.h"

static bool lists(const struct gk_buffer *layers, long layer)
{
    for (size_t i = 0; i < layers->size / sizeof layer; i++)
        if (((const long *)layers->bytes)[i] == layer)
            return true;
    return false;
}

static long dropped_below(const struct gk_plan *plan, long layer)
{
    long count = 0;

    for (size_t i = 0; i < plan->dropped_layers.size / sizeof layer; i++)
        count += ((const long *)plan->dropped_layers.bytes)[i] < layer;
    return count;
}

static int renumber(struct gk_plan *plan, struct gk_planned_tensor *tensor, struct gk_error *err)
{
    long layer = gk_layer_of(tensor->name), shift = dropped_below(plan, layer);

    if (!shift)
        return 0;

    /* The number can only get shorter. */
    const char *rest = gk_name_in_layer(tensor->name);
    size_t rest_size = tensor->name.size - (size_t)(rest - tensor->name.bytes);
    char *name = malloc(tensor->name.size + 1);
    if (!name)
        return gk_fail_memory(err);

    size_t prefix_size = (size_t)snprintf(name, tensor->name.size + 1, "blk.%ld", layer - shift);
    memcpy(name + prefix_size, rest, rest_size + 1);
    tensor->name = (struct gk_text){ name, prefix_size + rest_size };
    return gk_keep_string(&plan->new_names, name, err);
}

static int check_all_found(const struct gk_plan *plan, struct gk_error *err)
{
    const long *layers = (const long *)plan->request.recipe->pruned.bytes;

    for (size_t i = 0; i < plan->request.recipe->pruned.size / sizeof *layers; i++)
        if (!lists(&plan->dropped_layers, layers[i]))
            return gk_fail(err, GK_EUSAGE,
                           "%s: --prune-layers: there is no layer %ld, since no tensor is named blk.%ld.*",
                           gk_model_file(plan->request.model, 0)->path, layers[i], layers[i]);
    return 0;
}

int gk_plan_prune(struct gk_plan *plan, struct gk_error *err)
{
    size_t kept = 0;

    if (!plan->request.recipe->pruned.size)
        return 0;
    for (size_t i = 0; i < plan->tensor_count; i++) {
        long layer = gk_layer_of(plan->tensors[i].name);

        if (!lists(&plan->request.recipe->pruned, layer)) {
            plan->work[kept] = plan->work[i];
            plan->tensors[kept++] = plan->tensors[i];
        } else if (!lists(&plan->dropped_layers, layer)) {
            gk_buffer_append(&plan->dropped_layers, &layer, sizeof layer);
        }
    }
    if (plan->dropped_layers.failed)
        return gk_fail_memory(err);
    GK_TRY(check_all_found(plan, err));
    plan->tensor_count = kept;
    for (size_t i = 0; i < kept; i++)
        GK_TRY(renumber(plan, &plan->tensors[i], err));
    return 0;
}

/* Rotary sections are the one list whose length can equal the depth by chance. */
static bool is_per_layer(const struct gk_plan *plan, const struct gk_key *key, struct gk_array *array)
{
    struct gk_key_name prefix = gk_architecture_key(&plan->request.facts, "");
    uint64_t layers;

    return gk_value_array(key->value, array) &&
           gk_metadata_unsigned(gk_model_metadata(plan->request.model),
                                gk_architecture_key(&plan->request.facts, "block_count").text, &layers) &&
           array->count == layers && gk_text_starts_with(key->name, prefix.text) &&
           !gk_text_ends_with(key->name, "_sections");
}

static int shorten(const struct gk_plan *plan, struct gk_metadata *metadata, const char *name,
                   struct gk_array array, struct gk_error *err)
{
    uint64_t count = array.count - (uint64_t)dropped_below(plan, (long)array.count);
    struct gk_buffer bytes = { 0 };
    struct gk_value element;

    gk_buffer_append(&bytes, &(uint32_t){ array.type }, sizeof(uint32_t));
    gk_buffer_append(&bytes, &count, sizeof count);
    for (long layer = 0; gk_array_next(&array, &element); layer++)
        if (!lists(&plan->dropped_layers, layer))
            gk_buffer_append(&bytes, element.bytes, element.size);

    int status = bytes.failed ? gk_fail_memory(err)
                              : gk_metadata_set(metadata, name, GK_VALUE_ARRAY, bytes.bytes, bytes.size, err);
    gk_buffer_free(&bytes);
    return status;
}

/* For a key that counts layers from the first. An override already speaks of the output. */
static int recount(const struct gk_plan *plan, struct gk_metadata *metadata, const char *suffix,
                   struct gk_error *err)
{
    struct gk_key_name name = gk_architecture_key(&plan->request.facts, suffix);
    uint64_t count;

    if (gk_metadata_find(&plan->request.recipe->overrides, name.text) ||
        !gk_metadata_unsigned(metadata, name.text, &count) || count > UINT32_MAX)
        return 0;
    return gk_metadata_set_u32(metadata, name.text,
                               (uint32_t)((long)count - dropped_below(plan, (long)count)), err);
}

int gk_plan_prune_keys(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err)
{
    const struct gk_key *key;
    struct gk_array array;

    if (!plan->dropped_layers.size)
        return 0;
    for (size_t i = 0; (key = gk_model_key(plan->request.model, i)); i++)
        if (is_per_layer(plan, key, &array) &&
            !gk_metadata_find(&plan->request.recipe->overrides, key->name.bytes))
            GK_TRY(shorten(plan, metadata, key->name.bytes, array, err));
    GK_TRY(recount(plan, metadata, "leading_dense_block_count", err));
    return recount(plan, metadata, "block_count", err);
}
