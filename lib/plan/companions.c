/* NVFP4's second-level scales are tensors of their own: X.scale beside X.weight. When X.weight leaves NVFP4
 * the scale is folded into it and dropped, since llama.cpp would apply it a second time. X.input_scale
 * calibrates NVFP4 activations and goes too: llama.cpp refuses tensors it has no use for. */
#include "arch/companions.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "plan/steps.h"

static int by_address(const void *a, const void *b)
{
    return GK_COMPARE(*(const uintptr_t *)a, *(const uintptr_t *)b);
}

static void drop_tensors(struct gk_plan *plan, uintptr_t *dropped, size_t count)
{
    size_t kept = 0;

    qsort(dropped, count, sizeof *dropped, by_address);
    for (size_t i = 0; i < plan->tensor_count; i++) {
        if (!bsearch(&(uintptr_t){ (uintptr_t)plan->tensors[i].source }, dropped, count, sizeof *dropped,
                     by_address)) {
            plan->tensors[kept] = plan->tensors[i];
            plan->work[kept++] = plan->work[i];
        }
    }
    plan->tensor_count = kept;
}

int gk_plan_fold_companions(struct gk_plan *plan, struct gk_error *err)
{
    uintptr_t *dropped = calloc(2 * plan->tensor_count + 1, sizeof *dropped);
    size_t count = 0;
    int status = 0;

    if (!dropped)
        return gk_fail_memory(err);
    for (size_t i = 0; i < plan->tensor_count && !status; i++) {
        const struct gk_tensor *weight = plan->tensors[i].source;

        if (weight->type->id != GK_TYPE_NVFP4 || plan->tensors[i].type == weight->type)
            continue;

        const struct gk_tensor *scale = gk_find_companion(plan->request.model, weight, "scale");
        const struct gk_tensor *input_scale = gk_find_companion(plan->request.model, weight, "input_scale");
        if (gk_is_scale_of(scale, weight)) {
            plan->work[i].factors = scale;
            dropped[count++] = (uintptr_t)scale;
        } else if (scale) {
            status = gk_plan_warn(
                plan, err, "tensor %s is not one F32 value an expert, so it is kept, not folded into %s",
                scale->name.bytes, weight->name.bytes);
        }
        if (gk_is_scale_of(input_scale, weight))
            dropped[count++] = (uintptr_t)input_scale;
    }
    drop_tensors(plan, dropped, count);
    free(dropped);
    return status;
}
