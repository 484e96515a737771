/* Quantizing what is already quantized, which is harmless only for a few pairs of types. */
#include "codec/type_facts.h"
#include "plan/steps.h"

/* Whether every block of FROM lies on a grid that the encoder of TO finds. */
static bool holds_exactly(const struct gk_type *from, const struct gk_type *to)
{
    const enum gk_type_id *holder = gk_type_facts_of((enum gk_type_id)from->id)->held_by;

    for (; *holder != GK_TYPE_F32; holder++)
        if ((uint32_t)*holder == to->id)
            return true;
    return false;
}

int gk_plan_warn_of_requantizing(struct gk_plan *plan, struct gk_error *err)
{
    const struct gk_tensor *first = NULL;
    size_t count = 0;

    for (size_t i = 0; i < plan->tensor_count; i++)
        if (gk_is_encoded(&plan->tensors[i]) && plan->tensors[i].source->type->kind != GK_KIND_FLOAT &&
            !holds_exactly(plan->tensors[i].source->type, plan->tensors[i].type) && !count++)
            first = plan->tensors[i].source;
    if (!first || plan->request.recipe->flags & GK_RECIPE_ALLOW_REQUANTIZE)
        return 0;
    return gk_plan_warn(
        plan, err,
        "requantizing adds error to error: tensor %s is already %s (%zu such in all); start from "
        "a float model, or accept this with --allow-requantize",
        first->name.bytes, first->type->name, count);
}
