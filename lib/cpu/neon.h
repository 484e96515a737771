/* What the CPU's loops need on Arm, beyond the lanes of the searches. */
#ifndef GK_CPU_NEON_H
#define GK_CPU_NEON_H

#include "codec/encode/lanes.h"

/* For a loop so short that, with only four lanes, counting its turns would be much of the work. */
#ifdef GK_NEON
#define GK_UNROLL_NARROW GK_GCC_UNROLL(8)
#else
#define GK_UNROLL_NARROW
#endif

#ifdef GK_NEON
/* Items 2N and 2N + 1 of eight. */
GK_CODEC float64x2_t gk_wide_pair(const float *eight, int n)
{
    float32x4_t four = vld1q_f32(eight + n / 2 * 4);

    return n % 2 ? vcvt_high_f64_f32(four) : vcvt_f64_f32(vget_low_f32(four));
}

/* Item i of each of the four ROWS goes to its lane of OUT[i]. COUNT is a multiple of 4. */
GK_CODEC void gk_deal_to_lanes(const float *const rows[4], size_t count, gk_lane *out)
{
    for (size_t i = 0; i < count; i += 4) {
        float32x4x4_t square = { { vld1q_f32(rows[0] + i), vld1q_f32(rows[1] + i), vld1q_f32(rows[2] + i),
                                   vld1q_f32(rows[3] + i) } };

        vst4q_f32((float *)(out + i), square);
    }
}
#endif

#endif
