/* A plan's types as rules, which --tensor-type-file takes here and in llama-quantize. */
#ifndef WRITING_SAVED_RECIPE_H
#define WRITING_SAVED_RECIPE_H

#include <stdio.h>

#include "report/plan_report.h"

/* PATTERN with its {type} filled in, to be freed. Exits if several plans would share one file. */
char *recipe_path(const char *pattern, const struct plan_report *report, size_t index);

void print_recipe(FILE *out, const struct gk_plan *plan);

#endif
