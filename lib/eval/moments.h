/* The second moments of one input to a model's matrices, or of each expert's share of it.
 *
 * With X the inputs, one a row, the moments are X'X. Its diagonal is kept exactly. Of the rest only a sketch
 * is kept: X'X B, for a basis B of a few vectors, which summary.h improves as the text goes by. Columns are
 * first scaled to about one size, so that the sketch is of correlations, and fits the F16 that GPUs multiply
 * in. It all lives in a child process, whose end frees it. */
#ifndef GK_EVAL_MOMENTS_H
#define GK_EVAL_MOMENTS_H

#include "eval/compute.h"

struct gk_moments {
    const char *name; /* of a matrix that takes it, for messages */
    struct gk_compute *compute;
    int64_t cols, slices, rank;

    /* On the device. Shapes are ggml's, with the slices last. */
    struct ggml_tensor *scale;          /* cols, 1 */
    struct ggml_tensor *squares;        /* 1, cols: of the scaled inputs, since they were last collected */
    struct ggml_tensor *basis, *sketch; /* cols, rank */

    float *scales;    /* as on the device */
    double *sums;     /* of the squares that have been collected, unscaled */
    uint64_t *counts; /* of inputs, for each slice */
    bool is_scaled;
};

/* The caller has set the first five fields. TWIN is NULL, or has the same sizes and lends its basis. */
int gk_moments_open(struct gk_moments *moments, const struct gk_moments *twin, struct gk_error *err);

/* Adds the rows of INPUT, a tensor of the model's graph. With IDS, each goes to the experts that its token
 * was routed to. Otherwise the slices take equal runs of them. */
int gk_moments_add(struct gk_moments *moments, const struct ggml_tensor *input, const struct ggml_tensor *ids,
                   struct gk_error *err);

/* Brings the sums up to date, and refuses any that is not finite. */
int gk_moments_collect(struct gk_moments *moments, struct gk_error *err);

/* Sets the scales from the sums. It is for the caller to rescale the sketch. */
void gk_moments_rescale(struct gk_moments *moments);

#endif
