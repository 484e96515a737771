/* Sums over rows, and the measures of distance from the reference that they give. */
#ifndef GK_VERIFY_SUMS_H
#define GK_VERIFY_SUMS_H

#include "backend/comparison.h"
#include "codec/limits.h"

/* Of some rows. Zeroed, of none. */
struct gk_sums {
    struct gk_squares plain, weighted;
    double allowance;        /* the squared error that the type's resolution explains; only a row has any */
    double holdable;         /* as much of the reference's squares as the type must hold */
    struct gk_errors errors; /* so far only the largest and the worst */
    uint64_t rows;
};

static inline double gk_square(double value)
{
    return value * value;
}

static inline double gk_root_ratio(double error, double norm)
{
    return error > 0 ? sqrt(error / norm) : 0;
}

/* Of row INDEX, whose weights were multiplied by FACTOR. */
struct gk_sums gk_sums_of_row(const struct gk_row_findings *found, uint64_t index, uint64_t cols,
                              struct gk_limits limits, float factor);
void gk_add_sums(struct gk_sums *sums, const struct gk_sums *part);

/* Weighted where there are importances. The rest never are. */
struct gk_errors gk_errors_of(const struct gk_sums *sums);

bool gk_exceeds(const struct gk_sums *sums, double limit);
double gk_unlikeness(const struct gk_sums *sums, struct gk_limits limits);
bool gk_has_shrunk(const struct gk_sums *sums, double least_size);
double gk_error_percent(const struct gk_sums *sums);
double gk_size_percent(const struct gk_sums *sums);

#endif
