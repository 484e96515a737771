/* The quantize.imatrix.* keys, which say what importance matrix an output's weights were fitted under. */
#ifndef GK_PLAN_PROVENANCE_H
#define GK_PLAN_PROVENANCE_H

#include "plan/plan.h"

/* With the tensors' present types, so it serves a size target's trials too. */
bool gk_plan_uses_imatrix(const struct gk_plan *plan);

/* Of the input's keys in METADATA, keeps only what is true of the output, and names no folder. A repacking
 * keeps all. */
int gk_plan_inherit_provenance(const struct gk_plan *plan, struct gk_metadata *metadata,
                               struct gk_error *err);

/* Appends the keys for the plan's imatrix, which there must be. */
int gk_plan_describe_imatrix(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err);

/* Adds nothing for weights that are each rounded to the nearest. */
int gk_plan_describe_rounding(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err);

#endif
