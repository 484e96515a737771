/* What a comparison finds in one decoded row. */
#include "base/util.h"
#include "cpu/kernels.h"

/* Independent sums, which the compiler may keep in a vector. */
#define SUMS 8u
#define PRODUCT_SUMS 32u

static inline double total(const double sums[SUMS])
{
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

/* Inlined, so that a null IMPORTANCE costs nothing. */
GK_CODEC struct gk_squares sum_squares(const float *x, const float *y, const float *importance, size_t count)
{
    double error[SUMS] = { 0 }, reference[SUMS] = { 0 }, own[SUMS] = { 0 };
    size_t at = 0;

    for (; at + SUMS <= count; at += SUMS) {
        for (size_t i = 0; i < SUMS; i++) {
            struct gk_squares one = gk_squares_of(x[at + i], y[at + i], importance ? importance[at + i] : 1);

            error[i] += one.error;
            reference[i] += one.reference;
            own[i] += one.own;
        }
    }

    struct gk_squares sums = { total(error), total(reference), total(own) };
    for (; at < count; at++)
        gk_add_squares(&sums, gk_squares_of(x[at], y[at], importance ? importance[at] : 1));
    return sums;
}

/* Magnitudes are ordered as their bits are, and integers have a vector maximum. */
static float largest_error(const float *x, const float *y, size_t count)
{
    uint32_t largest = 0;

    for (size_t at = 0; at < count; at++)
        largest = GK_MAX(largest, gk_float_bits(x[at] - y[at]) & 0x7fffffff);
    return gk_bits_float(largest);
}

void GK_FOR_THIS_ISA(gk_examine)(const struct gk_comparison *comparison, const float *x, const float *y,
                                 const float *importance, struct gk_row_findings *out)
{
    struct gk_row_findings row = { .largest_error = largest_error(x, y, comparison->cols) };
    uint32_t cols = comparison->cols;
    double slack = comparison->slack;

    if (comparison->row_share > 0)
        slack += comparison->row_share * sum_squares(x, x, NULL, cols).reference / cols;
    for (uint32_t col = 0; col < cols; col += comparison->block) {
        uint32_t count = GK_MIN(comparison->block, cols - col);
        struct gk_squares block = sum_squares(x + col, y + col, NULL, count);

        gk_judge_block(&row, block, count * slack, col);
        gk_add_squares(&row.plain, block);
    }
    row.weighted = importance ? sum_squares(x, y, importance, cols) : row.plain;
    *out = row;
}

float GK_FOR_THIS_ISA(gk_dot)(const float *weights, const float *activations, uint32_t count)
{
    float sums[PRODUCT_SUMS] = { 0 }, sum = 0;

    for (size_t at = 0; at < count; at += PRODUCT_SUMS)
        for (size_t i = 0; i < PRODUCT_SUMS; i++)
            sums[i] += weights[at + i] * activations[at + i];
    for (size_t i = 0; i < PRODUCT_SUMS; i++)
        sum += sums[i];
    return sum;
}
