/* Reading the summaries of correlations that a calibration file has beside its importances. */
#ifndef GK_FORMAT_IMATRIX_CORRELATIONS_H
#define GK_FORMAT_IMATRIX_CORRELATIONS_H

#include "format/imatrix/imatrix.h"

struct gk_correlations {
    uint32_t rank; /* 0 if there are none */
    uint64_t cols;
    uint64_t summaries;                   /* one for all the entry's slices, or one for each */
    const struct gk_imatrix_entry *owner; /* the entry itself, or another with the same input */
    const struct gk_tensor *vectors, *counts;
};

/* Whether any of its files has any. */
bool gk_has_correlations(const struct gk_imatrix *imatrix);

/* Those that serve ENTRY, which may be NULL, in one file. It refuses a file of a later version. */
int gk_correlations_find(const struct gk_imatrix *imatrix, const struct gk_imatrix_entry *entry,
                         struct gk_correlations *out, struct gk_error *err);

/* One summary, checked: RANK vectors of COLS, and how many inputs it was made from. */
int gk_correlations_read(const struct gk_imatrix *imatrix, const struct gk_correlations *correlations,
                         uint64_t summary, float *vectors, float *count, struct gk_error *err);

/* The share of a column's variance that one summary explains, on average, and how many inputs it was made
 * from. */
int gk_correlations_explain(const struct gk_imatrix *imatrix, const struct gk_correlations *correlations,
                            uint64_t summary, double *share, float *count, struct gk_error *err);

#endif
