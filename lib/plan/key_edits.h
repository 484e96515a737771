/* What --set and --remove do to a model's keys, in a conversion and in place alike. */
#ifndef GK_PLAN_KEY_EDITS_H
#define GK_PLAN_KEY_EDITS_H

#include "plan/plan.h"

void gk_remove_keys(const struct gk_recipe *recipe, struct gk_metadata *metadata);

/* Removes keys, and then sets them. One that is there keeps its place. */
int gk_edit_keys(const struct gk_plan_request *request, struct gk_metadata *metadata, struct gk_error *err);

/* Refuses the keys that are LEFT if the model needs one that is gone. */
int gk_check_removals(const struct gk_plan_request *request, const struct gk_metadata *left,
                      struct gk_error *err);

/* Lists the changes, and warns of misspelt keys and of patterns that match none of the POSSIBLE ones. */
int gk_review_key_edits(struct gk_plan *plan, const struct gk_metadata *possible, struct gk_error *err);

#endif
