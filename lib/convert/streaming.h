/* What a conversion does differently for a model that is read as it arrives. */
#ifndef GK_CONVERT_STREAMING_H
#define GK_CONVERT_STREAMING_H

#include "plan/plan.h"

/* Why the plans cannot be carried out in one pass, as gk_model_spool takes it; or NULL if they can. */
const char *gk_why_read_twice(struct gk_plan *const *plans, size_t count, unsigned flags, bool is_verified);

/* Whether their files can be filled in any order, and so in the input's. */
bool gk_take_any_order(struct gk_plan *const *plans, size_t count);

#endif
