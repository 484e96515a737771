/* What stands in for a type whose blocks do not fit a row. */
#include "base/error.h"
#include "codec/type_facts.h"
#include "plan/steps.h"

const struct gk_type *gk_fit_rows(const struct gk_facts *facts, const struct gk_type *type, uint64_t cols)
{
    while (!gk_rows_fit(type, cols)) {
        enum gk_type_id fallback = gk_type_facts_of((enum gk_type_id)type->id)->fallback;

        type = gk_type_by_id((uint32_t)(gk_is_diffusion(facts) ? GK_TYPE_F16 : fallback));
    }
    return type;
}

/* A head that was never to have the base type, or a rule's tensors, do not make the file what it is named. */
int gk_plan_warn_of_fallbacks(struct gk_plan *plan, struct gk_error *err)
{
    const struct gk_preset *preset = plan->request.recipe->preset;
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
        any_fits |= gk_is_quantized(tensor->type) && !tensor->wanted &&
                    !gk_is_kept(&plan->request.facts, tensor->source);
        wants_base |= tensor->wanted == base && !gk_has_target(plan->request.recipe);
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
