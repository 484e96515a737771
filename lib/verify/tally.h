/* Adding up and judging what is found in a tensor. Rows must come in order, so that the sums do not depend on
 * how they were shared out. */
#ifndef GK_VERIFY_TALLY_H
#define GK_VERIFY_TALLY_H

#include "verify/steps.h"
#include "verify/sums.h"
#include "verify/trial.h"

/* The rows that failed some kind of check, and why the first one did. */
struct gk_failures {
    uint64_t count, first, last;
    char why[256];
};

/* An expert, or a tensor that has none. */
struct gk_matrix_sums {
    struct gk_sums sums;
    double limit; /* on its relative RMS error */
};

/* Zeroed, it is ready for its first tensor. */
struct gk_tally {
    const struct gk_verification *verification;
    struct gk_pair *pair;
    struct gk_limits limits;
    bool abandoned; /* a fault has been reported that makes the rest pointless */

    struct gk_row_findings row;  /* of its pieces so far */
    struct gk_limits row_limits; /* wider than the tensor's if the type does this row badly */
    uint64_t error_col, shape_col;
    struct gk_matrix_sums *matrices;
    struct gk_sums tensor; /* of the matrices that are complete */
    double product_error, product_norm;
    struct gk_failures rows, experts, kernel_rows;
};

/* Fills in the fields of a comparison that say how its blocks are judged. */
void gk_set_block_rules(struct gk_comparison *comparison, struct gk_limits limits);

int gk_tally_begin(struct gk_tally *tally, const struct gk_verification *verification, struct gk_pair *pair,
                   struct gk_error *err);
int gk_tally_add(struct gk_tally *tally, struct gk_trial *trial, struct gk_window window,
                 const struct gk_comparison *comparison, const struct gk_findings *findings,
                 const uint8_t *reference_rows, struct gk_error *err);
void gk_tally_end(struct gk_tally *tally);
void gk_tally_free(struct gk_tally *tally);

#endif
