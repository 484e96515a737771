/* How far decoded weights are from the ones they stand for. */
#include "cpu/kernels.h"

/* Independent sums, which the compiler may keep in a vector. */
#define SUMS 8

struct sums {
    double error[SUMS], norm[SUMS], weighted_error[SUMS], weighted_norm[SUMS];
};

static inline void add(struct sums *sums, size_t i, double x, double decoded, double importance)
{
    double miss = x - decoded;

    sums->error[i] += miss * miss;
    sums->norm[i] += x * x;
    sums->weighted_error[i] += importance * (miss * miss);
    sums->weighted_norm[i] += importance * (x * x);
}

void GK_FOR_THIS_ISA(gk_compare)(const float *reference, const float *decoded, const float *importance,
                                 uint32_t count, struct gk_distance *distance)
{
    struct sums sums = { 0 };
    size_t whole = count - count % SUMS;

    for (size_t first = 0; first < whole; first += SUMS)
        for (size_t i = 0; i < SUMS; i++)
            add(&sums, i, reference[first + i], decoded[first + i], importance ? importance[first + i] : 1);
    for (size_t at = whole; at < count; at++)
        add(&sums, 0, reference[at], decoded[at], importance ? importance[at] : 1);
    for (size_t i = 0; i < SUMS; i++)
        gk_add_distance(distance, (struct gk_distance){ sums.error[i], sums.norm[i], sums.weighted_error[i],
                                                        sums.weighted_norm[i] });
}
