/* A type's limits suit trained weights. Others, such as a row that is mostly zeros, can be past them in any
 * encoding. So before a row is failed, its reference is encoded afresh, to see what the type can do. */
#ifndef GK_VERIFY_TRIAL_H
#define GK_VERIFY_TRIAL_H

#include "backend/backend.h"

/* A CPU back end for that, opened when it is first needed. Zeroed, it is ready. */
struct gk_trial {
    struct gk_backend *backend;
    struct gk_slot *slot;
};

/* The last two are the worst that an imatrix can do: to care only for a row's small weights, or its large. */
enum gk_trial_kind {
    GK_TRIAL_PLAIN,
    GK_TRIAL_FOR_SMALL,
    GK_TRIAL_FOR_LARGE,
    GK_TRIAL_KINDS
};

/* Encodes ROW, one of the comparison's reference rows, to its quantized type, and compares the two. *OUT
 * lasts until the next trial. It is NULL if the weights are beyond the type's range. */
int gk_trial_run(struct gk_trial *trial, enum gk_trial_kind kind, struct gk_comparison comparison,
                 const uint8_t *row, const struct gk_row_findings **out, struct gk_error *err);
void gk_trial_close(struct gk_trial *trial);

#endif
