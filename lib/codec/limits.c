#include "codec/limits.h"

#include <math.h>

#include "base/util.h"
#include "codec/types.h"

/* The limits on rows and matrices rest on errors evening out, which they do not in smaller ones. */
#define LEAST_ROW_WEIGHTS 512
#define LEAST_MATRIX_WEIGHTS 65536

/* A third dimension of matrices smaller than this is a convolution's. */
#define LEAST_EXPERT_WEIGHTS 1024

/* Above rounding a scale to bf16, and below one wrong weight in a block of 64. */
#define TERNARY_BLOCK 0.05

/* Half the least step of an f16 scale, times the most that it is multiplied by. */
#define F16_SCALE(multiple) (0x1p-25 * (multiple))

/* ggml rounds a group's scale to zero if no weight reaches 6 * 2^-10. */
#define NVFP4_FLUSHED 0.006

/* gguf-verify(1) has what tests/bench/verify-limits measured. The limits leave room for the longer tails of
 * large models, and those on shape go as near as they can to damage: a block from elsewhere comes below 0.84
 * once in 1000 times if it has 32 weights, 0.96 if 128, and 0.98 if 256. */
/* clang-format off */
static const struct {
    enum gk_type_id type;
    struct {
        double tensor, row, block, shape, resolution;
    } errors;
} measured[] = {
    /* type              tensor  row   block shape resolution */
    { GK_TYPE_F64,     { 1e-6, 1e-6, 1e-6, 1,    0x1p-149 } },
    { GK_TYPE_F32,     { 1e-6, 1e-6, 1e-6, 1,    0x1p-149 } },
    { GK_TYPE_F16,     { 0.01, 5e-4, 5e-4, 1,    F16_SCALE(1) } },
    { GK_TYPE_BF16,    { 0.01, 4e-3, 4e-3, 1,    0x1p-134 } },
    { GK_TYPE_Q8_0,    { 0.03, 0.20, 0.90, 0.60, F16_SCALE(127) } },
    { GK_TYPE_Q8_1,    { 0.03, 0.20, 0.90, 0.60, F16_SCALE(127) } },
    { GK_TYPE_Q8_K,    { 0.04, 0.20, 0.90, 0.60, 1e-15 } },
    { GK_TYPE_Q6_K,    { 0.06, 0.30, 1.20, 0.85, F16_SCALE(128 * 32) } },
    { GK_TYPE_Q5_K,    { 0.09, 0.35, 1.20, 0.85, F16_SCALE(63 * 31) } },
    { GK_TYPE_Q5_1,    { 0.09, 0.35, 1.50, 0.70, F16_SCALE(31) } },
    { GK_TYPE_Q5_0,    { 0.11, 0.35, 1.50, 0.70, F16_SCALE(16) } },
    { GK_TYPE_Q4_K,    { 0.16, 0.45, 1.20, 0.90, F16_SCALE(63 * 15) } },
    { GK_TYPE_Q4_1,    { 0.16, 0.45, 1.80, 0.75, F16_SCALE(15) } },
    { GK_TYPE_Q4_0,    { 0.20, 0.50, 1.50, 0.75, F16_SCALE(8) } },
    { GK_TYPE_IQ4_NL,  { 0.18, 0.45, 1.80, 0.75, F16_SCALE(127) } },
    { GK_TYPE_IQ4_XS,  { 0.18, 0.45, 1.20, 0.90, F16_SCALE(32 * 127) } },
    { GK_TYPE_NVFP4,   { 0.20, 0.80, 1.50, 0.88, 4e-3 } },
    { GK_TYPE_MXFP4,   { 0.24, 0.55, 1.50, 0.75, 1e-15 } },
    { GK_TYPE_Q3_K,    { 0.35, 0.70, 1.50, 0.90, F16_SCALE(32 * 4) } },
    { GK_TYPE_IQ3_S,   { 0.40, 1.20, 2.00, 0.93, F16_SCALE(31 * 15) } },
    { GK_TYPE_IQ3_XXS, { 0.45, 1.20, 2.00, 0.93, F16_SCALE(8 * 62) } },
    { GK_TYPE_Q2_K,    { 0.55, 1.60, 3.00, 0.96, F16_SCALE(15 * 3) } },
    { GK_TYPE_IQ2_S,   { 0.90, 2.50, 3.00, 0.97, F16_SCALE(4 * 43) } },
    { GK_TYPE_IQ2_XS,  { 0.90, 2.50, 3.00, 0.97, F16_SCALE(4 * 43) } },
    { GK_TYPE_IQ2_XXS, { 1.20, 2.50, 3.00, 0.97, F16_SCALE(4 * 43) } },
    { GK_TYPE_Q2_0,    { 0.90, 1.30, 3.00, 0.96, F16_SCALE(2) } },
    { GK_TYPE_IQ1_M,   { 1.10, 2.50, 3.00, 0.98, F16_SCALE(17) } },
    { GK_TYPE_IQ1_S,   { 1.20, 2.50, 3.00, 0.99, F16_SCALE(17) } },
    { GK_TYPE_TQ2_0,   { 0.98, 1.60, 3.00, 0.99, F16_SCALE(1) } },
    { GK_TYPE_TQ1_0,   { 0.98, 1.60, 3.00, 0.99, F16_SCALE(1) } },
    { GK_TYPE_Q1_0,    { 1.30, 6.00, 16.0, 0.98, F16_SCALE(16) } },

    /* Made for ternary weights. Of others they may round whole blocks to zero, but never do worse. */
    { GK_TYPE_IQ2_BN,  { 1, 1, 1, 1, F16_SCALE(1) } },
    { GK_TYPE_IQ1_BN,  { 1, 1, 1, 1, F16_SCALE(1) } },
};

