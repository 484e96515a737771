/* Seeded moments of a matrix's inputs, and what compensates under them. They are the same on every machine.
 */
#ifndef TESTS_SYNTH_MOMENTS_H
#define TESTS_SYNTH_MOMENTS_H

#include "rig.h"

/* Most of them lie along the vectors. Freeing the importances frees all. */
struct gk_damped_moments synth_moments(uint32_t cols, uint32_t rank);

/* On the host. Freeing its gains frees all. */
struct gk_compensation synth_compensation(const struct gk_damped_moments *moments, uint32_t cols,
                                          uint32_t rank, unsigned width);

/* As rig_encode. */
void rig_compensate(struct rig *rig, const struct gk_type *type, const struct gk_encoding *encoding,
                    const float *weights, const struct gk_compensation *compensation, uint32_t rows);

#endif
