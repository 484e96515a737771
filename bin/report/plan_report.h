/* What a tool prints of its plans, before or after carrying them out. */
#ifndef REPORT_PLAN_REPORT_H
#define REPORT_PLAN_REPORT_H

#include <ggufkit.h>
#include <jansson.h>

/* What became of one plan. */
struct outcome {
    size_t pass;         /* counting from 1; 0 if it needs none */
    json_t *verdict;     /* NULL unless it was verified */
    json_t *entry;       /* NULL unless it is finished, and something describes it */
    bool is_handed_over; /* to the command of --each */
    bool is_gone;        /* by an earlier run, so that its plan is not carried out */
};

struct plan_report {
    struct gk_plan *const *plans;
    struct gk_recipe *const *recipes; /* in step with the plans */
    struct outcome *outcomes;         /* likewise */
    size_t count, passes;
    const char *device;
    bool dry_run;
    double seconds, scoring_seconds;
};

/* As gk_plan_file, but an archive counts as one file. */
const struct gk_planned_file *stored_file(const struct gk_plan *plan, size_t index);

uint64_t plan_bytes(const struct gk_plan *plan);
double plan_bits(const struct gk_plan *plan);
double plan_fallback_share(const struct gk_plan *plan);
bool has_tiles(const struct gk_plan *plan);

/* Whether there is a file under each of its names. */
bool is_on_disk(const struct gk_plan *plan);

/* Of its stored files, after a conversion. */
struct fate {
    size_t files, kept, written;
};

struct fate fate_of(const struct gk_plan *plan);

/* The relative RMSE, or 0 if no tensor was quantized. */
double output_error(const struct plan_report *report, size_t index);

/* A new array of all the plans' warnings, less those that an earlier plan has too. */
json_t *list_warnings(const struct plan_report *report);

json_t *planned_tensor_json(const struct gk_planned_tensor *tensor);
void print_plan_json(const struct plan_report *report);

/* Of a job with one output. */
void print_plan_summary(const struct plan_report *report);

#endif
