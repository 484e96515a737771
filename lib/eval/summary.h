/* From sketches of moments to a few vectors that hold most of their correlations.
 *
 * With C the scaled moments and S = C B their sketch, S (B'S)^-1 S' is a part of C, and nearly the best one
 * of its rank if B spans C's leading eigenvectors. A random B is far from that. So from time to time B
 * becomes the span of the estimate so far, as in subspace iteration, and the sketch starts again from that
 * estimate. */
#ifndef GK_EVAL_SUMMARY_H
#define GK_EVAL_SUMMARY_H

#include "eval/moments.h"

/* Each takes all the moments at once, so that their work on the host can be shared among threads. */
int gk_refine_bases(struct gk_moments *const *all, size_t count, unsigned threads, struct gk_error *err);

/* Leaves in each sketch the vectors that gguf-calibration(5) describes. Nothing can be added afterwards. */
int gk_summarize(struct gk_moments *const *all, size_t count, unsigned threads, struct gk_error *err);

#endif
