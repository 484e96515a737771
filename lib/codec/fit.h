/* What a search found, and the means to write it as a block.
 *
 * A type's pack function is the inverse of its unpack. It returns byte N of the block, so that the GPU can
 * give each byte a thread. */
#ifndef GK_CODEC_FIT_H
#define GK_CODEC_FIT_H

#include "codec/block.h"

/* For each group, as stored. The block's own scales are repeated in all of its groups. */
struct gk_group_fit {
    float scale, min_scale;
    float importance; /* only between the passes over a row; in compensated rounding, the reach */
    int8_t sub_scale, sub_min;
    bool is_exact; /* only for compensated rounding */
};

/* One block's. */
struct gk_fit {
    const int8_t *codes; /* as unpack returns them; for tables and trellises, indices */
    const struct gk_group_fit *groups;
};

/* One row's, with what it was searched for. */
struct gk_row {
    const float *weights, *importance; /* the second may be NULL */
    uint32_t cols;
    int8_t *codes;
    struct gk_group_fit *groups;
};

/* A run of small integers, STRIDE bytes apart, to be stored with BIAS added. */
struct gk_fields {
    const int8_t *first;
    unsigned stride;
    int bias;
};

GK_CODEC struct gk_fields gk_fit_codes(struct gk_fit fit, int bias)
{
    struct gk_fields fields = { fit.codes, 1, bias };
    return fields;
}

/* One for each sub-block of GROUPS groups. */
GK_CODEC struct gk_fields gk_fit_sub_scales(struct gk_fit fit, unsigned groups, int bias)
{
    struct gk_fields fields = { (const int8_t *)fit.groups + offsetof(struct gk_group_fit, sub_scale),
                                groups * (unsigned)sizeof *fit.groups, bias };
    return fields;
}

/* Likewise: 1 where it is shifted. */
GK_CODEC struct gk_fields gk_fit_shifts(struct gk_fit fit, unsigned groups)
{
    struct gk_fields fields = gk_fit_sub_scales(fit, groups, 0);

    fields.first += offsetof(struct gk_group_fit, sub_min) - offsetof(struct gk_group_fit, sub_scale);
    return fields;
}

/* Byte N of planar fields that hold WIDTH bits of each value, from bit FROM up. A RUN of 1 packs them. */
GK_CODEC uint32_t gk_pack_planar(struct gk_fields fields, unsigned from, unsigned width, unsigned run,
                                 unsigned n)
{
    uint32_t byte = 0;

    GK_UNROLL
    for (unsigned plane = 0; plane < 8 / width; plane++) {
        uint32_t value =
            (uint32_t)(fields.first[((n / run * (8 / width) + plane) * run + n % run) * fields.stride] +
                       fields.bias);
        byte |= (value >> from & ((1u << width) - 1)) << plane * width;
    }
    return byte;
}

/* Bit k is set if code 8N + k is negative. */
GK_CODEC uint32_t gk_pack_signs(struct gk_fit fit, unsigned n)
{
    return gk_pack_planar(gk_fit_codes(fit, 0), 7, 1, 1, n);
}

/* Byte N of nibbles, in runs of RUN, that index a TABLE of 16 values. */
GK_CODEC uint32_t gk_pack_indices(struct gk_fit fit, const int8_t *table, unsigned run, unsigned n)
{
    int8_t low = fit.codes[n / run * 2 * run + n % run], high = fit.codes[n / run * 2 * run + run + n % run];
#ifdef GK_NEON
    const uint8x16_t to_end = { 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1 };
    uint32_t low_index = (16u - vmaxvq_u8(vceqq_s8(vld1q_s8(table), vdupq_n_s8(low)) & to_end)) % 16,
             high_index = (16u - vmaxvq_u8(vceqq_s8(vld1q_s8(table), vdupq_n_s8(high)) & to_end)) % 16;
#else
    uint32_t low_index = 0, high_index = 0;

    GK_UNROLL
    for (uint32_t i = 16; i > 0; i--) {
        low_index = table[i - 1] == low ? i - 1 : low_index;
        high_index = table[i - 1] == high ? i - 1 : high_index;
    }
#endif
    return low_index | high_index << 4;
}

/* Pack functions return a whole word, of which the lowest byte counts. */
GK_CODEC uint32_t gk_pack_f16(float value, unsigned n)
{
    return (uint32_t)gk_to_f16(value) >> 8 * (n % 2);
}

/* Byte N of a scale and then a minimum scale. */
GK_CODEC uint32_t gk_pack_scales(struct gk_fit fit, unsigned n)
{
    return gk_pack_f16(n < 2 ? fit.groups->scale : fit.groups->min_scale, n);
}

GK_CODEC int gk_sum_codes(const int8_t *codes, int count)
{
    int sum = 0;

    for (int i = 0; i < count; i++)
        sum += codes[i];
    return sum;
}

#endif
