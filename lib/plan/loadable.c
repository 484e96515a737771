/* Which engines will load the output. A conversion keeps exactly what llama.cpp refuses, so the user is told.
 */
#include "arch/loadable.h"

#include "base/error.h"
#include "codec/interleaved.h"
#include "plan/steps.h"

static int warn_of_tensors(struct gk_plan *plan, const struct gk_load_rule *rule, struct gk_error *err)
{
    const char *first = NULL;
    size_t count = 0;

    for (size_t i = 0; i < plan->tensor_count; i++) {
        struct gk_tensor renamed = *plan->tensors[i].source;

        renamed.name = plan->tensors[i].name;
        if (rule->broken_by(&renamed) && !count++)
            first = renamed.name.bytes;
    }
    if (!count)
        return 0;
    return gk_plan_warn(plan, err,
                        "llama.cpp cannot load a tensor with %s; the output has %zu, starting with %s",
                        rule->what, count, first);
}

static int warn_of_keys(struct gk_plan *plan, const struct gk_metadata *metadata, struct gk_error *err)
{
    const struct gk_key *key;

    for (size_t i = 0; (key = gk_metadata_key(metadata, i)); i++) {
        const char *what = gk_unloadable_key(key);

        if (what && key->name.size)
            return gk_plan_warn(plan, err, "llama.cpp cannot load %s, and key %s is one", what,
                                key->name.bytes);
        if (what)
            return gk_plan_warn(plan, err, "llama.cpp cannot load %s, and the output has one", what);
    }
    return 0;
}

static int warn_of_new_types(struct gk_plan *plan, struct gk_error *err)
{
    for (size_t i = 0; i < plan->tensor_count; i++) {
        const struct gk_planned_tensor *tensor = &plan->tensors[i];

        if (tensor->type == tensor->source->type)
            continue;
        if (gk_is_unrunnable(tensor->type))
            return gk_plan_warn(plan, err, "llama.cpp cannot run weights in %s, such as tensor %s; %s",
                                tensor->type->name, tensor->name.bytes,
                                tensor->type->id == GK_TYPE_F64 ? "use F32" : "Q8_0 is as precise");
        if (tensor->source->rows == 1 && tensor->source->type_id == GK_TYPE_F32 &&
            !gk_is_diffusion(&plan->request.facts) && gk_is_kept(&plan->request.facts, tensor->source))
            return gk_plan_warn(plan, err,
                                "llama.cpp needs norms and biases in F32, but a rule makes tensor %s %s",
                                tensor->name.bytes, tensor->type->name);
    }
    return 0;
}

/* Unlike an interleaved type, I2_S has an engine that its plain type lacks. */
static int warn_of_i2_s(struct gk_plan *plan, struct gk_error *err)
{
    for (size_t i = 0; i < plan->tensor_count && !gk_preset_base(plan->request.recipe->preset); i++)
        if (plan->tensors[i].source->type_id == GK_I2_S_ID && plan->tensors[i].type->id == GK_TYPE_IQ2_BN)
            return gk_plan_warn(
                plan, err,
                "I2_S is not written: tensors such as %s become IQ2_BN, with the same weights, which "
                "bitnet.cpp does not load",
                plan->tensors[i].name.bytes);
    return 0;
}

/* The first tensor that keeps ComfyUI from loading the output, or NULL. *WHAT is the reason. */
static const struct gk_planned_tensor *find_comfyui_obstacle(const struct gk_plan *plan, const char **what)
{
    for (const struct gk_planned_tensor *each = plan->tensors; each < plan->tensors + plan->tensor_count;
         each++)
        if ((*what = gk_unloadable_in_comfyui(&plan->request.facts, each->source, each->type)))
            return each;
    return NULL;
}

static int warn_for_comfyui(struct gk_plan *plan, struct gk_error *err)
{
    const char *what;
    const struct gk_planned_tensor *obstacle = find_comfyui_obstacle(plan, &what);

    if (plan->layout.count > 1)
        GK_TRY(gk_plan_warn(plan, err, "ComfyUI cannot load shards; write one file for it"));
    if (!obstacle)
        return 0;
    return gk_plan_warn(plan, err, "ComfyUI cannot load a tensor with %s, such as %s in %s", what,
                        obstacle->name.bytes, obstacle->type->name);
}

int gk_plan_warn_of_names(struct gk_plan *plan, struct gk_error *err)
{
    if (!plan->request.model->has_keys || !gk_is_for_llama(&plan->request.facts))
        return 0;
    return gk_plan_warn(plan, err,
                        "%s: its tensors keep llama.cpp's names and its order of rows, so transformers "
                        "cannot use it; give transformers the GGUF file itself, or the original model",
                        plan->request.output.path);
}

int gk_plan_warn_unloadable(struct gk_plan *plan, const struct gk_metadata *metadata, struct gk_error *err)
{
    GK_TRY(warn_of_new_types(plan, err));
    GK_TRY(warn_of_i2_s(plan, err));
    if (gk_is_diffusion(&plan->request.facts))
        return warn_for_comfyui(plan, err);
    if (!gk_is_for_llama(&plan->request.facts))
        return 0;
    if (!plan->request.model->has_keys)
        GK_TRY(gk_plan_warn(
            plan, err,
            "%.*s is not one of ComfyUI's architectures, and llama.cpp cannot run a model without the "
            "names and tokenizer that it gets when its whole Hugging Face folder is converted",
            (int)plan->request.facts.architecture.size, plan->request.facts.architecture.bytes));
    for (size_t i = 0; gk_load_rule_at(i); i++)
        GK_TRY(warn_of_tensors(plan, gk_load_rule_at(i), err));
    return warn_of_keys(plan, metadata, err);
}

unsigned gk_plan_engines(const struct gk_plan *plan)
{
    unsigned engines = GK_ENGINE_LLAMA_CPP | GK_ENGINE_COMFYUI | GK_ENGINE_IK;
    bool is_decodable = true;
    const char *what;

    if (!plan->request.output.format->has_keys)
        return 0;
    if (plan->layout.count > 1 || find_comfyui_obstacle(plan, &what))
        engines &= ~(unsigned)GK_ENGINE_COMFYUI;
    for (size_t i = 0; i < plan->tensor_count; i++) {
        engines &= gk_engines_of(plan->tensors[i].type);
        is_decodable &= gk_is_decodable(plan->tensors[i].type);
    }
    if (plan->tiled_count)
        return is_decodable ? gk_engines_for_tiles(&plan->request.facts) : 0;
    return gk_engines_for(engines, &plan->request.facts);
}
