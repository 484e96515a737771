/* How far from its reference a sound tensor of each type can be. */
#ifndef GK_VERIFY_LIMITS_H
#define GK_VERIFY_LIMITS_H

#include "ggufkit.h"

struct gk_limits {
    double tensor, row, block, shape; /* relative RMS errors; gk_judge_block defines the last */
    double
        resolution; /* the absolute RMS error allowed on top, since a scale cannot be as small as it likes */
};

/* For TENSOR's type and shape. The type is not an integer one. */
struct gk_limits gk_limits_of(const struct gk_tensor *tensor);

#endif
