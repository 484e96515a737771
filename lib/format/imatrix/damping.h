/* The moments of a matrix's inputs, as far as a calibration file lets them be trusted. */
#ifndef GK_FORMAT_IMATRIX_DAMPING_H
#define GK_FORMAT_IMATRIX_DAMPING_H

#include "codec/encode/compensation.h"
#include "format/imatrix/imatrix.h"

/* An entry whose correlations can be rounded with. Zeroed, there are none. */
struct gk_correlated_entry {
    const struct gk_imatrix *imatrix;
    const struct gk_imatrix_entry *entry; /* bound; the same for matrices that have one input */
    uint32_t rank;                        /* as a gk_compensation's */
};

/* For an ENTRY that is bound, or NULL. */
int gk_find_correlated(const struct gk_imatrix *imatrix, const struct gk_imatrix_entry *entry,
                       struct gk_correlated_entry *out, struct gk_error *err);

/* Of one slice, in a unit of their own. VECTORS is room for those. Freeing the importances frees the rest. */
int gk_read_damped_moments(struct gk_correlated_entry source, uint64_t slice, float *vectors,
                           struct gk_damped_moments *out, struct gk_error *err);

/* About what share of the error in one slice's outputs compensation will cancel. */
int gk_estimate_cancelled(struct gk_correlated_entry source, uint64_t slice, double *out,
                          struct gk_error *err);

#endif
