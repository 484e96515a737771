/* The error that ggml's encoders minimise under an importance matrix, worked out apart from the library. */
#ifndef TESTS_OBJECTIVE_H
#define TESTS_OBJECTIVE_H

#include "ggufkit.h"

/* Whether ggml uses an importance matrix for the type. */
bool has_objective(const struct gk_type *type);

/* Of ENCODED against WEIGHTS. For other types it is the squared error times the importance. */
double objective(const struct gk_type *type, const uint8_t *encoded, const float *weights,
                 const float *importance, uint32_t rows, uint32_t cols);

/* Likewise with each error counting its importance alone. */
double plain_objective(const struct gk_type *type, const uint8_t *encoded, const float *weights,
                       const float *importance, uint32_t rows, uint32_t cols);

#endif
