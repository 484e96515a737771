/* Tensor cores take tiles as bf16, whose range is that of f32: no row or vector needs scaling to fit.
 * This is the arithmetic that their kernels do two weights at a time, and that the CPU repeats. */
#ifndef GK_CODEC_TILE_ROUNDING_H
#define GK_CODEC_TILE_ROUNDING_H

#include "codec/block.h"

GK_CODEC float gk_nearest_bf16(float value)
{
    return gk_from_bf16(gk_to_bf16(value));
}

/* The weight of the middle code. Counting from there keeps both rounded terms small. */
GK_CODEC float gk_middle_weight(struct gk_group group, unsigned middle_code)
{
    return fmaf((float)middle_code, group.scale, -group.offset);
}

struct gk_bf16_line {
    float middle_code, scale, middle_weight;
};

GK_CODEC struct gk_bf16_line gk_bf16_line_of(struct gk_group group, unsigned middle_code)
{
    struct gk_bf16_line line = { (float)middle_code, gk_nearest_bf16(group.scale),
                                 gk_nearest_bf16(gk_middle_weight(group, middle_code)) };
    return line;
}

GK_CODEC float gk_bf16_weight(struct gk_bf16_line line, int8_t code)
{
    return gk_nearest_bf16(((float)code - line.middle_code) * line.scale + line.middle_weight);
}

#endif
