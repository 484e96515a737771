/* The keys that the user sets, each in the type that engines read it in. */
#ifndef GK_PLAN_OVERRIDES_H
#define GK_PLAN_OVERRIDES_H

#include "arch/facts.h"
#include "recipe/recipe.h"

/* Fills OUT with the recipe's. One that engines know, or that the model has, gets that type, and is refused
 * if its value does not fit. */
int gk_type_overrides(const struct gk_facts *facts, const struct gk_recipe *recipe, struct gk_metadata *out,
                      struct gk_error *err);

#endif
