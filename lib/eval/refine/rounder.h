/* The other end of convert/refiner.h: the process that rounds the weights. */
#ifndef GK_EVAL_REFINE_ROUNDER_H
#define GK_EVAL_REFINE_ROUNDER_H

#include <ggml.h>

#include "convert/refiner.h"

struct gk_rounder {
    int socket;
    float *exchange;
};

/* From standard input and output. */
int gk_rounder_open(struct gk_rounder *rounder, struct gk_error *err);

int gk_ask_state(const struct gk_rounder *rounder, const struct ggml_tensor *weight,
                 enum gk_rounding_state *out, struct gk_error *err);

/* The most rows of WEIGHT that may be asked for at once. */
int64_t gk_rows_to_ask(const struct ggml_tensor *weight);

/* The exchange has a correction, unless SHARE is 0, and then has the errors. */
int gk_ask_errors(const struct gk_rounder *rounder, const struct ggml_tensor *weight, int64_t first_row,
                  int64_t rows, float share, struct gk_error *err);

void gk_tell_result(const struct gk_rounder *rounder, const struct gk_error *result);

#endif
