#include "eval/softmax.h"

#include <math.h>
#include <string.h>

#define LANES 4

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t words __attribute__((vector_size(4 * LANES)));

static floats choose(words mask, floats chosen, floats otherwise)
{
    return (floats)((mask & (words)chosen) | (~mask & (words)otherwise));
}

/* expf(X) for X <= 0, to a few millionths. libm's takes longer over a model's logits than a GPU takes to make
 * them. A NaN stays one. */
static floats exponentials(floats x)
{
    const float least = -80, rounder = 0x1.8p23f;
    floats bounded = choose(x < least, (floats){ 0 } + least, x);
    floats shifted = bounded * (float)M_LOG2E + rounder, rest = bounded - (shifted - rounder) * (float)M_LN2;
    floats square = rest * rest;
    floats series = 1 + rest + square * (1.f / 2 + rest * (1.f / 6)) +
                    square * square * (1.f / 24 + rest * (1.f / 120) + square * (1.f / 720));

    /* The power of two is in the low bits of SHIFTED. */
    return series * (floats)(((((words)shifted & 255) + 127) & 255) << 23);
}

/* Past the last token, the logits are as low as can be. */
static const float *stretch_at(struct gk_softmax softmax, uint32_t first, float spare[GK_STRETCH])
{
    if (softmax.count - first >= GK_STRETCH)
        return softmax.logits + first;
    for (uint32_t i = 0; i < GK_STRETCH; i++)
        spare[i] = first + i < softmax.count ? softmax.logits[first + i] : -INFINITY;
    return spare;
}

static floats load(const float *values)
{
    floats lanes;

    memcpy(&lanes, values, sizeof lanes);
    return lanes;
}

/* The first of the highest. */
static uint32_t find_top(struct gk_softmax softmax)
{
    uint32_t top = 0;

    for (uint32_t first = 0; first < softmax.count; first += GK_STRETCH) {
        float spare[GK_STRETCH], most = softmax.logits[top];
        const float *logits = stretch_at(softmax, first, spare);
        words higher = { 0 };

        for (unsigned i = 0; i < GK_STRETCH; i += LANES)
            higher |= load(logits + i) > most;
        if (!(higher[0] | higher[1] | higher[2] | higher[3]))
            continue;
        for (uint32_t i = 0; i < GK_STRETCH; i++)
            if (logits[i] > softmax.logits[top])
                top = first + i;
    }
    return top;
}

/* Stores exp(logit - LESS) for the stretch at FIRST, and returns their sum. */
static double exponentiate(struct gk_softmax softmax, uint32_t first, float less, float out[GK_STRETCH])
{
    const float *logits = stretch_at(softmax, first, out);
    floats sums = { 0 };

    for (unsigned i = 0; i < GK_STRETCH; i += LANES) {
        floats powers = exponentials(load(logits + i) - less);

        memcpy(out + i, &powers, sizeof powers);
        sums += powers;
    }
    return (double)sums[0] + sums[1] + sums[2] + sums[3];
}

struct gk_softmax gk_softmax_of(const float *logits, uint32_t count)
{
    struct gk_softmax softmax = { .logits = logits, .count = count };
    float powers[GK_STRETCH];
    double sum = 0;

    softmax.top = find_top(softmax);
    for (uint32_t first = 0; first < count; first += GK_STRETCH)
        sum += exponentiate(softmax, first, logits[softmax.top], powers);
    softmax.log_sum = logits[softmax.top] + log(sum);
    return softmax;
}

void gk_probabilities(struct gk_softmax softmax, uint32_t first, float out[GK_STRETCH])
{
    exponentiate(softmax, first, (float)softmax.log_sum, out);
}
