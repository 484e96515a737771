/* From a token's logits to probabilities. */
#ifndef GK_EVAL_SOFTMAX_H
#define GK_EVAL_SOFTMAX_H

#include <stdint.h>

#define GK_STRETCH 256

struct gk_softmax {
    const float *logits;
    uint32_t count, top;
    double log_sum; /* is not finite if the logits are not numbers */
};

struct gk_softmax gk_softmax_of(const float *logits, uint32_t count);

static inline float gk_log_probability(struct gk_softmax softmax, uint32_t token)
{
    return (float)(softmax.logits[token] - softmax.log_sum);
}

/* Of GK_STRETCH tokens from FIRST on. Those past the last get next to none. */
void gk_probabilities(struct gk_softmax softmax, uint32_t first, float out[GK_STRETCH]);

#endif
