/* The error that quantizing made, as gguf-convert measured it. */
#ifndef REPORT_ERROR_REPORT_H
#define REPORT_ERROR_REPORT_H

#include <ggufkit.h>

struct error_sum {
    size_t tensors;
    double relative_rmse;
    uint64_t unweighted_blocks;
};

/* Over the measured tensors of TYPE, or of every type if it is NULL. */
struct error_sum sum_errors(const struct gk_plan *plan, const struct gk_type *type);

/* Prints nothing if nothing was quantized. */
void print_errors(const struct gk_plan *plan);

#endif
