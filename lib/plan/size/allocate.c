/* Meeting a size target: what it leaves for the tensors that are open, and why it cannot be met. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "plan/files.h"
#include "plan/size/knapsack.h"
#include "plan/steps.h"

#define LEAST_SHARE 0.98

/* Shards' headers and padding depend on the types, so the picks may have to be made again. */
#define MOST_ROUNDS 8

/* What counts against a target: the files' bytes, or for bits a weight only the tensors'. */
struct budget {
    uint64_t alignment, weights, least, most;
    uint64_t total; /* with the present picks */
    uint64_t fixed; /* what of that is not their candidates' bytes */
};

static uint64_t cost_of(const struct budget *budget, const struct gk_tensor *source,
                        const struct gk_type *type)
{
    return gk_round_up(source->rows * gk_row_bytes(type, source->shape[0]), budget->alignment);
}

/* The size that the files would have with the tensors' present types. */
static int size_of_files(struct gk_plan *plan, uint64_t *bytes, struct gk_error *err)
{
    struct gk_file_layout layout = { 0 };
    int status = gk_lay_out_files(plan, &layout, err);

    *bytes = 0;
    for (size_t i = 0; i < layout.count; i++)
        *bytes += layout.files[i].bytes;
    gk_file_layout_free(&layout);
    return status;
}

static int first_alignment(const struct gk_plan *plan, uint64_t *alignment, struct gk_error *err)
{
    struct gk_metadata metadata = { 0 };
    int status = gk_plan_keys(plan, &metadata, err);

    *alignment = GK_DEFAULT_ALIGNMENT;
    gk_metadata_unsigned(&metadata, GK_KEY_ALIGNMENT, alignment);
    gk_metadata_free(&metadata);
    return status;
}

static int make_budget(const struct gk_plan *plan, struct budget *budget, struct gk_error *err)
{
    const struct gk_target_size *target = &plan->request.recipe->target;

    *budget = (struct budget){ .alignment = 1 };
    if (target->bytes)
        GK_TRY(first_alignment(plan, &budget->alignment, err));
    if (gk_is_resplit(plan->request.recipe) || plan->request.recipe->flags & GK_RECIPE_KEEP_SPLIT)
        budget->alignment = GK_MIN(budget->alignment, GK_DEFAULT_ALIGNMENT);
    for (size_t i = 0; i < plan->tensor_count; i++)
        budget->weights += plan->tensors[i].source->weights;
    budget->most = target->bytes ? target->bytes : (uint64_t)(target->bits * (double)budget->weights / 8);
    budget->least = (uint64_t)ceil(LEAST_SHARE * (double)budget->most);
    return 0;
}

static int by_bytes_then_harm(const void *first, const void *second)
{
    const struct gk_candidate *a = first, *b = second;

    if (a->bytes != b->bytes)
        return GK_COMPARE(a->bytes, b->bytes);
    return a->harm != b->harm ? GK_COMPARE(a->harm, b->harm) : GK_COMPARE(a->type->id, b->type->id);
}

/* Keeps those that do less harm than every smaller one. If all were refused, the conversion will say why. */
static void drop_useless(const struct budget *budget, struct gk_choice *choice)
{
    struct gk_candidate *all = choice->candidates;
    size_t kept = 0;

    for (size_t n = 0; n < choice->count; n++) {
        all[n].bytes = cost_of(budget, choice->source, all[n].type);
        if (all[n].only_if_exact && all[n].error > GK_EXACT_ERROR * choice->sample.norm)
            all[n].harm = INFINITY;
    }
    qsort(all, choice->count, sizeof *all, by_bytes_then_harm);
    for (size_t n = 0; n < choice->count; n++)
        if (all[n].harm < (kept ? all[kept - 1].harm : INFINITY))
            all[kept++] = all[n];
    if (!kept) {
        all[kept++] = all[choice->count - 1];
        all->harm = 0;
    }
    choice->count = kept;
}

static int refuse(const struct gk_plan *plan, const struct budget *budget, uint64_t nearest, const char *why,
                  const char *advice, struct gk_error *err)
{
    double bits = ceil(8000.0 * (double)nearest / (double)GK_MAX(budget->weights, 1) + 1e-6) / 1000;
    char option[64];

    if (plan->request.recipe->target.bytes)
        snprintf(option, sizeof option, "--target-size %" PRIu64, nearest);
    else
        snprintf(option, sizeof option, "--target-bpw %.3f", bits);
    return gk_fail(err, GK_EUSAGE, "%s: the target %s %s; the nearest possible is %s%s",
                   gk_model_file(plan->request.model, 0)->path, plan->request.recipe->preset->name, why,
                   option, advice);
}

