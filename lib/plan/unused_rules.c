#include "plan/unused_rules.h"

#include <stdlib.h>

#include "base/error.h"

/* Another model's recipe would fill the screen. */
#define MOST_SHOWN 10

/* What a rule matches. */
struct reach {
    bool matches_any;
    const struct gk_planned_tensor *of_other_type; /* the first */
};

static void add_match(struct reach *reach, const struct gk_rule *rule, const struct gk_planned_tensor *tensor)
{
    reach->matches_any = true;
    if (!reach->of_other_type && tensor->type != rule->type)
        reach->of_other_type = tensor;
}

/* There may be as many of these as tensors, so they are looked up in one pass. */
static void match_whole_names(const struct gk_plan *plan, const struct gk_rule_index *index,
                              struct reach *reaches)
{
    const struct gk_rule *first = gk_rule_at(&plan->request.recipe->rules, 0), *rule;

    for (size_t i = 0; i < plan->tensor_count; i++)
        for (size_t n = 0; (rule = gk_rule_named(index, plan->tensors[i].name, n)); n++)
            add_match(&reaches[rule - first], rule, &plan->tensors[i]);
}

static int match_pattern(const struct gk_plan *plan, const struct gk_rule *rule, pcre2_match_data *scratch,
                         struct reach *reach, struct gk_error *err)
{
    for (size_t i = 0; i < plan->tensor_count && !reach->of_other_type; i++) {
        bool matches;

        GK_TRY(gk_rule_matches(rule, plan->tensors[i].name, scratch, &matches, err));
        if (matches)
            add_match(reach, rule, &plan->tensors[i]);
    }
    return 0;
}

static int warn_of_rule(struct gk_plan *plan, const struct gk_rule *rule, struct reach reach,
                        pcre2_match_data *scratch, size_t *unmatched, struct gk_error *err)
{
    if (!rule->name)
        GK_TRY(match_pattern(plan, rule, scratch, &reach, err));
    if (!reach.matches_any && ++*unmatched > MOST_SHOWN)
        return 0;
    if (!reach.matches_any)
        return gk_plan_warn(plan, err, "rule '%s=%s' matches no tensor; --dry-run lists their names",
                            rule->pattern, rule->type->name);
    if (!reach.of_other_type)
        return 0;
    return gk_plan_warn(plan, err, "rule '%s=%s' changes nothing: what it matches, such as %s, is %s",
                        rule->pattern, rule->type->name, reach.of_other_type->name.bytes,
                        gk_is_kept(&plan->request.facts, reach.of_other_type->source)
                            ? "kept unless a rule spells out its whole name"
                            : "settled by another option or an earlier rule");
}

int gk_warn_of_unused_rules(struct gk_plan *plan, const struct gk_rule_index *index, const bool *used,
                            pcre2_match_data *scratch, struct gk_error *err)
{
    struct reach *reaches = calloc(index->count + 1, sizeof *reaches);
    size_t unmatched = 0;
    int status = 0;

    if (!reaches)
        return gk_fail_memory(err);
    match_whole_names(plan, index, reaches);
    for (size_t i = 0; !status && i < index->count; i++)
        if (!used[i])
            status = warn_of_rule(plan, gk_rule_at(&plan->request.recipe->rules, i), reaches[i], scratch,
                                  &unmatched, err);
    if (!status && unmatched > MOST_SHOWN)
        status = gk_plan_warn(plan, err, "%zu of the %zu rules match nothing; are they for another model?",
                              unmatched, index->count);
    free(reaches);
    return status;
}
