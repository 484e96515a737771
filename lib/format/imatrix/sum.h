/* Several imatrices of one model as one, with each weighed by its count of tokens. */
#ifndef GK_FORMAT_IMATRIX_SUM_H
#define GK_FORMAT_IMATRIX_SUM_H

#include "format/imatrix/write.h"
#include "model/imatrix.h"

struct gk_imatrix_sum {
    struct gk_imatrix **files;
    size_t count;
    struct gk_calibration calibration; /* has every file's entries, with no correlations, not yet laid out */
};

/* On failure it still needs closing. */
int gk_imatrix_sum_open(struct gk_imatrix_sum *sum, const char *const *paths, size_t count,
                        struct gk_error *err);
void gk_imatrix_sum_close(struct gk_imatrix_sum *sum);

typedef int gk_put_fn(void *context, uint64_t offset, const void *bytes, size_t size, struct gk_error *err);

/* Once the calibration is laid out: every entry's sums and counts. */
int gk_imatrix_sum_write(const struct gk_imatrix_sum *sum, gk_put_fn *put, void *context,
                         struct gk_error *err);

#endif
