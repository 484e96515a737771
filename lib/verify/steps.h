/* A verification under way, and its steps. Faults go to the report; a step fails only if it cannot run. */
#ifndef GK_VERIFY_STEPS_H
#define GK_VERIFY_STEPS_H

#include "plan/plan.h"
#include "verify/criteria.h"
#include "verify/report.h"

struct gk_verification {
    const struct gk_model *reference, *model; /* the first may be NULL */
    const struct gk_plan *plan; /* if it made the model from the reference: then it says what should differ */
    const struct gk_criteria *criteria;

    struct gk_imatrix *imatrix;
    struct gk_report *report;
};

static inline const char *gk_verified_path(const struct gk_verification *verification)
{
    return gk_model_file(verification->model, 0)->path;
}

static inline const char *gk_pair_path(const struct gk_verification *verification, const struct gk_pair *pair)
{
    return gk_tensor_path(verification->model, pair->result.tensor);
}

/* The steps, in their order. The first and second need a reference. */
int gk_verify_keys(const struct gk_verification *verification, struct gk_error *err);
int gk_verify_tensors(const struct gk_verification *verification, struct gk_error *err);
void gk_verify_loading(const struct gk_verification *verification);
int gk_verify_values(const struct gk_verification *verification, struct gk_device *device,
                     struct gk_error *err);

#endif
