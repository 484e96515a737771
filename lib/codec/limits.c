#include "codec/limits.h"

#include <math.h>

#include "codec/type_facts.h"

/* The limits on rows and matrices rest on errors evening out, which they do not in smaller ones. */
#define LEAST_ROW_WEIGHTS 512
#define LEAST_MATRIX_WEIGHTS 65536

/* A third dimension of matrices smaller than this is a convolution's. */
#define LEAST_EXPERT_WEIGHTS 1024

#define MOST_REACH 0.5

#define USUAL_UNLIKENESS 0.6

static struct gk_limits limits_of_type(enum gk_type_id type)
{
    const struct gk_type_facts *own = gk_type_facts_of(type);
    const struct gk_type_facts *like = own->errors.tensor > 0 ? own : gk_type_facts_of(own->errors_like);
    double unlikeness = like->unlikeness > 0 ? like->unlikeness : USUAL_UNLIKENESS;

    return (struct gk_limits){ .tensor = like->errors.tensor,
                               .faint_tensor = fmin(like->errors.tensor, GK_MOST_HELD_ERROR),
                               .row = like->errors.row,
                               .block = like->errors.block,
                               .shape = like->errors.shape,
                               .resolution = own->resolution,
                               .ternary_block = own->ternary_block,
                               .largest_flushed = own->largest_flushed,
                               .tensor_unlikeness = unlikeness,
                               .row_unlikeness = unlikeness,
                               .least_tensor_size = 0.2,
                               .least_row_size = 0.02 };
}

struct gk_limits gk_limits_of(const struct gk_type *type, const struct gk_tensor *tensor)
{
    struct gk_limits limits = limits_of_type((enum gk_type_id)type->id);
    uint64_t matrix_weights = tensor->shape[0] * tensor->shape[1];

    if (tensor->shape[0] < LEAST_ROW_WEIGHTS) {
        limits.row = fmax(limits.row, limits.block);
        limits.row_unlikeness = 1;
    }
    if (matrix_weights < LEAST_ROW_WEIGHTS)
        limits.tensor_unlikeness = 1;
    if (matrix_weights < LEAST_MATRIX_WEIGHTS) {
        limits.least_tensor_size = limits.least_row_size;
        limits.tensor = fmax(limits.tensor, limits.row);
    }
    return limits;
}

/* That is about two of the type's steps, but for the coarsest. */
double gk_compensation_reach(enum gk_type_id type)
{
    return fmin(2 * limits_of_type(type).tensor, MOST_REACH);
}

/* The moves are bounded, and unrelated to the rounding. The limits on shape, which find a wrong block, stay.
 */
struct gk_limits gk_limits_under(enum gk_method method, const struct gk_type *type,
                                 const struct gk_tensor *tensor)
{
    struct gk_limits limits = gk_limits_of(type, tensor);

    if (method == GK_NEAREST || type->kind == GK_KIND_FLOAT)
        return limits;

    double move = hypot(gk_compensation_reach((enum gk_type_id)type->id),
                        method == GK_REFINED ? GK_MOST_CORRECTION : 0);
    limits.tensor = hypot(limits.tensor, move);
    limits.row = hypot(limits.row, move);
    return limits;
}

bool gk_has_experts(const struct gk_tensor *tensor)
{
    return tensor->shape[2] > 1 && tensor->rows == tensor->shape[1] * tensor->shape[2] &&
           tensor->shape[0] * tensor->shape[1] >= LEAST_EXPERT_WEIGHTS;
}

bool gk_is_dead(const struct gk_tensor *tensor, double norm, double stack_norm)
{
    return norm * (double)gk_judged_matrices(tensor) < GK_DEAD_SHARE * GK_DEAD_SHARE * stack_norm;
}

double gk_passing_error(struct gk_limits limits, double mean_square)
{
    return mean_square < limits.resolution * limits.resolution ? limits.faint_tensor : limits.tensor;
}

double gk_held_error(struct gk_limits limits, double mean_square)
{
    return fmin(gk_passing_error(limits, mean_square), GK_MOST_HELD_ERROR);
}
