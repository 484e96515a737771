/* Making plans, with the parts that look beyond the model's headers: at its weights for a size target, and at
 * the files that are already there. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "convert/clashes.h"
#include "convert/clearance.h"
#include "convert/survey_record.h"
#include "plan/create.h"
#include "plan/unused_options.h"
#include "run/feeding.h"

/* Whether a survey would find the same for both, given the same choices. */
static bool have_same_imatrices(const struct gk_recipe *a, const struct gk_recipe *b)
{
    bool are_same = a->imatrix_paths.size == b->imatrix_paths.size;

    for (size_t i = 0; are_same && gk_string_at(&a->imatrix_paths, i); i++)
        are_same = strcmp(gk_string_at(&a->imatrix_paths, i), gk_string_at(&b->imatrix_paths, i)) == 0;
    return are_same;
}

static bool surveys_alike(const struct gk_recipe *a, const struct gk_recipe *b)
{
    if (a->effort != b->effort || !have_same_imatrices(a, b) || a->filters.size != b->filters.size)
        return false;
    return !a->imatrix_paths.size || !a->filters.size ||
           (a->filters_include == b->filters_include &&
            memcmp(a->filters.bytes, b->filters.bytes, a->filters.size) == 0);
}

static int measure(struct gk_plan *const *plans, struct gk_choices *choices, size_t index,
                   struct gk_device *device, struct gk_error *err)
{
    GK_TRY(gk_choices_list(plans[index], &choices[index], err));
    for (size_t i = 0; i < index; i++)
        if (surveys_alike(plans[i]->request.recipe, plans[index]->request.recipe) &&
            gk_choices_share(&choices[index], &choices[i]))
            return 0;
    return gk_survey_once(plans[index], &choices[index], device, err);
}

static int finish(struct gk_plan *plan, struct gk_error *err)
{
    GK_TRY(gk_plan_finish(plan, err));
    for (size_t i = 0; i < plan->layout.count; i++)
        GK_TRY(gk_plan_check_not_input(plan, plan->layout.files[i].path, err));
    return gk_clearance_preview(plan, err);
}

int gk_plan_create(const struct gk_model *model, const struct gk_recipe *recipe, const char *output,
                   struct gk_plan **out, struct gk_error *err)
{
    struct gk_plan *plan;

    if (gk_has_target(recipe))
        return gk_fail(err, GK_EUSAGE, "a size target has to measure weights; give gk_plans_create a device");
    GK_TRY(gk_plan_begin(model, recipe, output, &plan, err));

    int status = finish(plan, err);
    if (status)
        gk_plan_free(plan);
    else
        *out = plan;
    return status;
}

static int name_origin(const struct gk_recipe *recipe, int status, struct gk_error *err)
{
    if (!status || !recipe->origin || status == GK_ECANCELLED)
        return status;
    return gk_fail(err, (enum gk_status)status, "%s: %s", recipe->origin, err->message);
}

static int begin_target(const struct gk_model *model, const struct gk_recipe *recipe, const char *output,
                        struct gk_plan **out, struct gk_error *err)
{
    GK_TRY(gk_plan_begin(model, recipe, output, out, err));
    return gk_clearance_preview(*out, err);
}

static int finish_target(struct gk_plan *plan, struct gk_choices *choices, struct gk_error *err)
{
    GK_TRY(gk_plan_allocate(plan, choices, err));
    return finish(plan, err);
}

/* What can fail without measuring does so first. */
static int make_plans(const struct gk_model *model, struct gk_recipe *const *recipes, size_t count,
                      const char *output, struct gk_device *device, struct gk_plan **plans,
                      struct gk_choices *choices, struct gk_error *err)
{
    bool measures = false;

    for (size_t i = 0; i < count; i++) {
        bool is_target = gk_has_target(recipes[i]) && device;
        int status = (is_target ? begin_target : gk_plan_create)(model, recipes[i], output, &plans[i], err);

        GK_TRY(name_origin(recipes[i], status, err));
        measures |= is_target;
    }
    if (measures) {
        GK_TRY(gk_plans_check_outputs(plans, count, err));
        GK_TRY(gk_spool_for_job(model, "a size target measures its weights first", device, err));
    }
    for (size_t i = 0; i < count; i++)
        if (gk_has_target(recipes[i]))
            GK_TRY(name_origin(recipes[i], measure(plans, choices, i, device, err), err));
    for (size_t i = 0; i < count; i++)
        if (gk_has_target(recipes[i]))
            GK_TRY(name_origin(recipes[i], finish_target(plans[i], &choices[i], err), err));
    return gk_plans_warn_of_unused_options(plans, count, err);
}

int gk_plans_create(const struct gk_model *model, struct gk_recipe *const *recipes, size_t count,
                    const char *output, struct gk_device *device, struct gk_plan **plans,
                    struct gk_error *err)
{
    struct gk_choices *choices = calloc(count + 1, sizeof *choices);

    for (size_t i = 0; i < count; i++)
        plans[i] = NULL;
    if (!choices)
        return gk_fail_memory(err);

    int status = make_plans(model, recipes, count, output, device, plans, choices, err);
    for (size_t i = 0; i < count; i++) {
        gk_choices_free(&choices[i]);
        if (status) {
            gk_plan_free(plans[i]);
            plans[i] = NULL;
        }
    }
    free(choices);
    return status;
}
