#include "plan/unused_options.h"

#include "base/error.h"
#include "base/util.h"
#include "plan/provenance.h"

enum use {
    NOT_GIVEN,
    UNUSED,
    USED
};

static enum use use_of(bool given, bool used)
{
    return !given ? NOT_GIVEN : used ? USED : UNUSED;
}

static enum use use_of_imatrix(const struct gk_plan *plan)
{
    return use_of(plan->request.imatrix, gk_plan_uses_imatrix(plan));
}

static enum use use_of_effort(const struct gk_plan *plan)
{
    bool encodes = false;

    for (size_t i = 0; i < plan->tensor_count; i++)
        encodes |= gk_is_encoded(&plan->tensors[i]);
    return use_of(plan->request.recipe->effort != GK_EFFORT_DEFAULT, encodes);
}

static enum use use_of_pure(const struct gk_plan *plan)
{
    return use_of(plan->request.recipe->flags & GK_RECIPE_PURE, gk_preset_base(plan->request.recipe->preset));
}

/* A repacking has this layout unasked. */
static enum use use_of_tiles(const struct gk_plan *plan)
{
    return use_of(plan->request.recipe->layout == GK_LAYOUT_MMQ && !gk_is_verbatim(plan->request.recipe),
                  plan->tiled_count);
}

static enum use use_of_tiled_tables(const struct gk_plan *plan)
{
    bool tiles_one = false;

    for (size_t i = 0; i < plan->tensor_count; i++)
        tiles_one |= plan->tensors[i].layout == GK_LAYOUT_MMQ &&
                     gk_is_table(&plan->request.facts, plan->tensors[i].name);
    return use_of(plan->request.recipe->flags & GK_RECIPE_TILE_EMBEDDINGS, tiles_one);
}

static const struct {
    enum use (*use)(const struct gk_plan *plan);
    const char *complaint;
} options[] = {
    { use_of_tiles, "--layout mmq changes nothing: there is no quantized matrix to tile" },
    { use_of_tiled_tables,
      "--tile-embeddings changes nothing: it needs --layout mmq and a quantized table of embeddings" },
    { use_of_imatrix, "--imatrix changes nothing: no tensor that it has an entry for is being quantized" },
    { use_of_effort, "--effort changes nothing: no tensor is being quantized" },
    { use_of_pure, "--pure changes nothing: COPY has no base type" },
};

int gk_plans_warn_of_unused_options(struct gk_plan *const *plans, size_t count, struct gk_error *err)
{
    for (size_t n = 0; n < GK_COUNT(options); n++) {
        struct gk_plan *unused_in = NULL;
        bool used = false;

        for (size_t i = 0; i < count; i++) {
            enum use use = options[n].use(plans[i]);

            used |= use == USED;
            if (use == UNUSED && !unused_in)
                unused_in = plans[i];
        }
        if (unused_in && !used)
            GK_TRY(gk_plan_warn(unused_in, err, "%s", options[n].complaint));
    }
    return 0;
}
