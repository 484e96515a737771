/* From the moments of a matrix's inputs to the gains that compensation.h rounds with. */
#ifndef GK_CPU_FACTOR_H
#define GK_CPU_FACTOR_H

#include "cpu/kernels.h"

/* The moments' vectors may lie where the gains will. */
int gk_factor(const struct gk_isa *isa, const struct gk_damped_moments *moments, unsigned width,
              const struct gk_compensation *out, struct gk_error *err);

#endif
