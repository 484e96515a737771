#include "objective.h"

#include "base/util.h"
#include "codec/unpack.h"

#define ROW 0

/* An error counts importance * sqrt(spread * m + x^2), with m the mean of x^2 over a window. */
static const struct rule {
    enum gk_type_id type;
    uint32_t window;
    double spread; /* 0: it counts its importance alone */
} rules[] = {
    { GK_TYPE_Q4_0, ROW, 1 },     { GK_TYPE_Q4_1, ROW, 1 },    { GK_TYPE_Q5_0, ROW, 1 },
    { GK_TYPE_Q5_1, ROW, 1 },     { GK_TYPE_Q2_K, 256, 1 },    { GK_TYPE_Q3_K, 256, 2 },
    { GK_TYPE_Q4_K, 256, 2 },     { GK_TYPE_Q5_K, 256, 2 },    { GK_TYPE_Q6_K, 256, 0 },
    { GK_TYPE_IQ4_NL, 32, 2 },    { GK_TYPE_IQ4_XS, 256, 2 },  { GK_TYPE_IQ3_S, 256, 2 },
    { GK_TYPE_IQ3_XXS, 256, 2 },  { GK_TYPE_IQ2_S, 256, 2 },   { GK_TYPE_IQ2_XS, 256, 1 },
    { GK_TYPE_IQ2_XXS, 256, 1 },  { GK_TYPE_IQ1_M, 256, 2 },   { GK_TYPE_IQ1_S, 256, 2 },

    { GK_TYPE_Q6_0, ROW, 1 },     { GK_TYPE_Q8_KV, ROW, 0 },   { GK_TYPE_IQ1_BN, ROW, 0 },
    { GK_TYPE_IQ2_BN, ROW, 0 },   { GK_TYPE_IQ2_K, 256, 1.5 }, { GK_TYPE_IQ3_K, 256, 1.5 },
    { GK_TYPE_IQ4_K, 256, 2 },    { GK_TYPE_IQ5_K, 256, 2 },   { GK_TYPE_IQ6_K, 256, 2 },
    { GK_TYPE_IQ2_KS, 256, 1.5 }, { GK_TYPE_IQ3_KS, 256, 2 },  { GK_TYPE_IQ4_KS, 256, 2 },
    { GK_TYPE_IQ5_KS, 256, 2 },   { GK_TYPE_IQ4_KSS, 256, 2 }, { GK_TYPE_IQ2_KL, 256, 2.25 },
    { GK_TYPE_IQ1_KT, 256, 2 },   { GK_TYPE_IQ2_KT, 256, 2 },  { GK_TYPE_IQ3_KT, 256, 2 },
    { GK_TYPE_IQ4_KT, 256, 2 },
};

static const struct rule *rule_of(const struct gk_type *type)
{
    for (size_t i = 0; i < GK_COUNT(rules); i++)
        if ((uint32_t)rules[i].type == type->id)
            return &rules[i];
    return NULL;
}

bool has_objective(const struct gk_type *type)
{
    return rule_of(type);
}

static double weighted_error(const struct rule *rule, const struct gk_type *type, const uint8_t *encoded,
                             const float *weights, const float *importance, uint32_t rows, uint32_t cols)
{
    uint32_t window = rule && rule->window ? rule->window : cols;
    struct gk_group group = { 0 };
    double sum = 0;

    for (uint32_t row = 0; row < rows; row++, weights += cols, encoded += gk_row_bytes(type, cols)) {
        for (uint32_t first = 0; first < cols; first += window) {
            double mean = 0;

            for (uint32_t i = first; i < first + window; i++)
                mean += (double)weights[i] * weights[i] / window;
            for (uint32_t i = first; i < first + window; i++) {
                if (i % GK_GROUP_WEIGHTS == 0)
                    group = gk_unpack((enum gk_type_id)type->id, encoded, i / GK_GROUP_WEIGHTS);

                double x = weights[i], miss = x - gk_group_weight(group, (int)(i % GK_GROUP_WEIGHTS));
                sum += importance[i] * (rule && rule->spread > 0 ? sqrt(rule->spread * mean + x * x) : 1) *
                       miss * miss;
            }
        }
    }
    return sum;
}

double objective(const struct gk_type *type, const uint8_t *encoded, const float *weights,
                 const float *importance, uint32_t rows, uint32_t cols)
{
    return weighted_error(rule_of(type), type, encoded, weights, importance, rows, cols);
}

double plain_objective(const struct gk_type *type, const uint8_t *encoded, const float *weights,
                       const float *importance, uint32_t rows, uint32_t cols)
{
    return weighted_error(NULL, type, encoded, weights, importance, rows, cols);
}
