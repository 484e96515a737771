/* Adding up and judging what is found in a tensor. Rows must come in order, so that the sums do not depend on
 * how they were shared out. */
#ifndef GK_VERIFY_TALLY_H
#define GK_VERIFY_TALLY_H

#include "verify/sums.h"
#include "verify/verify.h"

/* The rows that failed some kind of check, and why the first one did. */
struct gk_failures {
    uint64_t count, first, last;
    char why[256];
};

struct gk_tally {
    const struct gk_verification *verification;
    struct gk_pair *pair;
    struct gk_limits limits;
    bool abandoned; /* a fault has been reported that makes the rest pointless */

    struct gk_row_findings row; /* of its pieces so far */
    uint64_t error_col, shape_col;
    struct gk_sums expert, tensor;
    double product_error, product_norm;
    struct gk_failures rows, experts, kernel_rows;
};

/* Fills in the fields of a comparison that say how its blocks are judged. */
void gk_set_block_rules(struct gk_comparison *comparison, struct gk_limits limits);

int gk_tally_begin(struct gk_tally *tally, const struct gk_verification *verification, struct gk_pair *pair,
                   struct gk_error *err);
void gk_tally_add(struct gk_tally *tally, struct gk_window window, const struct gk_comparison *comparison,
                  const struct gk_findings *findings);
void gk_tally_end(struct gk_tally *tally);

#endif
