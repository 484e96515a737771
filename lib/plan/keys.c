/* The output's metadata: the input's, and then what llama-quantize adds, in its order. */
#include "base/error.h"
#include "codec/interleaved.h"
#include "format/gguf/read.h"
#include "plan/key_edits.h"
#include "plan/provenance.h"
#include "plan/steps.h"

#define QUANTIZATION_VERSION 2
#define FILE_TYPE_GUESSED 1024

bool gk_keeps_split_keys(const struct gk_plan *plan)
{
    const struct gk_model *model = plan->request.model;
    bool has_same_files = !gk_is_resplit(plan->request.recipe) &&
                          (plan->request.recipe->flags & GK_RECIPE_KEEP_SPLIT || model->shard_count == 1);

    return gk_is_verbatim(plan->request.recipe) && gk_is_stored_as_gguf(model) && has_same_files &&
           plan->tensor_count == model->tensor_count;
}

static int repair_alignment(struct gk_metadata *metadata, struct gk_error *err)
{
    const struct gk_key *key = gk_metadata_find(metadata, GK_KEY_ALIGNMENT);
    uint64_t alignment;

    if (!key || (key->value.type == GK_VALUE_U32 && gk_value_unsigned(key->value, &alignment) &&
                 gk_is_loadable_alignment(alignment)))
        return 0;
    return gk_metadata_set_u32(metadata, GK_KEY_ALIGNMENT, GK_DEFAULT_ALIGNMENT, err);
}

static int64_t guess_file_type(const struct gk_model *model)
{
    const struct gk_preset *preset = NULL;
    const struct gk_type *type;
    size_t most = 0;

    for (size_t t = 0; (type = gk_type_at(t)); t++) {
        size_t count = 0;

        for (size_t i = 0; i < model->tensor_count; i++)
            count += model->tensors[i]->type == type;
        if (count > most) {
            most = count;
            preset = gk_preset_find(type->name);
        }
    }
    return preset && preset->file_type != GK_NO_FILE_TYPE ? FILE_TYPE_GUESSED + preset->file_type
                                                          : GK_NO_FILE_TYPE;
}

int gk_plan_usual_file_type(const struct gk_plan *plan)
{
    int file_type = plan->file_type;
    const struct gk_type *type;
    uint64_t most = 0;

    for (size_t t = 0; (type = gk_type_at(t)); t++) {
        const struct gk_preset *preset = gk_preset_for(type);
        uint64_t weights = 0;

        for (size_t i = 0; preset && i < plan->tensor_count; i++)
            weights += plan->tensors[i].type == type ? plan->tensors[i].source->weights : 0;
        if (weights > most) {
            most = weights;
            file_type = preset->file_type;
        }
    }
    return file_type;
}

/* As by a saved recipe, whose output is then no copy. */
static bool converts_most(const struct gk_plan *plan)
{
    uint64_t all = 0, converted = 0;

    for (const struct gk_planned_tensor *tensor = plan->tensors; tensor < plan->tensors + plan->tensor_count;
         tensor++) {
        all += tensor->source->weights;
        converted += tensor->type != tensor->source->type ? tensor->source->weights : 0;
    }
    return converted > all / 2;
}

/* Rules and fallbacks may leave nothing of the preset's type, or quantize most of what was to be floats. */
static bool belies_preset(const struct gk_plan *plan)
{
    const struct gk_type *base = gk_preset_base(plan->request.recipe->preset);
    uint64_t all = 0, of_base = 0, quantized = 0;

    if (!base || gk_has_target(plan->request.recipe))
        return false;
    for (const struct gk_planned_tensor *tensor = plan->tensors; tensor < plan->tensors + plan->tensor_count;
         tensor++) {
        all += tensor->source->weights;
        of_base += tensor->type == base ? tensor->source->weights : 0;
        quantized += gk_is_quantized(tensor->type) ? tensor->source->weights : 0;
    }
    return (all && !of_base) || (base->kind == GK_KIND_FLOAT && quantized > all / 2);
}

static int set_file_type(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err)
{
    const struct gk_preset *preset = plan->request.recipe->preset;
    int64_t file_type = plan->file_type;
    uint64_t stated;

    if (gk_preset_base(preset) ? belies_preset(plan) : converts_most(plan))
        file_type = gk_plan_usual_file_type(plan);
    else if (!gk_preset_base(preset))
        file_type = gk_metadata_unsigned(metadata, GK_KEY_FILE_TYPE, &stated) && stated <= UINT32_MAX
                        ? (int64_t)stated
                        : guess_file_type(plan->request.model);
    gk_metadata_remove(metadata, GK_KEY_FILE_TYPE);
    return file_type == GK_NO_FILE_TYPE
               ? 0
               : gk_metadata_set_u32(metadata, GK_KEY_FILE_TYPE, (uint32_t)file_type, err);
}

