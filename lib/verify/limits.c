#include "verify/limits.h"

#include <math.h>

#include "base/util.h"
#include "codec/types.h"

/* The limits on rows and matrices rest on errors evening out, which they do not in smaller ones. */
#define LEAST_ROW_WEIGHTS 512
#define LEAST_MATRIX_WEIGHTS 65536

/* Half the least step of an f16 scale, times the most that it is multiplied by. */
#define F16_SCALE(multiple) (0x1p-25 * (multiple))

/* clang-format off */
static const struct {
    enum gk_type_id type;
    struct gk_limits limits;
} measured[] = {
    { GK_TYPE_F64, { 1e-6, 1e-6, 1e-6, 1, 0x1p-149 } },
    { GK_TYPE_F32, { 1e-6, 1e-6, 1e-6, 1, 0x1p-149 } },
    { GK_TYPE_F16, { 5e-4, 5e-4, 5e-4, 1, F16_SCALE(1) } },
    { GK_TYPE_BF16, { 4e-3, 4e-3, 4e-3, 1, 0x1p-134 } },
    { GK_TYPE_Q8_0, { 1, 1, 1, 0.9, F16_SCALE(127) } },
    { GK_TYPE_Q8_1, { 1, 1, 1, 0.9, F16_SCALE(127) } },
    { GK_TYPE_Q8_K, { 1, 1, 1, 0.9, 1e-30 } },
    { GK_TYPE_Q6_K, { 1, 1, 1, 0.9, F16_SCALE(4096) } },
    { GK_TYPE_Q5_K, { 1, 1, 1, 0.9, F16_SCALE(1953) } },
    { GK_TYPE_Q5_1, { 1, 1, 1, 0.9, F16_SCALE(31) } },
    { GK_TYPE_Q5_0, { 1, 1, 1, 0.9, F16_SCALE(16) } },
    { GK_TYPE_Q4_K, { 1, 1, 1, 0.9, F16_SCALE(945) } },
    { GK_TYPE_Q4_1, { 1, 1, 1, 0.9, F16_SCALE(15) } },
    { GK_TYPE_Q4_0, { 1, 1, 1, 0.9, F16_SCALE(8) } },
    { GK_TYPE_IQ4_NL, { 1, 1, 1, 0.9, F16_SCALE(127) } },
    { GK_TYPE_IQ4_XS, { 1, 1, 1, 0.9, F16_SCALE(4064) } },
    { GK_TYPE_NVFP4, { 1, 1, 1, 0.9, 3e-3 } },
    { GK_TYPE_MXFP4, { 1, 1, 1, 0.9, 1e-30 } },
    { GK_TYPE_Q3_K, { 1, 1, 1, 0.9, F16_SCALE(128) } },
    { GK_TYPE_Q2_K, { 1, 1, 1, 0.9, F16_SCALE(45) } },
    { GK_TYPE_Q2_0, { 1, 1, 1, 0.9, F16_SCALE(2) } },
    { GK_TYPE_TQ2_0, { 1, 1, 1, 0.9, F16_SCALE(1) } },
    { GK_TYPE_TQ1_0, { 1, 1, 1, 0.9, F16_SCALE(1) } },
    { GK_TYPE_Q1_0, { 1, 1, 1, 0.9, F16_SCALE(1) } },
    { GK_TYPE_IQ3_S, { 1, 1, 1, 0.9, F16_SCALE(465) } },
    { GK_TYPE_IQ3_XXS, { 1, 1, 1, 0.9, F16_SCALE(480) } },
    { GK_TYPE_IQ2_S, { 1, 1, 1, 0.9, F16_SCALE(167) } },
    { GK_TYPE_IQ2_XS, { 1, 1, 1, 0.9, F16_SCALE(167) } },
    { GK_TYPE_IQ2_XXS, { 1, 1, 1, 0.9, F16_SCALE(167) } },
    { GK_TYPE_IQ1_M, { 1, 1, 1, 0.9, F16_SCALE(17) } },
    { GK_TYPE_IQ1_S, { 1, 1, 1, 0.9, F16_SCALE(17) } },
};

/* Each has the limits of a type of ggml's that is no more precise. */
static const struct {
    enum gk_type_id type, like;
} borrowed[] = {
#define LIKE(type, like) { GK_TYPE_##type, GK_TYPE_##like }
    LIKE(Q8_KV, Q5_0),     LIKE(Q6_0, Q5_0),       LIKE(IQ6_K, Q5_K),     LIKE(IQ5_K, Q4_K),
    LIKE(IQ5_KS, Q4_K),    LIKE(IQ4_K, IQ4_XS),    LIKE(IQ4_KS, Q3_K),    LIKE(IQ4_KSS, Q3_K),
    LIKE(IQ4_KT, Q3_K),    LIKE(IQ3_K, IQ3_XXS),   LIKE(IQ3_KS, IQ3_XXS), LIKE(IQ3_KT, IQ3_XXS),
    LIKE(IQ2_KL, IQ2_XS),  LIKE(IQ2_K, IQ2_XXS),   LIKE(IQ2_KS, IQ2_XXS), LIKE(IQ2_KT, IQ2_XXS),
    LIKE(IQ1_KT, IQ1_S),   LIKE(IQ2_BN, TQ2_0),    LIKE(IQ1_BN, TQ2_0),
};
/* clang-format on */

#define ONE(...) +1
_Static_assert(GK_COUNT(measured) == 0 GK_FLOAT_TYPES(ONE) GK_MAINLINE_TYPES(ONE) &&
                   GK_COUNT(borrowed) == 0 GK_IK_TYPES(ONE),
               "every type needs limits");

static struct gk_limits limits_of_type(enum gk_type_id type)
{
    for (size_t i = 0; i < GK_COUNT(borrowed); i++) {
        if (borrowed[i].type == type) {
            struct gk_limits limits = limits_of_type(borrowed[i].like);

            limits.resolution = F16_SCALE(128 * 128);
            return limits;
        }
    }

    size_t i = 0;
    while (measured[i].type != type)
        i++;
    return measured[i].limits;
}

struct gk_limits gk_limits_of(const struct gk_tensor *tensor)
{
    struct gk_limits limits = limits_of_type((enum gk_type_id)tensor->type_id);

    if (tensor->shape[0] < LEAST_ROW_WEIGHTS)
        limits.row = fmax(limits.row, limits.block);
    if (tensor->shape[0] * tensor->shape[1] < LEAST_MATRIX_WEIGHTS)
        limits.tensor = limits.row;
    return limits;
}
