/* How far decoded weights are from the ones they stand for. */
#include "cpu/kernels.h"

/* Independent sums, which the compiler may keep in a vector. */
#define SUMS 8

void GK_FOR_THIS_ISA(gk_compare)(const float *reference, const float *decoded, const float *importance,
                                 uint32_t count, struct gk_distance *distance)
{
    double error[SUMS] = { 0 }, norm[SUMS] = { 0 }, weighted_error[SUMS] = { 0 }, weighted_norm[SUMS] = { 0 };

    for (size_t first = 0; first < count; first += SUMS) {
        for (size_t i = 0; i < SUMS; i++) {
            double x = reference[first + i], miss = x - decoded[first + i],
                   u = importance ? importance[first + i] : 1;

            error[i] += miss * miss;
            norm[i] += x * x;
            weighted_error[i] += u * (miss * miss);
            weighted_norm[i] += u * (x * x);
        }
    }
    for (size_t i = 0; i < SUMS; i++)
        gk_add_distance(distance,
                        (struct gk_distance){ error[i], norm[i], weighted_error[i], weighted_norm[i] });
}
