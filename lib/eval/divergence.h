/* KL divergence from a prediction that is kept in a few kilobytes, where all its logits take up to a
 * megabyte.
 *
 * Every token with a probability of at least GK_KEPT_PROBABILITY is kept. Each of the others is kept with a
 * chance in proportion to its probability, and then stands for that much. So a sum over the kept tokens is an
 * unbiased estimate of the whole sum, which one over only the likeliest is not. */
#ifndef GK_EVAL_DIVERGENCE_H
#define GK_EVAL_DIVERGENCE_H

#include "eval/softmax.h"

#define GK_MOST_KEPT 8200
#define GK_KEPT_PROBABILITY (1.0 / 8192)

struct gk_prediction {
    uint32_t top, count;
    struct {
        uint32_t token;
        float log_probability;
    } kept[GK_MOST_KEPT];
};

/* SERIAL chooses the unlikely tokens, and should differ from one prediction to the next. */
void gk_keep_prediction(struct gk_softmax softmax, uint64_t serial, struct gk_prediction *out);

/* In nats. */
double gk_divergence(const struct gk_prediction *reference, struct gk_softmax other);

#endif
