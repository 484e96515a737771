/* What a tool prints of its plans, before or after carrying them out. */
#ifndef REPORT_PLAN_REPORT_H
#define REPORT_PLAN_REPORT_H

#include <ggufkit.h>
#include <jansson.h>

struct plan_report {
    struct gk_plan *const *plans;
    struct gk_recipe *const *recipes;  /* in step with the plans */
    struct gk_report *const *verified; /* likewise; NULL for one that was not */
    size_t count;
    const char *device;
    bool dry_run;
    double seconds;
};

/* As gk_plan_file, but an archive counts as one file. */
const struct gk_planned_file *stored_file(const struct gk_plan *plan, size_t index);

uint64_t plan_bytes(const struct gk_plan *plan);
double plan_bits(const struct gk_plan *plan);

/* A new array of all the plans' warnings, less those that an earlier plan has too. */
json_t *list_warnings(const struct plan_report *report);

json_t *planned_tensor_json(const struct gk_planned_tensor *tensor);
void print_plan_json(const struct plan_report *report);
void print_plan_summary(const struct plan_report *report);

#endif
