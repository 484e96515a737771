/* The searches are written for a lane: a thread on the GPU, an element of a vector on the CPU.
 *
 * Every operation here rounds alike on both, provided no NaN reaches gk_min or gk_max and nothing depends on
 * the sign of a zero that came out of them. So the searches never divide by zero, and test signs by
 * comparing.
 *
 * A block of weights is divided into parts. On the GPU each part has a thread, and the threads of a block
 * form a team. On the CPU one lane holds all the parts of its block. GK_HELD says how many a lane has.
 *
 * Work on a whole row, or on many points, spreads across the lanes instead: they hold neighbouring items, and
 * GK_RANKS of them make 32. */
#ifndef GK_CODEC_ENCODE_LANES_H
#define GK_CODEC_ENCODE_LANES_H

#include "codec/portable.h"

#define GK_MOST_PARTS 32
#define GK_MOST_PART_WEIGHTS 32
#define GK_MOST_BLOCK_WEIGHTS 256

#ifdef __CUDACC__
#include "codec/encode/lanes_gpu.h"
#else
#include "codec/encode/lanes_cpu.h"
#endif

#define GK_RANKS (32 / GK_ABREAST)

/* Added to a float below 2^22, it leaves the nearest integer in the lowest bits. */
#define GK_ROUNDER 0x1.8p23f

GK_CODEC gk_lane gk_clamp(gk_lane value, float low, float high)
{
    return gk_min(gk_max(value, gk_all(low)), gk_all(high));
}

GK_CODEC gk_lane gk_round(gk_lane value)
{
    return (value + GK_ROUNDER) - GK_ROUNDER;
}

GK_CODEC gk_lane gk_signed_as(gk_lane magnitude, gk_lane sign)
{
    return gk_select(gk_less(sign, gk_all(0)), -magnitude, magnitude);
}

/* A / B, or OTHERWISE where B is too near zero. */
GK_CODEC gk_lane gk_divide(gk_lane a, gk_lane b, gk_lane otherwise)
{
    gk_mask tiny = gk_less(gk_abs(b), gk_all(0x1p-110f));

    return gk_select(tiny, otherwise, a / gk_select(tiny, gk_all(1), b));
}

/* The nearest number of a float format with FRACTION_BITS bits, whose subnormals lie below LEAST_NORMAL. */
GK_CODEC gk_lane gk_round_magnitude(gk_lane magnitude, int fraction_bits, float least_normal)
{
    gk_lane power = gk_max(gk_lane_of_bits(gk_lane_bits(magnitude) & 0x7f800000), gk_all(least_normal));
    gk_lane rounder = power * (float)(1 << (23 - fraction_bits));

    return (magnitude + rounder) - rounder;
}

/* The sum, or the largest, of COUNT values: the lane's own, which it consumes, or on the GPU those of threads
 * STRIDE apart. Both add neighbours first. */
GK_CODEC gk_lane gk_team_reduce(gk_lane *values, int count, int stride, bool largest)
{
#ifdef __CUDACC__
    GK_UNROLL
    for (int step = stride; step < count * stride; step *= 2) {
        gk_lane other = __shfl_xor_sync(GK_WHOLE_WARP, values[0], step);
        values[0] = largest ? gk_max(values[0], other) : values[0] + other;
    }
#else
    (void)stride;
    for (int step = 1; step < count; step *= 2)
        for (int p = 0; p < count; p += 2 * step)
            values[p] = largest ? gk_max(values[p], values[p + step]) : values[p] + values[p + step];
#endif
    return values[0];
}

/* Of GK_RANKS values, which it consumes; neighbours first. */
GK_CODEC gk_lane gk_sum_across(gk_lane *values)
{
#ifdef __CUDACC__
    return gk_team_reduce(values, 32, 1, false);
#else
    float items[32];

    memcpy(items, values, sizeof items);
    for (int step = 1; step < 32; step *= 2)
        for (int i = 0; i < 32; i += 2 * step)
            items[i] += items[i + step];
    return gk_all(items[0]);
#endif
}

/* Over a value that each of PARTS neighbouring parts has. */
GK_CODEC gk_lane gk_team_sum(gk_lane *values, int parts)
{
    return gk_team_reduce(values, parts, 1, false);
}

GK_CODEC gk_lane gk_team_max(gk_lane *values, int parts)
{
    return gk_team_reduce(values, parts, 1, true);
}

#endif
