/* Filling in {name} and {type} in an output's name. */
#ifndef GK_PLAN_NAME_PATTERN_H
#define GK_PLAN_NAME_PATTERN_H

#include "model/model.h"
#include "recipe/recipe.h"

/* *OUT is to be freed, even after a failure. */
int gk_fill_in_name(const char *output, const struct gk_model *model, const struct gk_recipe *recipe,
                    char **out, struct gk_error *err);

#endif
