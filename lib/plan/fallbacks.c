/* What stands in for a type whose blocks do not fit a row. */
#include "base/error.h"
#include "codec/type_facts.h"
#include "plan/steps.h"

const struct gk_type *gk_fit_rows(const struct gk_type *type, uint64_t cols)
{
    while (!gk_rows_fit(type, cols))
        type = gk_type_by_id((uint32_t)gk_type_facts_of((enum gk_type_id)type->id)->fallback);
    return type;
}

/* A head that was never to have the base type, or a rule's tensors, do not make the file what it is named. */
int gk_plan_warn_of_fallbacks(struct gk_plan *plan, struct gk_error *err)
{
    const struct gk_preset *preset = plan->request.recipe->preset;
    const struct gk_type *base = gk_preset_base(preset);
    const struct gk_planned_tensor *fallen = NULL;
    bool has_weights = false, has_quantized = false, wants_base = false, has_base = false;
    uint64_t fallen_weights = 0, fitting_weights = 0;

    if (!gk_is_quantized(base))
        return 0;
    for (const struct gk_planned_tensor *tensor = plan->tensors; tensor < plan->tensors + plan->tensor_count;
         tensor++) {
        fallen = !fallen && tensor->wanted ? tensor : fallen;
        has_weights |= tensor->source->weights > 0;
        has_quantized |= gk_is_quantized(tensor->type);
        fallen_weights += tensor->wanted ? tensor->source->weights : 0;
        if (gk_is_quantized(tensor->type) && !tensor->wanted &&
            !gk_is_kept(&plan->request.facts, tensor->source))
            fitting_weights += tensor->source->weights;
        wants_base |= tensor->wanted == base && !gk_has_target(plan->request.recipe);
        has_base |= tensor->type == base;
    }
    /* Half of an adapter has rows as short as its rank. */
    if (fallen && plan->request.facts.is_adapter)
        return gk_plan_warn(plan, err,
                            "the adapter is only partly %s: tensor %s has rows of %" PRIu64 ", and is %s",
                            preset->name, fallen->name.bytes, fallen->source->shape[0], fallen->type->name);
    if (fallen && (fallen_weights > fitting_weights || (wants_base && !has_base)))
        return gk_plan_warn(
            plan, err,
            "the output is %s only in name, since most of its weights fall back: tensor %s has rows "
            "of %" PRIu64 ", and is %s instead of %s; choose a type whose blocks fit the rows",
            preset->name, fallen->name.bytes, fallen->source->shape[0], fallen->type->name,
            fallen->wanted->name);
    if (has_weights && !has_quantized)
        return gk_plan_warn(
            plan, err, "the output is %s only in name, since no tensor is quantized; --dry-run lists them",
            preset->name);
    return 0;
}
