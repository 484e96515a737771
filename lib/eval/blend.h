/* Merging summaries of correlations. Moments add, so the vectors of two summaries, weighed by their files'
 * sums, together are a summary of both. Its leading eigenvectors then bring it back to the rank of one. */
#ifndef GK_EVAL_BLEND_H
#define GK_EVAL_BLEND_H

#include "eval/destination.h"
#include "format/imatrix/imatrix.h"

/* Writes one of ENTRY's summaries, from those of SUM's parts, whose entries are bound. */
int gk_blend_summary(const struct gk_imatrix *sum, const struct gk_calibration_entry *entry, uint64_t summary,
                     const struct gk_destination *destination, struct gk_error *err);

#endif
