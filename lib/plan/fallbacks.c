/* What stands in for a type whose blocks do not fit a row. */
#include "base/error.h"
#include "base/util.h"
#include "plan/mix.h"

/* After these comes F16. */
static const struct {
    enum gk_type_id from, to;
} fallbacks[] = {
    { GK_TYPE_Q8_K, GK_TYPE_Q8_0 },      { GK_TYPE_Q6_K, GK_TYPE_Q8_0 },
    { GK_TYPE_Q5_K, GK_TYPE_Q5_1 },      { GK_TYPE_Q4_K, GK_TYPE_Q5_0 },
    { GK_TYPE_Q3_K, GK_TYPE_Q4_0 },      { GK_TYPE_Q2_K, GK_TYPE_Q4_0 },
    { GK_TYPE_TQ2_0, GK_TYPE_Q4_0 },     { GK_TYPE_TQ1_0, GK_TYPE_Q4_0 },
    { GK_TYPE_Q2_0, GK_TYPE_Q4_0 },      { GK_TYPE_Q1_0, GK_TYPE_Q4_0 },
    { GK_TYPE_NVFP4, GK_TYPE_Q4_0 },     { GK_TYPE_IQ4_XS, GK_TYPE_IQ4_NL },
    { GK_TYPE_IQ3_S, GK_TYPE_IQ4_NL },   { GK_TYPE_IQ3_XXS, GK_TYPE_IQ4_NL },
    { GK_TYPE_IQ2_S, GK_TYPE_IQ4_NL },   { GK_TYPE_IQ2_XS, GK_TYPE_IQ4_NL },
    { GK_TYPE_IQ2_XXS, GK_TYPE_IQ4_NL }, { GK_TYPE_IQ1_M, GK_TYPE_IQ4_NL },
    { GK_TYPE_IQ1_S, GK_TYPE_IQ4_NL },   { GK_TYPE_Q8_KV, GK_TYPE_Q8_0 },
    { GK_TYPE_IQ6_K, GK_TYPE_Q8_0 },     { GK_TYPE_IQ5_K, GK_TYPE_Q6_0 },
    { GK_TYPE_IQ5_KS, GK_TYPE_Q6_0 },    { GK_TYPE_IQ4_K, GK_TYPE_Q5_0 },
    { GK_TYPE_IQ4_KS, GK_TYPE_IQ4_NL },  { GK_TYPE_IQ4_KSS, GK_TYPE_IQ4_NL },
    { GK_TYPE_IQ4_KT, GK_TYPE_IQ4_NL },  { GK_TYPE_IQ3_K, GK_TYPE_IQ4_NL },
    { GK_TYPE_IQ3_KS, GK_TYPE_IQ4_NL },  { GK_TYPE_IQ3_KT, GK_TYPE_IQ4_NL },
    { GK_TYPE_IQ2_K, GK_TYPE_IQ4_NL },   { GK_TYPE_IQ2_KS, GK_TYPE_IQ4_NL },
    { GK_TYPE_IQ2_KL, GK_TYPE_IQ4_NL },  { GK_TYPE_IQ2_KT, GK_TYPE_IQ4_NL },
    { GK_TYPE_IQ1_KT, GK_TYPE_IQ4_NL },  { GK_TYPE_IQ1_BN, GK_TYPE_Q4_0 },
    { GK_TYPE_IQ2_BN, GK_TYPE_Q4_0 },
};

const struct gk_type *gk_fit_rows(const struct gk_facts *facts, const struct gk_type *type, uint64_t cols)
{
    if (gk_rows_fit(type, cols))
        return type;
    for (size_t i = 0; i < GK_COUNT(fallbacks) && !facts->diffusion; i++)
        if ((uint32_t)fallbacks[i].from == type->id)
            return gk_fit_rows(facts, gk_type_by_id((uint32_t)fallbacks[i].to), cols);
    return gk_type_by_id(GK_TYPE_F16);
}

/* A head that was never to have the base type, or a rule's tensors, do not make the file what it is named. */
int gk_plan_warn_of_fallbacks(struct gk_plan *plan, struct gk_error *err)
{
    const struct gk_preset *preset = plan->recipe->preset;
    const struct gk_type *base = gk_preset_base(preset);
    const struct gk_planned_tensor *fallen = NULL;
    bool has_weights = false, has_quantized = false, any_fits = false, wants_base = false, has_base = false;

    if (!gk_is_quantized(base))
        return 0;
    for (const struct gk_planned_tensor *tensor = plan->tensors; tensor < plan->tensors + plan->tensor_count;
         tensor++) {
        fallen = !fallen && tensor->wanted ? tensor : fallen;
        has_weights |= tensor->source->weights > 0;
        has_quantized |= gk_is_quantized(tensor->type);
        any_fits |=
            gk_is_quantized(tensor->type) && !tensor->wanted && !gk_is_kept(&plan->facts, tensor->source);
        wants_base |= tensor->wanted == base && !gk_has_target(plan->recipe);
        has_base |= tensor->type == base;
    }
    if (fallen && (!any_fits || (wants_base && !has_base)))
        return gk_plan_warn(plan, err,
                            "the output is %s only in name, since its weights fall back: tensor %s has rows "
                            "of %" PRIu64
                            ", and is %s instead of %s; choose a type whose blocks fit the rows",
                            preset->name, fallen->name.bytes, fallen->source->shape[0], fallen->type->name,
                            fallen->wanted->name);
    if (has_weights && !has_quantized)
        return gk_plan_warn(
            plan, err, "the output is %s only in name, since no tensor is quantized; --dry-run lists them",
            preset->name);
    return 0;
}
