/* The order of an output's tensors: llama-quantize's, so that the two tools' files line up. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "plan/plan.h"

/* N if the name starts with "blk.N.", else -1. */
static long layer_of(struct gk_text name)
{
    char *end;

    if (strncmp(name.bytes, "blk.", 4) != 0 || !isdigit((unsigned char)name.bytes[4]))
        return -1;

    long layer = strtol(name.bytes + 4, &end, 10);
    return *end == '.' ? layer : -1;
}

static int by_layer_then_name(const void *a, const void *b)
{
    struct gk_text first = ((const struct gk_planned_tensor *)a)->name;
    struct gk_text second = ((const struct gk_planned_tensor *)b)->name;
    long first_layer = layer_of(first), second_layer = layer_of(second);

    return first_layer != second_layer ? GK_COMPARE(first_layer, second_layer)
                                       : gk_text_compare(first, second);
}

int gk_plan_order(struct gk_plan *plan, struct gk_error *err)
{
    const struct gk_tensor *source;

    (void)err;
    for (size_t i = 0; (source = gk_model_tensor(plan->model, i)); i++)
        plan->tensors[plan->tensor_count++] =
            (struct gk_planned_tensor){ .name = source->name, .source = source };
    qsort(plan->tensors, plan->tensor_count, sizeof *plan->tensors, by_layer_then_name);
    return 0;
}
