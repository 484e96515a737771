/* How far from its reference a sound tensor of each type can be. Converting refuses a matrix that verifying
 * would fail, so both take their limits from here. */
#ifndef GK_CODEC_LIMITS_H
#define GK_CODEC_LIMITS_H

#include "codec/types.h"
#include "ggufkit.h"

/* With more relative RMS error than this, a matrix is little better than zeros. */
#define GK_MOST_HELD_ERROR 0.9

/* An expert is dead if its RMS is below this share of its stack's. */
#define GK_DEAD_SHARE 0.01

/* How a file's weights were rounded. The later two move them further, to keep the model's outputs nearer. */
enum gk_method {
    GK_NEAREST,
    GK_COMPENSATED,
    GK_REFINED
};

/* Compensation aims no weight further from its place than this many times the RMS of its 32. */
double gk_compensation_reach(enum gk_type_id type);

/* Refining moves no 32 weights by more than this share of their size, before they are rounded. */
#define GK_MOST_CORRECTION 0.35

struct gk_limits {
    double tensor, row, block, shape; /* relative RMS errors; gk_judge_block defines the last */
    double faint_tensor;              /* in place of the first, for weights below the resolution */

    /* The absolute RMS error allowed on top in a row or a block, since a scale cannot be as small as it
     * likes. A whole matrix has no such excuse. */
    double resolution;

    /* Unless 0, the limit on a block in a row that the type can hold within it: one of ternary weights. */
    double ternary_block;

    /* Unless 0, all that error is from weights up to this size becoming zeros. */
    double largest_flushed;

    /* The limits on error let coarse types be further off than zeros, or than another row. These do not. */
    double tensor_unlikeness, row_unlikeness, least_tensor_size, least_row_size;
};

/* For weights of TENSOR's shape in TYPE, which is not an integer one. */
struct gk_limits gk_limits_of(const struct gk_type *type, const struct gk_tensor *tensor);

/* The same for a file that was rounded by METHOD. */
struct gk_limits gk_limits_under(enum gk_method method, const struct gk_type *type,
                                 const struct gk_tensor *tensor);

/* Whether the tensor is a stack, whose matrices are judged one by one. Any other is judged whole. */
bool gk_has_experts(const struct gk_tensor *tensor);

static inline uint64_t gk_judged_rows(const struct gk_tensor *tensor)
{
    return gk_has_experts(tensor) ? tensor->shape[1] : tensor->rows;
}

static inline uint64_t gk_judged_matrices(const struct gk_tensor *tensor)
{
    return gk_has_experts(tensor) ? tensor->shape[2] : 1;
}

/* Whether an expert, whose squares sum to NORM, is too faint beside the rest of its stack to matter. Like a
 * dead row, it need not be held. */
bool gk_is_dead(const struct gk_tensor *tensor, double norm, double stack_norm);

/* The relative RMS error that a matrix with this mean square may have: to pass, and to count as held by its
 * type. The second is never more than the first. */
double gk_passing_error(struct gk_limits limits, double mean_square);
double gk_held_error(struct gk_limits limits, double mean_square);

#endif
