/* The correction to a matrix that best makes up for what its outputs miss, from the inputs that it gets.
 *
 * With Y the inputs and M the misses, a token a row, that is M'Y / Y'Y, damped. It is fitted on most of the
 * tokens, and the rest say what share of it helps, so that what is fitted to chance is not taken. */
#ifndef GK_EVAL_REFINE_REGRESSION_H
#define GK_EVAL_REFINE_REGRESSION_H

#include "eval/compute.h"

/* Which rows are the samples, and what each is multiplied by. */
struct gk_sampled_rows {
    const struct ggml_tensor *matrix; /* on the device */
    const int32_t *rows;
    const float *factors;
};

struct gk_regression {
    struct gk_compute *compute;
    struct gk_sampled_rows inputs, misses;
    int64_t samples;
    struct ggml_tensor
        *system; /* room: as wide as the inputs, and as high as those and the misses are wide */
};

/* CORRECTION gets a row for each column of the misses, unless *SHARE is 0. */
int gk_regress(const struct gk_regression *regression, float *correction, float *share, struct gk_error *err);

/* COUNT rows of MATRIX, as a node of the graph that is being built. */
struct ggml_tensor *gk_pick_rows(struct gk_compute *compute, struct ggml_context *graph,
                                 const struct ggml_tensor *matrix, const int32_t *rows, int64_t count);

#endif
