#include "convert/streaming.h"

#include <string.h>

#include "convert/fingerprint.h"

static const char *why_plan_reads_twice(const struct gk_plan *plan, unsigned flags)
{
    bool may_be_stamped = flags & GK_CONVERT_STAMP || !plan->request.model->store.has_pipe;

    if (gk_is_refined(plan->request.recipe))
        return "--refine runs the model";
    if (plan->request.recipe->only_shard)
        return "--only-shard compares the other shards with it";
    for (size_t i = 0; may_be_stamped && i < plan->tensor_count; i++)
        if (gk_fingerprint_has_factors(plan, i))
            return "its NVFP4 scales are read ahead of its weights";
    return NULL;
}

const char *gk_why_read_twice(struct gk_plan *const *plans, size_t count, unsigned flags, bool is_verified)
{
    const char *why = NULL;

    if (is_verified)
        return "--verify reads it again";
    if (flags & GK_CONVERT_RESUME)
        return "--resume keeps files as they are finished, and so needs it checked first";
    for (size_t i = 0; !why && i < count; i++)
        why = why_plan_reads_twice(plans[i], flags);
    return why;
}

bool gk_take_any_order(struct gk_plan *const *plans, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (plans[i]->request.output.wrapping != GK_WRAP_NONE ||
            strcmp(plans[i]->request.output.path, "-") == 0)
            return false;
    return true;
}
