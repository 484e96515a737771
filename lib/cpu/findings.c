/* What a comparison finds in one decoded row. */
#include "base/util.h"
#include "cpu/kernels.h"
#include "cpu/neon.h"

/* Independent sums, which the compiler may keep in a vector. */
#define SUMS 8u
#define PRODUCT_SUMS 32u

static inline double total(const double sums[SUMS])
{
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

#ifdef GK_NEON
/* The same total, of sums that are held in pairs. */
GK_CODEC double total_of_pairs(const float64x2_t sums[SUMS / 2])
{
    return vaddvq_f64((sums[0] + sums[2]) + (sums[1] + sums[3]));
}

/* COUNT is a multiple of SUMS. A float's square is exact, so fusing it with its sum changes nothing. */
GK_CODEC struct gk_squares sum_whole_squares(const float *x, const float *y, const float *importance,
                                             size_t count)
{
    float64x2_t error[SUMS / 2] = { 0 }, reference[SUMS / 2] = { 0 }, own[SUMS / 2] = { 0 };

    for (size_t at = 0; at < count; at += SUMS) {
        GK_UNROLL
        for (int n = 0; n < (int)SUMS / 2; n++) {
            float64x2_t a = gk_wide_pair(x + at, n), b = gk_wide_pair(y + at, n),
                        share = importance ? gk_wide_pair(importance + at, n) : vdupq_n_f64(1);

            error[n] += share * ((a - b) * (a - b));
            reference[n] = importance ? reference[n] + share * (a * a) : vfmaq_f64(reference[n], a, a);
            own[n] = importance ? own[n] + share * (b * b) : vfmaq_f64(own[n], b, b);
        }
    }
    return (struct gk_squares){ total_of_pairs(error), total_of_pairs(reference), total_of_pairs(own) };
}
#endif

/* Inlined, so that a null IMPORTANCE costs nothing. */
GK_CODEC struct gk_squares sum_squares(const float *x, const float *y, const float *importance, size_t count)
{
#ifdef GK_NEON
    size_t at = count - count % SUMS;
    struct gk_squares sums = sum_whole_squares(x, y, importance, at);
#else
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
#endif
    for (; at < count; at++)
        gk_add_squares(&sums, gk_squares_of(x[at], y[at], importance ? importance[at] : 1));
    return sums;
}

/* Magnitudes are ordered as their bits are, and integers have a vector maximum. */
static float largest_error(const float *x, const float *y, size_t count)
{
    uint32_t largest = 0;

    GK_UNROLL_NARROW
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

        gk_judge_block(&row, x, y, col, count, block, slack);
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
