/* Verifying a model, by taking the steps in their order. */
#ifndef GK_VERIFY_VERIFY_H
#define GK_VERIFY_VERIFY_H

#include "verify/steps.h"

/* VERIFICATION needs only its first four fields. */
int gk_verification_run(struct gk_verification verification, struct gk_device *device, struct gk_report **out,
                        struct gk_error *err);

#endif
