#include "plan/request.h"

#include <stdlib.h>

#include "base/error.h"
#include "format/formats.h"
#include "format/imatrix/correlations.h"
#include "format/imatrix/sum.h"
#include "model/tensor.h"
#include "plan/name_pattern.h"
#include "plan/overrides.h"

static int open_imatrix(struct gk_plan_request *request, struct gk_error *err)
{
    const char *const *paths = (const char *const *)request->recipe->imatrix_paths.bytes;
    size_t count = request->recipe->imatrix_paths.size / sizeof *paths;

    if (!count)
        return 0;
    GK_TRY(count == 1 ? gk_imatrix_open(paths[0], &request->imatrix_file, err)
                      : gk_imatrix_open_sum(paths, count, &request->imatrix_file, err));
    for (size_t i = 0; i < request->imatrix_file->entry_count; i++)
        request->admitted_entries +=
            gk_recipe_admits_entry(request->recipe, request->imatrix_file->entries[i].name);
    request->imatrix = request->admitted_entries ? request->imatrix_file : NULL;
    request->has_correlations = request->imatrix && !(request->recipe->flags & GK_RECIPE_NO_COMPENSATE) &&
                                gk_has_correlations(request->imatrix);
    return 0;
}

int gk_plan_request_init(struct gk_plan_request *request, const struct gk_model *model,
                         const struct gk_recipe *recipe, const char *output, struct gk_error *err)
{
    struct gk_output_name *name = &request->output;

    *request = (struct gk_plan_request){ model, recipe, .facts = gk_facts_of(model, &recipe->overrides) };
    GK_TRY(gk_recipe_check(recipe, err));
    GK_TRY(gk_type_overrides(&request->facts, recipe, &request->overrides, err));
    request->facts = gk_facts_of(model, &request->overrides);
    for (size_t i = 0; i < model->tensor_count; i++)
        GK_TRY(gk_tensor_check_readable(model, model->tensors[i], err));
    GK_TRY(gk_fill_in_name(output, model, recipe, &name->path, err));
    GK_TRY(gk_wrapping_of(name->path, &name->wrapping, &name->stem, err));
    name->format = gk_format_to_write(name->path, &name->stem);
    return open_imatrix(request, err);
}

void gk_plan_request_free(struct gk_plan_request *request)
{
    gk_imatrix_close(request->imatrix_file);
    gk_metadata_free(&request->overrides);
    free(request->output.path);
}
