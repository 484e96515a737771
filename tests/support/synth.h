/* Seeded weights of any type, for tests, benchmarks and the demo. */
#ifndef TESTS_SYNTH_H
#define TESTS_SYNTH_H

#include "ggufkit.h"

#ifdef __cplusplus
extern "C" {
#endif

uint64_t synth_next(uint64_t *state);

/* In (0, 1). */
float synth_uniform(uint64_t *state);

/* Heavy-tailed like trained weights: Student's t with 6 degrees of freedom, times 0.02. */
float synth_weight(uint64_t *state);

/* Like an importance matrix's: log-normal, with a few columns far above the rest. */
float synth_importance(uint64_t *state);

/* Float types get synth_weight. Quantized types get random bits, redrawn until no weight is 64 or more. */
void synth_rows(const struct gk_type *type, uint64_t rows, uint64_t cols, uint64_t seed, uint8_t *out);

#ifdef __cplusplus
}
#endif

#endif
