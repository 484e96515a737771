/* What the tools print of a verification. */
#ifndef REPORT_VERIFY_REPORT_H
#define REPORT_VERIFY_REPORT_H

#include <ggufkit.h>
#include <jansson.h>

/* More would bury the verdict. */
#define FAULTS_SHOWN 20

struct verify_report {
    const struct gk_report *report;
    const struct gk_model *reference, *model; /* the first may be NULL */
    const char *device;
    double seconds;
};

void print_verify_summary(const struct verify_report *report, bool all);
json_t *verify_json(const struct verify_report *report);
void print_verify_tap(const struct verify_report *report);

/* For several models. */
void print_verify_head(int name_width);
void print_verify_row(const char *path, int name_width, const struct verify_report *report);

/* An object with "passed" and "faults". */
json_t *verdict_json(const struct gk_report *report);

const char *fault_kind_name(enum gk_fault_kind kind);
size_t count_faults(const struct gk_report *report);
size_t count_verified(const struct gk_report *report);

#endif
