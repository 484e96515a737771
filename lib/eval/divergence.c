#include "eval/divergence.h"

#include <math.h>

#include "base/util.h"

#define GOLDEN_RATIO 0x9e3779b97f4a7c15u
#define STANDARD_ERRORS 3

/* The unlikely tokens are laid end to end, and those are kept that lie under the teeth of a comb. */
void gk_keep_prediction(struct gk_softmax softmax, uint64_t serial, struct gk_prediction *out)
{
    double to_next_tooth = (double)((serial + 1) * GOLDEN_RATIO) * 0x1p-64 * GK_KEPT_PROBABILITY;
    float probabilities[GK_STRETCH];

    out->top = softmax.top;
    out->count = 0;
    for (uint32_t token = 0; token < softmax.count && out->count < GK_MOST_KEPT; token++) {
        if (token % GK_STRETCH == 0)
            gk_probabilities(softmax, token, probabilities);

        float probability = probabilities[token % GK_STRETCH];
        if (probability < GK_KEPT_PROBABILITY) {
            to_next_tooth -= probability;
            if (to_next_tooth >= 0)
                continue;
            to_next_tooth += GK_KEPT_PROBABILITY;
        }
        out->kept[out->count].token = token;
        out->kept[out->count++].log_probability = gk_log_probability(softmax, token);
    }
}

/* With r = q / p, the divergence is the mean under p of -log r, and also of r - 1 - log r. The second has far
 * less noise when the two are close, but can miss a rare token that q overrates. So it is taken, within the
 * first one's margin of error. */
double gk_divergence(const struct gk_prediction *reference, struct gk_softmax other)
{
    double plain = 0, steady = 0, spread = 1;

    for (uint32_t i = 0; i < reference->count; i++) {
        float log_probability = reference->kept[i].log_probability, probability = expf(log_probability);
        double log_ratio = (double)gk_log_probability(other, reference->kept[i].token) - log_probability;
        double weight = GK_MAX(probability, GK_KEPT_PROBABILITY);

        plain -= weight * log_ratio;
        steady += weight * (expm1(log_ratio) - log_ratio);
        if (probability < GK_KEPT_PROBABILITY)
            spread += log_ratio * log_ratio;
    }

    double margin = STANDARD_ERRORS * GK_KEPT_PROBABILITY * sqrt(spread);
    return isfinite(plain) ? fmax(0, fmin(fmax(steady, plain - margin), plain + margin)) : NAN;
}
