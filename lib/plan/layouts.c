/* Which of the output's tensors are tiled. */
#include "base/text.h"
#include "base/util.h"
#include "plan/mix.h"

bool gk_is_table(const struct gk_facts *facts, struct gk_text name)
{
    static const char *const endings[] = { "_embd.weight", "token_types.weight", "embed_tokens.weight" };

    for (size_t i = 0; i < GK_COUNT(endings); i++)
        if (gk_text_ends_with(name, endings[i]))
            return true;
    return gk_role_of(facts, name) == EMBEDDING;
}

int gk_plan_layouts(struct gk_plan *plan, struct gk_error *err)
{
    if (plan->recipe->layout == GK_LAYOUT_GGUF)
        return 0;
    for (struct gk_planned_tensor *tensor = plan->tensors; tensor < plan->tensors + plan->tensor_count;
         tensor++) {
        if (gk_is_quantized(tensor->type) && tensor->source->rank > 1 && tensor->source->weights &&
            (plan->recipe->flags & GK_RECIPE_TILE_EMBEDDINGS || !gk_is_table(&plan->facts, tensor->name))) {
            tensor->layout = GK_LAYOUT_MMQ;
            plan->tiled_count++;
        }
    }
    return plan->tiled_count || !gk_is_verbatim(plan->recipe)
               ? 0
               : gk_plan_warn(plan, err, "the model is only copied: there is no quantized matrix to tile");
}

int gk_plan_tile_key(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err)
{
    gk_metadata_remove(metadata, GK_KEY_TILE_VERSION);
    return plan->tiled_count ? gk_metadata_set_u32(metadata, GK_KEY_TILE_VERSION, GK_TILE_VERSION, err) : 0;
}
