/* NVFP4's block scales span too little for faint weights. Where llama.cpp applies an X.scale, floats that
 * become NVFP4 are brought to the top of its range, and that tensor brings them back. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/companions.h"
#include "base/error.h"
#include "base/text.h"
#include "model/range_view.h"
#include "plan/steps.h"

/* Half of what the type holds, so that the search may try larger scales for the largest block too. */
#define LARGEST_WEIGHT 1344.0f

/* llama.cpp's own. */
#define MOST_EXPERTS 1024

bool gk_gains_scale(const struct gk_plan *plan, const struct gk_tensor *source, const struct gk_type *type)
{
    const struct gk_model *model = plan->request.model;
    bool is_stack = gk_text_contains(source->name, "_exps.");

    return type->id == GK_TYPE_NVFP4 && source->type->kind == GK_KIND_FLOAT && source->weights &&
           source->shape[0] <= GK_ROW_PIECE && source->rows == source->shape[1] * source->shape[2] &&
           source->shape[2] <= (is_stack ? MOST_EXPERTS : 1) &&
           gk_applies_scale(plan->request.facts.known, source->name,
                            gk_find_companion(model, source, "bias")) &&
           !gk_find_companion(model, source, "scale");
}

static bool gains_scale(const struct gk_plan *plan, size_t index)
{
    return gk_gains_scale(plan, plan->tensors[index].source, plan->tensors[index].type);
}

/* Fills in the tensor before the weight at INDEX. */
static int add_scale(struct gk_plan *plan, size_t index, struct gk_error *err)
{
    const struct gk_planned_tensor *weight = &plan->tensors[index];
    struct gk_range *range = gk_range_of(weight->source, LARGEST_WEIGHT);
    char *name;

    GK_TRY(gk_keep_string(&plan->ranges, (char *)range, err));
    if (asprintf(&name, "%.*sscale", (int)(weight->name.size - strlen("weight")), weight->name.bytes) < 0)
        return gk_fail_memory(err);
    GK_TRY(gk_keep_string(&plan->new_names, name, err));
    range->scales.name = gk_text_of(name);
    plan->work[index].factors = &range->factors;
    plan->work[index - 1] = (struct gk_tensor_work){ .place = plan->work[index].place - 1 };
    plan->tensors[index - 1] = (struct gk_planned_tensor){ .name = range->scales.name,
                                                           .source = &range->scales,
                                                           .type = range->scales.type };
    return 0;
}

int gk_plan_add_scales(struct gk_plan *plan, struct gk_error *err)
{
    size_t added = 0;

    for (size_t i = 0; i < plan->tensor_count; i++)
        added += gains_scale(plan, i);
    if (!added)
        return 0;

    size_t count = plan->tensor_count + added;
    struct gk_planned_tensor *tensors = reallocarray(plan->tensors, count + 1, sizeof *tensors);
    plan->tensors = tensors ? tensors : plan->tensors;

    struct gk_tensor_work *work = reallocarray(plan->work, count + 1, sizeof *work);
    plan->work = work ? work : plan->work;
    if (!tensors || !work)
        return gk_fail_memory(err);
    for (size_t from = plan->tensor_count, to = count; from--;) {
        tensors[--to] = tensors[from];
        work[to] = work[from];
        if (gains_scale(plan, to))
            GK_TRY(add_scale(plan, to--, err));
    }
    plan->tensor_count = count;
    return 0;
}
