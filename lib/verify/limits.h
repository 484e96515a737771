/* How far from its reference a sound tensor of each type can be. */
#ifndef GK_VERIFY_LIMITS_H
#define GK_VERIFY_LIMITS_H

#include "ggufkit.h"

struct gk_limits {
    double tensor, row, block, shape; /* relative RMS errors; gk_judge_block defines the last */

    /* The absolute RMS error allowed on top, since a scale cannot be as small as it likes. */
    double resolution;

    /* Unless 0, all that error is from weights up to this size becoming zeros. */
    double largest_flushed;

    /* The limits on error let coarse types be further off than zeros, or than another row. These do not. */
    double tensor_unlikeness, row_unlikeness, least_tensor_size, least_row_size;
};

/* For TENSOR's type and shape. The type is not an integer one. */
struct gk_limits gk_limits_of(const struct gk_tensor *tensor);

#endif
