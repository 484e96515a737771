/* The steps are worked out from the last to the first. With the columns after a step still free, a state z
 * costs z'Pz, and P starts as the identity. For a step with vectors G and its own diagonal:
 *
 *   D = diagonal + G'PG      what errors in its columns cost
 *   gains = P G / D
 *   P -= gains (P G)'        for the step before
 *
 * That takes time in proportion to the columns, and no matrix of their order is ever made. */
#include "cpu/factor.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"

struct run {
    float importance;
    uint32_t first;
};

struct factoring {
    const struct gk_isa *isa;
    const struct gk_damped_moments *moments;
    const struct gk_compensation *out;
    unsigned width;
    size_t squares;          /* in a side of P */
    struct gk_square *cost;  /* P, row after row, up to its diagonal */
    struct gk_square *pulls; /* P G */
};

static int by_importance(const void *first, const void *second)
{
    const struct run *a = first, *b = second;

    return a->importance != b->importance ? GK_COMPARE(b->importance, a->importance)
                                          : GK_COMPARE(a->first, b->first);
}

static void choose_order(const struct factoring *factoring, struct run *runs)
{
    uint32_t width = factoring->width, cols = factoring->out->cols;

    for (uint32_t col = 0; col < cols; col++) {
        runs[col / width].importance += factoring->moments->importance[col];
        runs[col / width].first = col - col % width;
    }
    qsort(runs, cols / width, sizeof *runs, by_importance);
    for (uint32_t place = 0; place < cols; place++)
        factoring->out->order[place] = runs[place / width].first + place % width;
}

/* A vector at a time, so that the one being picked from stays in the cache. */
static void gather_vectors(const struct factoring *factoring)
{
    const struct gk_compensation *out = factoring->out;

    for (size_t t = 0; t < out->rank; t++) {
        const float *vector = factoring->moments->vectors + t * out->cols;

        for (size_t step = 0; step < out->cols / GK_STEP; step++) {
            float *to = out->vectors[step * factoring->squares + t / GK_STEP].at[t % GK_STEP];

            for (size_t j = 0; j < GK_STEP; j++)
                to[j] = vector[out->order[step * GK_STEP + j]];
        }
    }
}

static struct gk_square *cost_at(const struct factoring *factoring, size_t row, size_t col)
{
    return &factoring->cost[row * (row + 1) / 2 + col];
}

/* Clears column J of all other rows. Only rounding could take a pivot below LEAST. */
static void eliminate(double system[GK_STEP][2 * GK_STEP], unsigned j, double least)
{
    double inverse = 1 / fmax(system[j][j], least), pivot_row[2 * GK_STEP];

    for (unsigned k = 0; k < 2 * GK_STEP; k++)
        pivot_row[k] = system[j][k] *= inverse;
    for (unsigned i = 0; i < GK_STEP; i++) {
        double factor = i == j ? 0 : system[i][j];

        for (unsigned k = 0; k < 2 * GK_STEP; k++)
            system[i][k] -= factor * pivot_row[k];
    }
}

/* Replaces G'PG with the inverse of D. Eliminating runs from the last to the first meets, on the way, each
 * one's importances and carries. */
static void invert(const struct factoring *factoring, size_t step, struct gk_square *square)
{
    const uint32_t *cols = factoring->out->order + step * GK_STEP;
    const float *diagonal = factoring->moments->diagonal;
    double system[GK_STEP][2 * GK_STEP] = { 0 };

    for (unsigned i = 0; i < GK_STEP; i++) {
        for (unsigned j = 0; j < GK_STEP; j++)
            system[i][j] = ((double)square->at[i][j] + square->at[j][i]) / 2;
        system[i][i] += diagonal[cols[i]];
        system[i][GK_STEP + i] = 1;
    }
    for (unsigned end = GK_STEP; end; end -= factoring->width) {
        unsigned first = end - factoring->width;

        for (unsigned j = first; j < end; j++)
            factoring->out->importance[cols[j]] = fmaxf((float)system[j][j], diagonal[cols[j]]);
        for (unsigned j = first; j < end; j++)
            eliminate(system, j, diagonal[cols[j]]);
        for (unsigned j = first; j < end; j++)
            for (unsigned i = 0; i < GK_STEP; i++)
                factoring->out->carries[step].at[j][i] = i < first ? (float)system[j][i] : 0;
    }
    for (unsigned i = 0; i < GK_STEP; i++)
        for (unsigned j = 0; j < GK_STEP; j++)
            square->at[i][j] = (float)system[i][GK_STEP + j];
}

static void factor_step(const struct factoring *factoring, size_t step)
{
    gk_add_product_fn *add_product = factoring->isa->add_product;
    size_t squares = factoring->squares;
    struct gk_square *vectors = factoring->out->vectors + step * squares,
                     *gains = factoring->out->gains + step * squares, *pulls = factoring->pulls,
                     small = { 0 };

    memset(pulls, 0, squares * sizeof *pulls);
    memset(gains, 0, squares * sizeof *gains);
    for (size_t row = 0; row < squares; row++) {
        for (size_t col = 0; col < squares; col++)
            add_product(&pulls[row], cost_at(factoring, GK_MAX(row, col), GK_MIN(row, col)), col > row,
                        &vectors[col]);
        add_product(&small, &vectors[row], true, &pulls[row]);
    }
    invert(factoring, step, &small);
    for (size_t row = 0; row < squares; row++)
        add_product(&gains[row], &pulls[row], false, &small);
    for (size_t col = 0; col < squares; col++) {
        for (unsigned i = 0; i < GK_STEP; i++)
            for (unsigned j = 0; j < GK_STEP; j++)
                small.at[j][i] = -pulls[col].at[i][j];
        for (size_t row = col; row < squares; row++)
            add_product(cost_at(factoring, row, col), &gains[row], false, &small);
    }
}

int gk_factor(const struct gk_isa *isa, const struct gk_damped_moments *moments, unsigned width,
              const struct gk_compensation *out, struct gk_error *err)
{
    size_t squares = out->rank / GK_STEP, held = squares * (squares + 1) / 2;
    struct gk_square *room = aligned_alloc(sizeof *room, (held + squares) * sizeof *room);
    struct run *runs = calloc(out->cols / width, sizeof *runs);
    int status = room && runs ? 0 : gk_fail_memory(err);

    if (!status) {
        struct factoring factoring = { isa, moments, out, width, squares, room, room + held };

        choose_order(&factoring, runs);
        gather_vectors(&factoring);
        memset(room, 0, held * sizeof *room);
        for (size_t t = 0; t < out->rank; t++)
            cost_at(&factoring, t / GK_STEP, t / GK_STEP)->at[t % GK_STEP][t % GK_STEP] = 1;
        for (size_t step = out->cols / GK_STEP; step-- > 0;)
            factor_step(&factoring, step);
    }
    free(room);
    free(runs);
    return status;
}
