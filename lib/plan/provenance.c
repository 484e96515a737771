#include "plan/provenance.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "format/imatrix/keys.h"

bool gk_plan_uses_imatrix(const struct gk_plan *plan)
{
    for (size_t i = 0; plan->request.imatrix && i < plan->tensor_count; i++) {
        struct gk_text name = plan->tensors[i].source->name;

        if (gk_is_encoded(&plan->tensors[i]) &&
            gk_imatrix_entry_for(plan->request.imatrix, plan->tensors[i].source) &&
            gk_recipe_admits_entry(plan->request.recipe, name))
            return true;
    }
    return false;
}

static bool refines(const struct gk_plan *plan)
{
    for (size_t i = 0; gk_is_refined(plan->request.recipe) && i < plan->tensor_count; i++)
        if (gk_is_encoded(&plan->tensors[i]))
            return true;
    return false;
}

/* Whether most of what the input's imatrix weighed is copied. That seldom includes the head or the embedding,
 * which many presets have in common. */
static bool keeps_weights(const struct gk_plan *plan)
{
    uint64_t copied = 0, converted = 0;

    for (const struct gk_planned_tensor *tensor = plan->tensors; tensor < plan->tensors + plan->tensor_count;
         tensor++) {
        if (gk_role_of(&plan->request.facts, tensor->name) & (GK_ROLE_HEAD | GK_ROLE_EMBEDDING))
            continue;
        if (tensor->type != tensor->source->type)
            converted += tensor->source->weights;
        else if (gk_is_quantized(tensor->type))
            copied += tensor->source->weights;
    }
    return copied > converted || (!converted && !gk_preset_base(plan->request.recipe->preset));
}

/* So that a published model does not tell of its maker's machine. */
static struct gk_text without_folders(struct gk_text path)
{
    size_t start = path.size;

    while (start && path.bytes[start - 1] != '/' && path.bytes[start - 1] != '\\')
        start--;
    return (struct gk_text){ path.bytes + start, path.size - start };
}

static int set_base_name(struct gk_metadata *metadata, const char *key, struct gk_text path,
                         struct gk_error *err)
{
    struct gk_text name = without_folders(path);

    return gk_metadata_set(metadata, key, GK_VALUE_STRING, name.bytes, name.size, err);
}

/* The key stays in its place. */
static int drop_folders(struct gk_metadata *metadata, const char *name, struct gk_error *err)
{
    struct gk_text path = gk_metadata_text(metadata, name);

    if (without_folders(path).size == path.size)
        return 0;

    size_t place = (size_t)(gk_metadata_find(metadata, name) - gk_metadata_key(metadata, 0));
    GK_TRY(set_base_name(metadata, name, path, err));

    size_t last = gk_metadata_count(metadata) - 1;
    struct gk_key *keys = (struct gk_key *)metadata->keys.bytes, key = keys[last];
    memmove(keys + place + 1, keys + place, (last - place) * sizeof key);
    keys[place] = key;
    return 0;
}

int gk_plan_inherit_provenance(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err)
{
    struct gk_key *keys = (struct gk_key *)metadata->keys.bytes;
    size_t kept = 0;

    /* To tiles and back gives the same file. */
    if (gk_is_verbatim(plan->request.recipe))
        return 0;
    if (!gk_plan_uses_imatrix(plan) && !refines(plan) && keeps_weights(plan)) {
        GK_TRY(drop_folders(metadata, GK_KEY_IMATRIX "file", err));
        return drop_folders(metadata, GK_KEY_IMATRIX "dataset", err);
    }
    for (size_t i = 0; i < gk_metadata_count(metadata); i++)
        if (!gk_text_starts_with(keys[i].name, GK_KEY_IMATRIX) &&
            !gk_text_starts_with(keys[i].name, GK_KEY_ROUNDING))
            keys[kept++] = keys[i];
    metadata->keys.size = kept * sizeof *keys;
    return 0;
}

int gk_plan_describe_imatrix(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err)
{
    const struct gk_imatrix *imatrix = plan->request.imatrix;
    struct gk_text dataset = { (const char *)imatrix->dataset.bytes, imatrix->dataset.size };

    GK_TRY(set_base_name(metadata, GK_KEY_IMATRIX "file", gk_text_of(imatrix->input.path), err));
    if (dataset.size)
        GK_TRY(set_base_name(metadata, GK_KEY_IMATRIX "dataset", dataset, err));
    if (imatrix->digests.size)
        GK_TRY(gk_metadata_set(metadata, GK_KEY_MODEL_TEXT_DIGESTS, GK_VALUE_STRING, imatrix->digests.bytes,
                               imatrix->digests.size, err));
    GK_TRY(gk_metadata_set_u32(metadata, GK_KEY_IMATRIX "entries_count",
                               (uint32_t)plan->request.admitted_entries, err));
    return imatrix->chunks
               ? gk_metadata_set_u32(metadata, GK_KEY_IMATRIX "chunks_count", imatrix->chunks, err)
               : 0;
}

static int describe_refining(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err)
{
    struct gk_buffer names = { 0 };
    const char *path;

    for (size_t i = 0; (path = gk_string_at(&plan->request.recipe->refining.texts, i)); i++) {
        const char *name = without_folders(gk_text_of(path)).bytes;

        gk_buffer_append(&names, &name, sizeof name);
    }

    int status =
        names.failed ? gk_fail_memory(err) : gk_metadata_set_texts(metadata, GK_KEY_REFINED_ON, &names, err);
    gk_buffer_free(&names);
    return status;
}

int gk_plan_describe_rounding(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err)
{
    const char *how = refines(plan) ? GK_SAYS_REFINED : GK_SAYS_COMPENSATED;

    if (!refines(plan) && !(plan->request.has_correlations && gk_plan_uses_imatrix(plan)))
        return 0;
    GK_TRY(gk_metadata_set(metadata, GK_KEY_ROUNDING, GK_VALUE_STRING, how, strlen(how), err));
    return refines(plan) ? describe_refining(plan, metadata, err) : 0;
}
