/* The two halves of planning, between which a size target's tensors get their types. */
#ifndef GK_PLAN_CREATE_H
#define GK_PLAN_CREATE_H

#include "plan/plan.h"

int gk_plan_begin(const struct gk_model *model, const struct gk_recipe *recipe, const char *output,
                  struct gk_plan **out, struct gk_error *err);
int gk_plan_finish(struct gk_plan *plan, struct gk_error *err);

#endif