/* A copy must not claim the interleaved type that it has lost. */
static int restore_file_type(const struct gk_model *model, struct gk_metadata *metadata, struct gk_error *err)
{
    const struct gk_tensor *tensor;
    uint64_t stated = 0;

    gk_metadata_unsigned(metadata, GK_KEY_FILE_TYPE, &stated);
    for (size_t i = 0; (tensor = gk_model_tensor(model, i)); i++)
        if (tensor->stored_type && gk_stored_form_of(tensor->type_id)->file_type == stated)
            return gk_metadata_set_u32(metadata, GK_KEY_FILE_TYPE,
                                       (uint32_t)gk_preset_for(tensor->type)->file_type, err);
    return 0;
}

/* The keys before any is removed. */
static int usual_keys(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err)
{
    const struct gk_metadata *overrides = &plan->request.overrides;
    const struct gk_key *key;

    GK_TRY(gk_metadata_borrow(metadata, gk_model_metadata(plan->request.model), err));
    if (!gk_keeps_split_keys(plan)) {
        gk_metadata_remove(metadata, GK_KEY_SPLIT_NO);
        gk_metadata_remove(metadata, GK_KEY_SPLIT_COUNT);
        gk_metadata_remove(metadata, GK_KEY_SPLIT_TENSORS);
    }
    GK_TRY(gk_plan_inherit_provenance(plan, metadata, err));
    GK_TRY(repair_alignment(metadata, err));
    GK_TRY(gk_plan_shape_keys(plan, metadata, err));
    if (!gk_is_verbatim(plan->request.recipe)) {
        GK_TRY(gk_metadata_set_u32(metadata, GK_KEY_QUANTIZATION_VERSION, QUANTIZATION_VERSION, err));
        GK_TRY(set_file_type(plan, metadata, err));
    }
    if (!gk_preset_base(plan->request.recipe->preset))
        GK_TRY(restore_file_type(plan->request.model, metadata, err));
    for (size_t i = 0; (key = gk_metadata_key(overrides, i)); i++)
        gk_metadata_remove(metadata, key->name.bytes);
    GK_TRY(gk_metadata_borrow(metadata, overrides, err));
    if (gk_plan_uses_imatrix(plan))
        GK_TRY(gk_plan_describe_imatrix(plan, metadata, err));
    GK_TRY(gk_plan_describe_rounding(plan, metadata, err));
    return gk_plan_prune_keys(plan, metadata, err);
}

int gk_plan_keys(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err)
{
    GK_TRY(usual_keys(plan, metadata, err));
    GK_TRY(gk_edit_keys(&plan->request, metadata, err));
    return gk_plan_tile_key(plan, metadata, err);
}

/* Those that this output or another of the job's could have, with repeats. */
static int possible_keys(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err)
{
    GK_TRY(usual_keys(plan, metadata, err));
    if (plan->request.imatrix)
        GK_TRY(gk_plan_describe_imatrix(plan, metadata, err));
    return gk_metadata_borrow(metadata, gk_model_metadata(plan->request.model), err);
}

int gk_plan_warn_of_edits(struct gk_plan *plan, struct gk_error *err)
{
    const struct gk_recipe *recipe = plan->request.recipe;
    struct gk_metadata possible = { 0 };

    if (!recipe->removed.size && !gk_metadata_count(&recipe->overrides))
        return 0;
    if (!plan->request.output.format->has_keys)
        return gk_plan_warn(plan, err, "%s: safetensors has no keys, so none is set or removed",
                            plan->request.output.path);

    int status = possible_keys(plan, &possible, err);
    if (!status)
        status = gk_review_key_edits(plan, &possible, err);
    gk_metadata_free(&possible);
    return status;
}

int gk_plan_check_removals(const struct gk_plan *plan, struct gk_error *err)
{
    const struct gk_plan_request *request = &plan->request;
    struct gk_metadata left = { 0 };

    if (!request->recipe->removed.size || !request->output.format->has_keys)
        return 0;

    int status = gk_plan_keys(plan, &left, err);
    if (!status)
        status = gk_check_removals(request, &left, err);
    gk_metadata_free(&left);
    return status;
}

/* A model does not hold on to these, so they are read again. */
int gk_plan_shard_keys(const struct gk_plan *plan, size_t index, struct gk_metadata *metadata,
                       struct gk_error *err)
{
    struct gk_header header;
    int status = gk_gguf_read(&plan->request.model->shards[index].input, &header, err);

    *metadata = header.metadata;
    header.metadata = (struct gk_metadata){ 0 };
    gk_header_free(&header);
    GK_TRY(status);
    GK_TRY(gk_plan_inherit_provenance(plan, metadata, err));
    gk_remove_keys(plan->request.recipe, metadata);
    return repair_alignment(metadata, err);
}
