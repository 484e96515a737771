/* Finding out whether tensors that are already there can be made from a plan's model, by making them again.
 */
#ifndef GK_CONVERT_REMAKE_H
#define GK_CONVERT_REMAKE_H

#include "plan/plan.h"

struct gk_remake_pair {
    const struct gk_tensor *source, *earlier; /* of one shape */
    const struct gk_tensor *factors;
    const struct gk_imatrix_entry *importance;
    const struct gk_tensor *gains;
    struct gk_correlated_entry correlated;
};

/* Stops at the first difference, and *DIFFERING is then that earlier tensor; otherwise it is NULL. With no
 * DEVICE, only the first row of the first few pairs is compared. */
int gk_remake(const struct gk_plan *plan, const struct gk_model *earlier, const struct gk_remake_pair *pairs,
              size_t count, struct gk_device *device, const struct gk_tensor **differing,
              struct gk_error *err);

/* Whether the plan's file number INDEX is there already, just as the plan would write it. */
int gk_file_is_as_planned(const struct gk_plan *plan, size_t index, struct gk_device *device, bool *out,
                          struct gk_error *err);

#endif
