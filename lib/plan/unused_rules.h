/* A rule that settled nothing is in order only if what it matches has its type anyway. */
#ifndef GK_PLAN_UNUSED_RULES_H
#define GK_PLAN_UNUSED_RULES_H

#include "plan/plan.h"
#include "recipe/rule_index.h"

/* After the tensors have their types. USED is in step with the recipe's rules. */
int gk_warn_of_unused_rules(struct gk_plan *plan, const struct gk_rule_index *index, const bool *used,
                            pcre2_match_data *scratch, struct gk_error *err);

#endif