/* At most what the scales add that NVFP4 will gain, each with its entry in a header. */
static uint64_t cost_of_scales(const struct gk_plan *plan, const struct budget *budget)
{
    uint64_t bytes = 0;

    for (const struct gk_planned_tensor *each = plan->tensors; each < plan->tensors + plan->tensor_count;
         each++)
        if (gk_gains_scale(plan, each->source, each->type))
            bytes +=
                gk_round_up(each->source->shape[2] * sizeof(float), budget->alignment) +
                (plan->request.recipe->target.bytes ? gk_round_up(each->name.size + 32, budget->alignment)
                                                    : 0);
    return bytes;
}

/* Gives the tensors the types that PICKS name, and adds up what they come to. */
static int take(struct gk_plan *plan, const struct gk_choices *choices, const uint8_t *picks,
                struct budget *budget, struct gk_error *err)
{
    uint64_t picked = 0;

    for (size_t i = 0; i < choices->count; i++) {
        const struct gk_choice *choice = &choices->all[i];

        plan->tensors[choice->tensor].type = choice->candidates[picks[i]].type;
        plan->work[choice->tensor].must_be_exact = choice->candidates[picks[i]].only_if_exact;
        picked += choice->candidates[picks[i]].bytes;
    }
    budget->total = 0;
    for (size_t i = 0; i < plan->tensor_count; i++)
        budget->total += cost_of(budget, plan->tensors[i].source, plan->tensors[i].type);
    if (plan->request.recipe->target.bytes)
        GK_TRY(size_of_files(plan, &budget->total, err));
    budget->total += cost_of_scales(plan, budget);
    budget->fixed = budget->total - picked;
    return 0;
}

static int pick(struct gk_plan *plan, const struct gk_choices *choices, struct budget *budget, uint8_t *picks,
                struct gk_error *err)
{
    for (size_t i = 0; i < choices->count; i++)
        picks[i] = (uint8_t)(choices->all[i].count - 1);
    GK_TRY(take(plan, choices, picks, budget, err));
    if (budget->total <= budget->most)
        return budget->total >= budget->least
                   ? 0
                   : refuse(plan, budget, budget->total, "is more than the model can use",
                            plan->request.recipe->target.is_limited ? ", unless --types allows larger ones"
                                                                    : "",
                            err);
    memset(picks, 0, choices->count);
    GK_TRY(take(plan, choices, picks, budget, err));
    if (budget->total > budget->most)
        return refuse(
            plan, budget, budget->total, "is too small",
            choices->lacks_imatrix && !plan->request.imatrix ? ", and --imatrix allows smaller types" : "",
            err);

    uint64_t nearest = budget->total, smallest = budget->total - budget->fixed, tried = UINT64_MAX;
    for (int round = 0; round < MOST_ROUNDS && budget->fixed != tried; round++) {
        tried = GK_MIN(budget->fixed, budget->most - smallest);
        GK_TRY(gk_knapsack_solve(choices, budget->least - GK_MIN(budget->least, tried), budget->most - tried,
                                 picks, err));
        GK_TRY(take(plan, choices, picks, budget, err));
        if (budget->total <= budget->most && budget->total >= budget->least)
            return 0;
        nearest = budget->total <= budget->most ? GK_MAX(nearest, budget->total) : nearest;
    }
    if (nearest < budget->least)
        return refuse(plan, budget, nearest, "cannot be met within 2% by any mix of the types", "", err);
    memset(picks, 0, choices->count);
    return take(plan, choices, picks, budget, err);
}

int gk_plan_allocate(struct gk_plan *plan, struct gk_choices *choices, struct gk_error *err)
{
    struct budget budget;

    GK_TRY(make_budget(plan, &budget, err));
    GK_TRY(gk_choices_weigh(plan, choices, err));
    for (size_t i = 0; i < choices->count; i++)
        drop_useless(&budget, &choices->all[i]);

    uint8_t *picks = calloc(choices->count + 1, 1);
    int status = picks ? pick(plan, choices, &budget, picks, err) : gk_fail_memory(err);
    plan->file_type = gk_plan_usual_file_type(plan);
    free(picks);
    return status;
}
