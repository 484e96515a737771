/* Holding rows of a file against a reference's and against the matrix kernels, as both back ends do it. */
#ifndef GK_BACKEND_COMPARISON_H
#define GK_BACKEND_COMPARISON_H

#include "backend/product.h"
#include "codec/activations.h"

/* The most that a comparison may have: of rows, of vectors, and of rows times vectors. */
#define GK_COMPARED_ROWS 1024u
#define GK_MOST_VECTORS 128u
#define GK_COMPARED_PRODUCTS 16384u

/* The file's rows are in a slot's input, and the reference's in its output. Neither has an integer type. */
struct gk_comparison {
    const struct gk_type *type, *reference_type; /* the second is NULL without a reference */
    uint32_t rows, cols;
    float factor, reference_factor; /* every weight is multiplied by its side's */
    bool has_importance;            /* the slot holds one for each column */

    /* Rows are judged in blocks of this length. A block's weights count as having this much more square each:
     * a constant, and a share of their row's mean. */
    uint32_t block;
    double slack, row_share;

    unsigned kernels; /* 1 << kernel for each to run, and none unless the type is quantized; never auto */
    uint32_t batch, seed;
    bool is_expert; /* a GPU then runs the kernels as it does for routed experts */
};

/* Sums of (x - y)^2, x^2 and y^2, with x the reference's weights and y the file's. */
struct gk_squares {
    double error, reference, own;
};

/* The first block of a row with the highest value of some measure. */
struct gk_worst_block {
    double value;
    uint32_t col;
};

/* Without a reference, x is y. */
struct gk_row_findings {
    struct gk_squares plain, weighted; /* the same, unless the comparison has importances */
    struct gk_worst_block error, shape;
    float largest_error;
};

/* Products are [batch][rows]. The kernels' lack the factor. */
struct gk_findings {
    struct gk_row_findings rows[GK_COMPARED_ROWS];
    float of_decoded[GK_COMPARED_PRODUCTS], of_reference[GK_COMPARED_PRODUCTS];
    float of_kernel[GK_KERNELS][GK_COMPARED_PRODUCTS]; /* by enum gk_kernel */
};

GK_CODEC struct gk_squares gk_squares_of(double x, double y, double importance)
{
    struct gk_squares out = { importance * ((x - y) * (x - y)), importance * (x * x), importance * (y * y) };
    return out;
}

GK_CODEC void gk_add_squares(struct gk_squares *sum, struct gk_squares part)
{
    sum->error += part.error;
    sum->reference += part.reference;
    sum->own += part.own;
}

/* The sum of x * y. */
GK_CODEC double gk_dot_of(struct gk_squares squares)
{
    return (squares.reference + squares.own - squares.error) / 2;
}

GK_CODEC void gk_keep_worse(struct gk_worst_block *worst, struct gk_worst_block other)
{
    if (other.value > worst->value || (other.value == worst->value && other.col < worst->col))
        *worst = other;
}

/* The squared error that the best positive multiple of y would leave. */
GK_CODEC double gk_unexplained(struct gk_squares squares)
{
    double dot = gk_dot_of(squares);

    return squares.reference - (dot > 0 && squares.own > 0 ? dot * dot / squares.own : 0);
}

/* Past this, a block's shape gets a second look without its outliers: weights this many times the mean
 * magnitude. */
#define GK_DOUBTFUL_SHAPE 0.25
#define GK_OUTLIER 2.5

/* It is 1 if nothing but outliers has any size. */
GK_CODEC double gk_shape_without_outliers(const float *x, const float *y, uint32_t count, double slack)
{
    struct gk_squares rest = { 0, 0, 0 };
    double magnitudes = 0;

    for (uint32_t n = 0; n < count; n++)
        magnitudes += fabsf(x[n]);
    for (uint32_t n = 0; n < count; n++)
        gk_add_squares(&rest,
                       gk_squares_of(x[n], y[n], (double)fabsf(x[n]) * count <= GK_OUTLIER * magnitudes));
    return (gk_unexplained(rest) + slack) / (rest.reference + slack);
}

/* A block has two squared relative errors: as it is, and of its shape, whatever its scale. An imatrix can
 * pull a sound block's scale far off, and give up an outlier in a column of no importance, but the rest keeps
 * its shape, while a block from elsewhere has no likeness at all. This one is COUNT weights from COL of the
 * rows X and Y, with sums BLOCK. SLACK is for each, and positive. */
GK_CODEC void gk_judge_block(struct gk_row_findings *row, const float *x, const float *y, uint32_t col,
                             uint32_t count, struct gk_squares block, double slack)
{
    double inverse = 1 / (block.reference + count * slack);
    struct gk_worst_block error = { block.error * inverse, col },
                          shape = { gk_unexplained(block) * inverse, col };

    if (shape.value > GK_DOUBTFUL_SHAPE && shape.value > row->shape.value)
        shape.value = fmin(shape.value, gk_shape_without_outliers(x + col, y + col, count, count * slack));
    gk_keep_worse(&row->error, error);
    gk_keep_worse(&row->shape, shape);
}

GK_CODEC uint32_t gk_scramble(uint32_t bits)
{
    bits = (bits ^ bits >> 16) * 0x9e3779b1u;
    bits = (bits ^ bits >> 15) * 0x9e3779b1u;
    return bits ^ bits >> 16;
}

/* The mean square of the next function's values. */
#define GK_PROBE_POWER 0.88

/* Activation INDEX of [batch][cols]. They lie on Q8_1's grid, each run with a scale of its own, and on
 * bf16's. So rounding them adds no noise, and a single row's product can be judged. */
GK_CODEC float gk_probe_activation(uint32_t seed, uint32_t index)
{
    uint32_t of_run = gk_scramble(gk_scramble(seed + 1) + index / GK_ACTIVATION_RUN);
    uint32_t own = gk_scramble(of_run + index % GK_ACTIVATION_RUN);
    int code = (int)(own % 255) - 127;

    if (index % GK_ACTIVATION_RUN == of_run % GK_ACTIVATION_RUN)
        code = code < 0 ? -127 : 127;
    return (float)(code * (int)(1 + (of_run >> 31))) / 128;
}

#endif
