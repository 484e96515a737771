#include "verify/sums.h"

#include "base/util.h"

/* An expert that no token reached has no importances. */
static struct gk_squares shown_squares(struct gk_squares plain, struct gk_squares weighted)
{
    return weighted.reference > 0 ? weighted : plain;
}

static double holdable(const struct gk_sums *row, double largest_flushed)
{
    double lost = row->errors.largest_error;

    if (row->plain.reference > 4 * row->allowance)
        return row->plain.reference;
    return largest_flushed > 0 && lost > largest_flushed ? gk_square(lost) : 0;
}

struct gk_sums gk_sums_of_row(const struct gk_row_findings *found, uint64_t index, uint64_t cols,
                              struct gk_limits limits, float factor)
{
    struct gk_squares shown = shown_squares(found->plain, found->weighted);
    struct gk_sums row = { .plain = found->plain,
                           .weighted = found->weighted,
                           .allowance = gk_square(limits.resolution * factor) * (double)cols,
                           .errors = { .largest_error = found->largest_error,
                                       .worst_row = index,
                                       .worst_row_rmse = gk_root_ratio(shown.error, shown.reference),
                                       .worst_block_rmse = sqrt(found->error.value),
                                       .worst_block_shape = sqrt(found->shape.value) },
                           .rows = 1 };

    row.holdable = holdable(&row, limits.largest_flushed * fabsf(factor));
    row.errors.worst_row_unlikeness = gk_unlikeness(&row, limits);
    return row;
}

void gk_add_sums(struct gk_sums *sums, const struct gk_sums *part)
{
    struct gk_errors *errors = &sums->errors;

    gk_add_squares(&sums->plain, part->plain);
    gk_add_squares(&sums->weighted, part->weighted);
    sums->holdable = sums->plain.reference;
    if (!sums->rows || part->errors.worst_row_rmse > errors->worst_row_rmse) {
        errors->worst_row = part->errors.worst_row;
        errors->worst_row_rmse = part->errors.worst_row_rmse;
    }
    errors->largest_error = GK_MAX(errors->largest_error, part->errors.largest_error);
    errors->worst_block_rmse = GK_MAX(errors->worst_block_rmse, part->errors.worst_block_rmse);
    errors->worst_block_shape = GK_MAX(errors->worst_block_shape, part->errors.worst_block_shape);
    errors->worst_row_unlikeness = GK_MAX(errors->worst_row_unlikeness, part->errors.worst_row_unlikeness);
    sums->rows += part->rows;
}

struct gk_errors gk_errors_of(const struct gk_sums *sums)
{
    struct gk_squares squares = shown_squares(sums->plain, sums->weighted);
    struct gk_errors errors = sums->errors;
    double lengths = sqrt(squares.reference) * sqrt(squares.own);

    errors.relative_rmse = gk_root_ratio(squares.error, squares.reference);
    errors.cosine = squares.error == 0 ? 1
                    : lengths > 0      ? fmax(-1, fmin(1, gk_dot_of(squares) / lengths))
                                       : 0;
    errors.squared_error = sums->plain.error;
    errors.squared_norm = sums->plain.reference;
    return errors;
}

bool gk_exceeds(const struct gk_sums *sums, double limit)
{
    return sums->plain.error > gk_square(limit) * sums->plain.reference + sums->allowance;
}

/* One less the greater of two likenesses: the cosine, and the share of the file's weights that the reference
 * bears out. The second overlooks weights that became zeros. */
double gk_unlikeness(const struct gk_sums *sums, struct gk_limits limits)
{
    struct gk_squares plain = sums->plain;
    double noise = limits.largest_flushed > 0 ? 0 : sums->allowance;
    double most = sqrt(plain.own) * sqrt(fmin(plain.own, plain.reference)) + noise;

    return most > 0 ? fmax(0, 1 - (fmax(0, gk_dot_of(plain)) + noise) / most) : plain.own > 0;
}

bool gk_has_shrunk(const struct gk_sums *sums, double least_size)
{
    return sums->plain.own < gk_square(least_size) * sums->holdable;
}

double gk_error_percent(const struct gk_sums *sums)
{
    return 100 * gk_root_ratio(sums->plain.error, sums->plain.reference);
}

double gk_size_percent(const struct gk_sums *sums)
{
    return 100 * gk_root_ratio(sums->plain.own, sums->plain.reference);
}
