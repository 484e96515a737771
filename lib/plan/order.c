/* The order of an output's tensors: llama-quantize's, so that the two tools' files line up. */
#include <stdlib.h>

#include "base/text.h"
#include "base/util.h"
#include "plan/steps.h"

static int by_layer_then_name(const void *a, const void *b)
{
    struct gk_text first = ((const struct gk_planned_tensor *)a)->name;
    struct gk_text second = ((const struct gk_planned_tensor *)b)->name;
    long first_layer = gk_layer_of(first), second_layer = gk_layer_of(second);

    return first_layer != second_layer ? GK_COMPARE(first_layer, second_layer)
                                       : gk_text_compare(first, second);
}

static int by_place_in_input(const void *a, const void *b)
{
    const struct gk_tensor *first = ((const struct gk_planned_tensor *)a)->source;
    const struct gk_tensor *second = ((const struct gk_planned_tensor *)b)->source;

    if (first->file != second->file)
        return GK_COMPARE(first->file, second->file);
    return first->offset != second->offset ? GK_COMPARE(first->offset, second->offset)
                                           : GK_COMPARE(first, second);
}

void gk_plan_order(struct gk_plan *plan)
{
    const struct gk_tensor *source;

    for (size_t i = 0; (source = gk_model_tensor(plan->request.model, i)); i++)
        plan->tensors[plan->tensor_count++] =
            (struct gk_planned_tensor){ .name = source->name, .source = source };
    if (gk_order_of(plan->request.recipe) != GK_BY_TABLE)
        qsort(plan->tensors, plan->tensor_count, sizeof *plan->tensors,
              gk_order_of(plan->request.recipe) == GK_BY_PLACE ? by_place_in_input : by_layer_then_name);
    for (size_t i = 0; i < plan->tensor_count; i++)
        plan->work[i].place = 2 * i + 1;
}
