/* The scales that bring each matrix of a tensor into a type's range. They are powers of two, so applying one
 * rounds nothing. A matrix is measured when its scale is first read, by all the threads that want it then,
 * which leaves it in the page cache for them to convert. */
#ifndef GK_MODEL_RANGE_VIEW_H
#define GK_MODEL_RANGE_VIEW_H

#include "model/tensor.h"

/* Both are F32 vectors. A weight times its matrix's factor is at most the limit, and the scale undoes that.
 */
struct gk_range {
    struct gk_tensor scales, factors;
};

/* TENSOR holds floats, and is copied. Returns one allocation, to be freed, or NULL. */
struct gk_range *gk_range_of(const struct gk_tensor *tensor, float limit);

#endif
