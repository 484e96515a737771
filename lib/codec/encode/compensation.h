/* Compensated rounding: each weight is rounded so that it cancels the errors already made in its row.
 *
 * A row's errors e cost e'He, where H holds the second moments of the matrix's inputs. Here H is a diagonal
 * plus G G', and G has few columns, so the vector G'e is all that a row must remember of its errors.
 *
 * The usual search chooses the scales. Then the codes are chosen again, the most important columns first,
 * since those have the most others left to make up for them. Columns go by in steps:
 *
 *   targets = weights + gains' state       what the step's columns should be, given all earlier errors
 *   codes                                  one after another, as recode.h has it
 *   state += vectors (weights - values)
 *
 * Each sum is a chain of fused multiply-adds in the order of its index, on every device. */
#ifndef GK_CODEC_ENCODE_COMPENSATION_H
#define GK_CODEC_ENCODE_COMPENSATION_H

#include <stddef.h>
#include <stdint.h>

#include "codec/encode/searches.h"

#define GK_STEP 32 /* columns at a time; also rows, and vectors */
#define GK_MOST_USED_RANK 1024

struct gk_square {
    float at[GK_STEP][GK_STEP];
};

/* H, damped: the diagonal plus the products of the vectors with themselves. */
struct gk_damped_moments {
    float *importance; /* H's own diagonal before damping, which orders the columns */
    float *diagonal;
    float *vectors; /* one after another */
};

/* What serves every row that has one input. Its arrays are in one allocation, where the back end reads. */
struct gk_compensation {
    uint32_t cols, rank; /* multiples of GK_STEP; the rank is no more than the columns */

    struct gk_square *gains, *vectors; /* for each step, RANK rows with an element for each of its columns */
    struct gk_square *carries;         /* for each step: how far a miss in one column moves a later one */
    float *importance;                 /* by column: what an error costs that later columns make up for */
    uint32_t *order;                   /* the columns, as they are rounded */
};

static inline size_t gk_compensation_bytes(uint32_t cols, uint32_t rank)
{
    return (size_t)cols * (2 * rank + GK_STEP + 2) * sizeof(float);
}

static inline struct gk_compensation gk_compensation_at(void *bytes, uint32_t cols, uint32_t rank)
{
    size_t steps = cols / GK_STEP, squares = steps * (rank / GK_STEP);
    struct gk_square *first = (struct gk_square *)bytes;
    float *importance = (float *)(first + 2 * squares + steps);
    struct gk_compensation out = {
        cols, rank, first, first + squares, first + 2 * squares, importance, (uint32_t *)(importance + cols)
    };

    return out;
}

/* How many neighbouring columns get their codes together, and so stay together in the order. */
#define GK_RUN_WIDTH(levels)                                                                       \
    ((levels) == GK_LEVELS_PARITY                                                             ? 32 \
     : GK_IS_CODEBOOK(levels) || (levels) == GK_LEVELS_PAIRS || (levels) == GK_LEVELS_TRELLIS ? 8  \
                                                                                              : 1)

static inline unsigned gk_run_width(enum gk_search search)
{
#define GK_WIDTH_OF(name, levels, ...) \
    if (search == GK_SEARCH_##name)    \
        return GK_RUN_WIDTH(GK_LEVELS_##levels);
    GK_SEARCHES(GK_WIDTH_OF)
#undef GK_WIDTH_OF
    return 1;
}

#endif
