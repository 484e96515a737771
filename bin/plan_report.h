/* What a tool prints of a plan, before or after carrying it out. */
#ifndef PLAN_REPORT_H
#define PLAN_REPORT_H

#include <ggufkit.h>

struct plan_report {
    const struct gk_plan *plan;
    const char *type, *device;
    bool dry_run;
    double seconds;
    const struct gk_report *verified; /* NULL without --verify */
};

uint64_t plan_bytes(const struct gk_plan *plan);

void print_plan_json(const struct plan_report *report);
void print_plan_summary(const struct plan_report *report);

#endif
