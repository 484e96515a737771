/* Which of the output's tensors are tiled. */
#include "plan/steps.h"

static bool is_tiled(const struct gk_plan *plan, const struct gk_planned_tensor *tensor)
{
    bool is_matrix = tensor->source->rank > 1 && tensor->source->weights;

    if (plan->request.recipe->layout == GK_LAYOUT_GGUF || !is_matrix || !gk_is_quantized(tensor->type))
        return false;
    return plan->request.recipe->flags & GK_RECIPE_TILE_EMBEDDINGS ||
           !gk_is_table(&plan->request.facts, tensor->name);
}

void gk_plan_tiles(struct gk_plan *plan)
{
    plan->tiled_count = 0;
    for (struct gk_planned_tensor *tensor = plan->tensors; tensor < plan->tensors + plan->tensor_count;
         tensor++) {
        tensor->layout = is_tiled(plan, tensor) ? GK_LAYOUT_MMQ : GK_LAYOUT_GGUF;
        plan->tiled_count += tensor->layout == GK_LAYOUT_MMQ;
    }
}

int gk_plan_tile_key(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err)
{
    gk_metadata_remove(metadata, GK_KEY_TILE_VERSION);
    return plan->tiled_count ? gk_metadata_set_u32(metadata, GK_KEY_TILE_VERSION, GK_TILE_VERSION, err) : 0;
}
