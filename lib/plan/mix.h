/* A preset's own choice of type for a tensor, from the tensor's role and its place in the model. */
#ifndef GK_PLAN_MIX_H
#define GK_PLAN_MIX_H

#include "plan/plan.h"

struct gk_mix {
    const struct gk_plan *plan;
    uint64_t totals[GK_ROLES], turns[GK_ROLES];
};

struct gk_mix gk_mix_start(const struct gk_plan *plan);

/* Takes tensors in output order. Each call uses up a turn of ROLE. */
const struct gk_type *gk_mix_next(struct gk_mix *mix, const struct gk_planned_tensor *tensor,
                                  enum gk_role role);

#endif
