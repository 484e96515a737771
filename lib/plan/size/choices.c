#include "plan/size/choices.h"

#include <stdlib.h>
#include <string.h>

#include "arch/loadable.h"
#include "base/error.h"
#include "base/text.h"
#include "codec/type_facts.h"
#include "plan/steps.h"

static bool is_allowed(const struct gk_plan *plan, const struct gk_choice *choice, const struct gk_type *type)
{
    const struct gk_target_size *target = &plan->request.recipe->target;

    if (!gk_rows_fit(type, choice->source->shape[0]))
        return false;
    if (type->id == GK_TYPE_NVFP4 && choice->role == GK_ROLE_HEAD && plan->request.facts.tied)
        return false;
    if (gk_target_names(target, type))
        return true;
    return gk_is_quantized(type) && target->engines & gk_engines_of(type) &&
           !gk_type_has(type, GK_ONLY_BY_NAME) &&
           (!gk_is_diffusion(&plan->request.facts) || gk_type_has(type, GK_FOR_DIFFUSION));
}

static void add_candidates(const struct gk_plan *plan, struct gk_choices *choices, struct gk_choice *choice)
{
    const struct gk_target_size *target = &plan->request.recipe->target;
    bool may_be_blind = choice->entry || plan->request.recipe->flags & GK_RECIPE_ALLOW_NO_IMATRIX;
    const struct gk_type *type;

    for (size_t i = 0; (type = gk_type_at(i)); i++) {
        if (type == choice->source->type && !target->is_limited)
            choice->candidates[choice->count++].type = type;
        else if (!is_allowed(plan, choice, type))
            continue;
        else if (gk_type_has(type, GK_NEEDS_IMATRIX) && !may_be_blind && type != choice->source->type)
            choices->lacks_imatrix = true;
        else
            choice->candidates[choice->count++] =
                (struct gk_candidate){ .type = type,
                                       .only_if_exact = gk_type_has(type, GK_FOR_GRIDS) &&
                                                        !gk_target_names(target, type) };
    }
}

static int fill_choice(struct gk_plan *plan, struct gk_choices *choices, struct gk_choice *choice,
                       struct gk_error *err)
{
    struct gk_planned_tensor *tensor = &plan->tensors[choice->tensor];
    struct gk_candidate candidates[GK_TYPE_COUNT] = { 0 };
    struct gk_choice listed;

    choice->source = tensor->source;
    choice->role = gk_role_of(&plan->request.facts, tensor->name);
    if (choice->role == GK_ROLE_EMBEDDING && plan->request.facts.tied &&
        !gk_text_contains(tensor->name, "per_layer"))
        choice->role = GK_ROLE_HEAD;
    GK_TRY(gk_plan_bind_entry(plan, tensor, &choice->entry, err));
    GK_TRY(gk_plan_find_correlated(plan, choice->entry, &choice->correlated, err));
    listed = *choice;
    listed.candidates = candidates;
    add_candidates(plan, choices, &listed);

    /* Its rows fit none of the types, or they all need the imatrix entry that it lacks. */
    if (!listed.count) {
        const struct gk_type *wanted = gk_target_first_type(&plan->request.recipe->target);
        const struct gk_type *type = gk_fit_rows(wanted, choice->source->shape[0]);

        if (type == wanted && choice->role & (GK_ROLE_HEAD | GK_ROLE_EMBEDDING))
            type = gk_type_by_id(gk_type_has(type, GK_NEEDS_IMATRIX) ? GK_TYPE_Q2_K : GK_TYPE_Q8_0);
        tensor->wanted = type == wanted ? NULL : wanted;
        candidates[listed.count++].type = type;
    }
    choice->candidates = malloc(listed.count * sizeof *candidates);
    if (!choice->candidates)
        return gk_fail_memory(err);
    choice->count = listed.count;
    memcpy(choice->candidates, candidates, listed.count * sizeof *candidates);
    return 0;
}

/* A type that was asked for by name is not dropped in silence. */
static int check_named_types(const struct gk_plan *plan, struct gk_error *err)
{
    const struct gk_type *type;

    if (plan->request.imatrix || plan->request.recipe->flags & GK_RECIPE_ALLOW_NO_IMATRIX)
        return 0;
    for (size_t i = 0; (type = gk_type_at(i)); i++)
        if (gk_target_names(&plan->request.recipe->target, type) && gk_type_has(type, GK_NEEDS_IMATRIX))
            return gk_fail(err, GK_EUSAGE,
                           "--types: %s needs an imatrix; give one with --imatrix, or leave that type out",
                           type->name);
    return 0;
}

int gk_choices_list(struct gk_plan *plan, struct gk_choices *out, struct gk_error *err)
{
    GK_TRY(check_named_types(plan, err));
    out->all = calloc(plan->tensor_count + 1, sizeof *out->all);
    if (!out->all)
        return gk_fail_memory(err);
    for (size_t i = 0; i < plan->tensor_count; i++) {
        if (!plan->work[i].is_open)
            continue;
        out->all[out->count].tensor = i;
        GK_TRY(fill_choice(plan, out, &out->all[out->count++], err));
    }
    return 0;
}

void gk_choices_free(struct gk_choices *choices)
{
    for (size_t i = 0; i < choices->count; i++)
        free(choices->all[i].candidates);
    free(choices->all);
}

static bool asks_the_same(const struct gk_choice *a, const struct gk_choice *b)
{
    if (a->source != b->source || a->role != b->role || !a->entry != !b->entry ||
        a->correlated.rank != b->correlated.rank || a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (a->candidates[i].type != b->candidates[i].type)
            return false;
    return true;
}

bool gk_choices_share(struct gk_choices *to, const struct gk_choices *from)
{
    if (to->count != from->count)
        return false;
    for (size_t i = 0; i < to->count; i++)
        if (!asks_the_same(&to->all[i], &from->all[i]))
            return false;
    for (size_t i = 0; i < to->count; i++) {
        to->all[i].sample = from->all[i].sample;
        for (size_t n = 0; n < to->all[i].count; n++)
            to->all[i].candidates[n].error = from->all[i].candidates[n].error;
    }
    return true;
}
