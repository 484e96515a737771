/* A block while it is being searched. */
#ifndef GK_CODEC_ENCODE_BLOCK_H
#define GK_CODEC_ENCODE_BLOCK_H

#include "codec/encode/encoding.h"
#include "codec/encode/lanes.h"

/* A row of GK_SEARCHES. Always a constant, so that each search compiles to its own loops. */
struct gk_shape {
    enum gk_levels levels;
    int weights, sub_parts, parts;
};

/* A lane's share of a block: its parts one after another, and something for each of its sub-blocks. */
struct gk_search_block {
    gk_lane x[GK_HELD_WEIGHTS]; /* in: the weights; out: their codes, as unpack returns them */
    gk_lane w[GK_HELD_WEIGHTS]; /* in: their importances; then how much each one's error counts */
    gk_lane row_mean;           /* in: of x^2 */

    /* out: weight = scale / unit * sub-scale * code - min_scale * sub_min */
    gk_lane scale, min_scale;
    gk_lane sub_scale[GK_HELD(GK_MOST_PARTS)], sub_min[GK_HELD(GK_MOST_PARTS)];

    /* For ik_llama.cpp's types, whose sub_min is 1 where a sub-block is shifted. */
    const float *entries;           /* in: see tables.h */
    gk_lane carried[GK_HELD(8)][2]; /* in and out: see row_search.h */
    gk_lane importance;             /* out: the block's largest */
};

/* No weight counts for less than this share of the block's most important one, so that a column which the
 * calibration text hardly used is not given up. docs/performance.md has the measurements. */
#define GK_LEAST_IMPORTANCE 0x1p-12f

/* Where only signs are kept, every weight gets the size of those that count. With more freedom than this,
 * that leaves matrices of real models further off than zeros. */
#define GK_LEAST_SIGN_IMPORTANCE 0.25f

GK_CODEC struct gk_shape gk_shape_of(enum gk_search search)
{
    struct gk_shape shape = { GK_LEVELS_EVEN, 1, 1, 1 };

#define GK_SHAPE(name, kind, part_weights, sub_block_parts, block_parts) \
    if (search == GK_SEARCH_##name)                                      \
        shape.levels = GK_LEVELS_##kind, shape.weights = (part_weights), \
        shape.sub_parts = (sub_block_parts), shape.parts = (block_parts);
    GK_SEARCHES(GK_SHAPE)
#undef GK_SHAPE
    return shape;
}

GK_CODEC bool gk_is_nested(struct gk_shape shape)
{
    return shape.parts > shape.sub_parts;
}

GK_CODEC bool gk_is_under_row(struct gk_shape shape)
{
    return GK_YIELDS_INDICES(shape.levels) && shape.weights == 32;
}

GK_CODEC int gk_held_sub_blocks(struct gk_shape shape)
{
    (void)shape;
    return GK_HELD(shape.parts / shape.sub_parts);
}

/* Where in x and w the lane's sub-block SUB starts. */
GK_CODEC int gk_sub_block_start(struct gk_shape shape, int sub)
{
    return sub * shape.sub_parts * shape.weights;
}

/* The sum, or the largest, over a block of a value that each sub-block has. Consumes VALUES. */
GK_CODEC gk_lane gk_block_sum(struct gk_shape shape, gk_lane *values)
{
    return gk_team_reduce(values, shape.parts / shape.sub_parts, shape.sub_parts, false);
}

GK_CODEC gk_lane gk_block_max(struct gk_shape shape, gk_lane *values)
{
    return gk_team_reduce(values, shape.parts / shape.sub_parts, shape.sub_parts, true);
}

/* Try number N of COUNT, spread evenly over FROM to TO. */
GK_CODEC float gk_spread(float from, float to, int n, int count)
{
    return from + (to - from) / (float)count * ((float)n + 0.5f);
}

/* The nearest scale that the type can store. It is never zero, so that it can be divided by. */
GK_CODEC gk_lane gk_storable(const struct gk_encoding *encoding, gk_lane scale)
{
    gk_lane magnitude = gk_min(gk_abs(scale) * encoding->unit, gk_all(encoding->largest_scale));

    if (encoding->scale_format == GK_SCALE_F16)
        magnitude = gk_max(gk_round_magnitude(magnitude, 10, 0x1p-14f), gk_all(0x1p-24f));
    else if (encoding->scale_format == GK_SCALE_E4M3)
        magnitude = gk_max(gk_round_magnitude(magnitude, 3, 0x1p-7f), gk_all(0x1p-10f));
    else if (encoding->scale_format == GK_SCALE_E8M0)
        magnitude = gk_round_magnitude(gk_max(magnitude, gk_all(0x1p-60f)), 0, 0x1p-60f);
    else
        magnitude = gk_max(magnitude, gk_all(0x1p-60f));
    return gk_signed_as(magnitude * (1 / encoding->unit), scale);
}

#endif
