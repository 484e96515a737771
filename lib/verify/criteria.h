/* What a verification demands, beyond each type's own limits. */
#ifndef GK_VERIFY_CRITERIA_H
#define GK_VERIFY_CRITERIA_H

#include "base/buffer.h"

struct gk_criteria {
    bool exact;
    char *imatrix_path;
    struct gk_buffer ignored_keys; /* terminated patterns, one after another */
    unsigned kernels;              /* 1 << kernel for each, and perhaps for auto */
    uint32_t batch, seed;
    double most_rmse, most_row_rmse, most_error, most_kernel_error;
};

extern const struct gk_criteria gk_default_criteria;

const char *gk_kernel_name(enum gk_kernel kernel);
bool gk_criteria_ignores(const struct gk_criteria *criteria, struct gk_text key);

#endif
