/* Keys' values, and changes to them. */
#ifndef REPORT_KEY_REPORT_H
#define REPORT_KEY_REPORT_H

#include <ggufkit.h>
#include <jansson.h>
#include <stdio.h>

/* On one line, with long strings and arrays cut short. */
void print_short_value(FILE *out, struct gk_value value);

/* All of it, as --set and --set-file read it back. */
void print_raw_value(const struct gk_key *key);

/* One line. Of long values, it shows where they start to differ. */
void print_key_change(FILE *out, const struct gk_key_change *change);
json_t *key_change_json(const struct gk_key_change *change);

/* Those of a plan are left out if the plan before it has the same. */
void print_plans_key_changes(struct gk_plan *const *plans, size_t count);
json_t *plan_key_changes_json(const struct gk_plan *plan);

#endif