/* Each has the limits of a coarser or similar type of ggml's, but its own resolution. A row's f32 scale has
 * none to speak of. */
static const struct {
    enum gk_type_id type, like;
    int multiple;
} borrowed[] = {
#define LIKE(type, like, multiple) { GK_TYPE_##type, GK_TYPE_##like, multiple }
    LIKE(Q8_KV, Q5_0, 1),            LIKE(Q6_0, Q5_0, 32),           LIKE(IQ6_K, Q5_K, 128 * 127),
    LIKE(IQ5_K, Q4_K, 32 * 126),     LIKE(IQ5_KS, Q4_K, 1),          LIKE(IQ4_K, IQ4_XS, 32 * 127),
    LIKE(IQ4_KS, Q3_K, 1),           LIKE(IQ4_KSS, Q3_K, 1),         LIKE(IQ4_KT, Q3_K, 1),
    LIKE(IQ3_K, IQ3_XXS, 31 * 63),   LIKE(IQ3_KS, IQ3_XXS, 16 * 63), LIKE(IQ3_KT, IQ3_XXS, 1),
    LIKE(IQ2_KL, IQ2_XS, 32 * 63),   LIKE(IQ2_K, IQ2_XXS, 8 * 31),   LIKE(IQ2_KS, IQ2_XXS, 16 * 31),
    LIKE(IQ2_KT, IQ2_XXS, 1),        LIKE(IQ1_KT, IQ1_S, 1),
};
/* clang-format on */

#define ONE(...) +1
_Static_assert(GK_COUNT(measured) + GK_COUNT(borrowed) == 0 GK_FLOAT_TYPES(ONE) GK_QUANTIZED_TYPES(ONE),
               "every type needs limits");

/* At least twice the worst sound row's. An imatrix can leave a row of Q1_0 with little likeness. */
static double most_unlikeness(enum gk_type_id type)
{
    switch (type) {
    case GK_TYPE_IQ2_XXS:
        return 0.7;
    case GK_TYPE_TQ1_0:
    case GK_TYPE_TQ2_0:
        return 0.8;
    case GK_TYPE_Q1_0:
    case GK_TYPE_IQ1_BN:
    case GK_TYPE_IQ2_BN:
        return 1;
    default:
        return 0.6;
    }
}

static struct gk_limits limits_of_type(enum gk_type_id type)
{
    for (size_t i = 0; i < GK_COUNT(borrowed); i++) {
        if (borrowed[i].type == type) {
            struct gk_limits limits = limits_of_type(borrowed[i].like);

            limits.resolution = F16_SCALE(borrowed[i].multiple);
            return limits;
        }
    }

    size_t i = 0;
    while (measured[i].type != type)
        i++;
    return (struct gk_limits){ .tensor = measured[i].errors.tensor,
                               .faint_tensor = fmin(measured[i].errors.tensor, GK_MOST_HELD_ERROR),
                               .row = measured[i].errors.row,
                               .block = measured[i].errors.block,
                               .shape = measured[i].errors.shape,
                               .resolution = measured[i].errors.resolution,
                               .ternary_block =
                                   type == GK_TYPE_IQ1_BN || type == GK_TYPE_IQ2_BN ? TERNARY_BLOCK : 0,
                               .largest_flushed = type == GK_TYPE_NVFP4 ? NVFP4_FLUSHED : 0,
                               .tensor_unlikeness = most_unlikeness(type),
                               .row_unlikeness = most_unlikeness(type),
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
