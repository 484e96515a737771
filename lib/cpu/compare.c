/* How far decoded weights are from the ones they stand for. */
#include "cpu/kernels.h"
#include "cpu/neon.h"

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

#ifdef GK_NEON
/* The same for COUNT weights, from sums of zero. */
static void add_all(struct sums *sums, const float *reference, const float *decoded, const float *importance,
                    size_t count)
{
    float64x2_t error[SUMS / 2] = { 0 }, norm[SUMS / 2] = { 0 }, weighted_error[SUMS / 2] = { 0 },
                             weighted_norm[SUMS / 2] = { 0 };

    for (size_t at = 0; at < count; at += SUMS) {
        GK_UNROLL
        for (int n = 0; n < SUMS / 2; n++) {
            float64x2_t x = gk_wide_pair(reference + at, n), miss = x - gk_wide_pair(decoded + at, n),
                        share = importance ? gk_wide_pair(importance + at, n) : vdupq_n_f64(1);

            error[n] += miss * miss;
            norm[n] += x * x;
            weighted_error[n] += share * (miss * miss);
            weighted_norm[n] += share * (x * x);
        }
    }
    memcpy(sums->error, error, sizeof error);
    memcpy(sums->norm, norm, sizeof norm);
    memcpy(sums->weighted_error, weighted_error, sizeof weighted_error);
    memcpy(sums->weighted_norm, weighted_norm, sizeof weighted_norm);
}
#endif

void GK_FOR_THIS_ISA(gk_compare)(const float *reference, const float *decoded, const float *importance,
                                 uint32_t count, struct gk_distance *distance)
{
    struct sums sums = { 0 };
    size_t whole = count - count % SUMS;

#ifdef GK_NEON
    add_all(&sums, reference, decoded, importance, whole);
#else
    for (size_t first = 0; first < whole; first += SUMS)
        for (size_t i = 0; i < SUMS; i++)
            add(&sums, i, reference[first + i], decoded[first + i], importance ? importance[first + i] : 1);
#endif
    for (size_t at = whole; at < count; at++)
        add(&sums, 0, reference[at], decoded[at], importance ? importance[at] : 1);
    for (size_t i = 0; i < SUMS; i++)
        gk_add_distance(distance, (struct gk_distance){ sums.error[i], sums.norm[i], sums.weighted_error[i],
                                                        sums.weighted_norm[i] });
}
