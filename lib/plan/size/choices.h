/* The tensors whose type a size target decides, and the types that each could have. */
#ifndef GK_PLAN_SIZE_CHOICES_H
#define GK_PLAN_SIZE_CHOICES_H

#include "plan/plan.h"

struct gk_candidate {
    const struct gk_type *type;
    bool only_if_exact;
    double error; /* of the sample, under importances scaled to a mean of 1; infinite if it was refused */

    /* For the allocation. */
    uint64_t bytes;
    double harm;
};

/* What a survey found of a tensor. */
struct gk_sample {
    uint64_t rows;
    double norm;          /* their sum of squares */
    double input_squares; /* the importances' mean; 0 without them */
    double peakiness;     /* that over their geometric mean; 1 without them */
    double cancelled;     /* the share of its errors' harm that compensation will undo */
};

struct gk_choice {
    size_t tensor; /* in the plan */
    const struct gk_tensor *source;
    enum gk_role role;
    const struct gk_imatrix_entry *entry; /* NULL without one */
    struct gk_correlated_entry correlated;
    struct gk_candidate *candidates;
    size_t count;
    struct gk_sample sample;
};

struct gk_choices {
    struct gk_choice *all;
    size_t count;
    bool lacks_imatrix; /* some type was left out for that */
};

/* After gk_plan_types. On failure it still needs freeing. */
int gk_choices_list(struct gk_plan *plan, struct gk_choices *out, struct gk_error *err);
void gk_choices_free(struct gk_choices *choices);

/* If both lists ask the same of one imatrix, gives TO what a survey found for FROM. */
bool gk_choices_share(struct gk_choices *to, const struct gk_choices *from);

/* Sets each candidate's harm: the KL divergence that it is expected to add. */
int gk_choices_weigh(const struct gk_plan *plan, struct gk_choices *choices, struct gk_error *err);

/* Gives the plan's tensors the types of least harm that meet its target. CHOICES lose their useless
 * candidates. */
int gk_plan_allocate(struct gk_plan *plan, struct gk_choices *choices, struct gk_error *err);

#endif
