/* What a verification has found. */
#ifndef GK_VERIFY_REPORT_H
#define GK_VERIFY_REPORT_H

#include "format/imatrix/imatrix.h"
#include "model/metadata.h"

/* A tensor of the model that is verified, and what it is held against. */
struct gk_pair {
    struct gk_verified_tensor result;
    struct gk_errors errors, *experts;
    size_t expert_count;

    const struct gk_tensor *factors, *reference_factors; /* F32 to multiply that side's weights by, or NULL */
    const struct gk_imatrix_entry *importance;
    const double *encoded_error; /* the sum of squared errors as the encoder measured it, or NULL */
};

struct gk_report {
    struct gk_pair *pairs; /* in step with the model's tensors */
    size_t pair_count;
    struct gk_buffer faults;   /* struct gk_fault, each owning its message */
    struct gk_buffer warnings; /* char * */
    bool lost;                 /* memory ran out for one of those, so adding needs no check each time */

    /* Subjects of faults may lie in these. */
    struct gk_metadata wanted_keys;
    struct gk_model *model; /* NULL unless the report owns it */
};

/* A fault of a whole file, of a key, or of a tensor that the model lacks. SUBJECT must outlive the report. */
void gk_report_add(struct gk_report *report, enum gk_fault_kind kind, struct gk_text subject,
                   const char *format, ...) __attribute__((format(printf, 4, 5)));

void gk_report_add_of(struct gk_report *report, enum gk_fault_kind kind, struct gk_pair *pair, uint64_t row,
                      const char *format, ...) __attribute__((format(printf, 5, 6)));

void gk_report_warn(struct gk_report *report, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
