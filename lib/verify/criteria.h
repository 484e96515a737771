/* What a verification demands, beyond each type's own limits. */
#ifndef GK_VERIFY_CRITERIA_H
#define GK_VERIFY_CRITERIA_H

#include "base/buffer.h"

struct gk_criteria {
    bool exact;
    char *imatrix_path;
    struct gk_buffer ignored_keys; /* terminated patterns, one after another */
    bool all_kernels;              /* of each tensor's layout; else only the next */
    enum gk_kernel kernel;
    uint32_t batch, seed;
    double most_rmse, most_row_rmse, most_error, most_kernel_error;
};

extern const struct gk_criteria gk_default_criteria;

bool gk_criteria_ignores(const struct gk_criteria *criteria, struct gk_text key);

#endif
