#include "plan/create.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "plan/files.h"
#include "plan/steps.h"

static int begin(struct gk_plan *plan, struct gk_error *err)
{
    const struct gk_buffer *warnings = &plan->request.recipe->warnings;

    for (size_t i = 0; gk_string_at(warnings, i); i++)
        GK_TRY(gk_plan_warn(plan, err, "%s", gk_string_at(warnings, i)));
    plan->file_type = plan->request.recipe->preset->file_type;
    plan->tensors = calloc(plan->request.model->tensor_count + 1, sizeof *plan->tensors);
    plan->work = calloc(plan->request.model->tensor_count + 1, sizeof *plan->work);
    if (!plan->tensors || !plan->work)
        return gk_fail_memory(err);
    gk_plan_order(plan);
    GK_TRY(gk_plan_prune(plan, err));
    GK_TRY(gk_plan_fold_rows(plan, err));
    GK_TRY(gk_plan_warn_of_filters(plan, err));
    GK_TRY(gk_plan_types(plan, err));
    GK_TRY(gk_plan_check_removals(plan, err));
    return gk_plan_warn_of_edits(plan, err);
}

int gk_plan_begin(const struct gk_model *model, const struct gk_recipe *recipe, const char *output,
                  struct gk_plan **out, struct gk_error *err)
{
    struct gk_plan *plan = calloc(1, sizeof *plan);

    if (!plan)
        return gk_fail_memory(err);

    int status = gk_plan_request_init(&plan->request, model, recipe, output, err);
    if (!status)
        status = begin(plan, err);
    if (status)
        gk_plan_free(plan);
    else
        *out = plan;
    return status;
}

static int warn_of_engines(struct gk_plan *plan, struct gk_error *err)
{
    struct gk_metadata metadata = { 0 };

    if (!plan->request.output.format->has_keys)
        return gk_plan_warn_of_names(plan, err);

    int status = gk_plan_keys(plan, &metadata, err);
    if (!status)
        status = gk_plan_warn_unloadable(plan, &metadata, err);
    gk_metadata_free(&metadata);
    return status;
}

static int check_layout(struct gk_plan *plan, struct gk_error *err)
{
    const struct gk_recipe *recipe = plan->request.recipe;

    if (gk_is_numbered(recipe, plan->layout.count) && strcmp(plan->request.output.path, "-") == 0 &&
        !(recipe->flags & GK_RECIPE_PREVIEW))
        return gk_fail(err, GK_EUSAGE, "standard output cannot take shards; name a file, or an archive");
    if (recipe->layout == GK_LAYOUT_MMQ && gk_is_verbatim(recipe) && !plan->tiled_count)
        GK_TRY(gk_plan_warn(plan, err, "the model is only copied: there is no quantized matrix to tile"));
    GK_TRY(gk_plan_warn_of_large_shards(plan, err));
    return warn_of_engines(plan, err);
}

int gk_plan_finish(struct gk_plan *plan, struct gk_error *err)
{
    GK_TRY(gk_plan_warn_of_requantizing(plan, err));
    GK_TRY(gk_plan_warn_of_fallbacks(plan, err));
    GK_TRY(gk_plan_fold_companions(plan, err));
    GK_TRY(gk_plan_add_scales(plan, err));
    GK_TRY(gk_plan_importance(plan, err));
    GK_TRY(gk_plan_list_sources(plan, err));
    GK_TRY(gk_lay_out_files(plan, &plan->layout, err));
    return check_layout(plan, err);
}
