/* Rounding a sub-block to a type's levels at a given scale, and the sums that say how well that went. */
#ifndef GK_CODEC_ENCODE_LEVELS_H
#define GK_CODEC_ENCODE_LEVELS_H

#include "codec/encode/codebook.h"
#include "codec/encode/tables.h"

#define GK_MOST_SUB_PARTS 8

/* A sub-block, and what rounding it needs. */
struct gk_sub_block {
    struct gk_shape shape;
    const struct gk_encoding *encoding;
    struct gk_table table;
    gk_lane *x;
    const gk_lane *w;
    const float *entries;
    gk_lane shift;
};

/* Weighted sums of code * weight and of code^2. */
struct gk_sums {
    gk_lane qx, qq;
};

/* Whether several weights get their levels together, so that none can be rounded alone. */
GK_CODEC bool gk_is_chosen_in_groups(struct gk_shape shape)
{
    return GK_IS_CODEBOOK(shape.levels) ||
           (GK_YIELDS_INDICES(shape.levels) && shape.levels != GK_LEVELS_TABLE);
}

GK_CODEC bool gk_has_codebook(struct gk_shape shape)
{
    return GK_IS_CODEBOOK(shape.levels);
}

GK_CODEC float gk_long_side(float low, float high)
{
    return -low > high ? low : high;
}

GK_CODEC struct gk_sub_block gk_sub_block_of(struct gk_shape shape, const struct gk_encoding *encoding,
                                             struct gk_search_block *block, int sub)
{
    struct gk_sub_block out = { shape,
                                encoding,
                                gk_has_codebook(shape) ? gk_codebook_table(shape.levels)
                                                       : gk_table_of(gk_iq4_values, 16),
                                block->x + gk_sub_block_start(shape, sub),
                                block->w + gk_sub_block_start(shape, sub),
                                block->entries,
                                gk_all(0) };
    return out;
}

/* A polynomial from a position in the IQ4 table's span to its index, right to 0.04 of a step. That is near
 * enough to compare scales by, at a third of the cost of comparing with every boundary. */
GK_CODEC gk_lane gk_iq4_level_roughly(struct gk_table table, gk_lane position)
{
    gk_lane index = gk_fma(position, gk_all(67.4317f), gk_all(-178.3059f));

    index = gk_fma(position, index, gk_all(150.5054f));
    index = gk_fma(position, index, gk_all(-39.5464f));
    index = gk_fma(position, index, gk_all(15.1178f));
    index = gk_fma(position, index, gk_all(-0.157f));
    return gk_table_at(table, gk_lane_bits(index + GK_ROUNDER));
}

GK_CODEC gk_lane gk_iq4_level(gk_lane scaled)
{
    gk_lane level = gk_all(gk_iq4_values[0]);

    GK_UNROLL
    for (int i = 1; i < 16; i++)
        level = gk_select(gk_less(gk_all((float)(gk_iq4_values[i - 1] + gk_iq4_values[i]) / 2), scaled),
                          gk_all(gk_iq4_values[i]), level);
    return level;
}

/* The level nearest to X * INVERSE. For even levels, LOW + SPAN * position is that, with a position in [0,
 * 1]. */
GK_CODEC gk_lane gk_level(const struct gk_sub_block *sub, gk_lane x, gk_lane inverse, bool exactly)
{
    const float low = sub->encoding->low, span = sub->encoding->high - low;

    if (sub->shape.levels == GK_LEVELS_SIGN)
        return gk_signed_as(gk_all(1), x);
    if (sub->shape.levels == GK_LEVELS_FP4)
        return gk_signed_as(gk_round_magnitude(gk_min(gk_abs(x * inverse), gk_all(12)), 1, 2), x);
    if (sub->shape.levels == GK_LEVELS_IQ4 && exactly)
        return gk_iq4_level(x * inverse);

    gk_lane position = gk_fma_unit(x, inverse * (1 / span), gk_all(-low / span));
    if (sub->shape.levels == GK_LEVELS_IQ4)
        return gk_iq4_level_roughly(sub->table, position);
    return gk_fma(position, gk_all(span), gk_all(GK_ROUNDER)) - (GK_ROUNDER - low);
}

/* For the levels that are chosen several at a time: their codes, or entries. */
GK_CODEC void gk_choose_together(const struct gk_sub_block *sub, gk_lane scale, gk_lane inverse,
                                 gk_lane *chosen)
{
    if (gk_has_codebook(sub->shape))
        gk_codebook_codes(sub->shape, sub->table, sub->x, sub->w, scale, chosen);
    else if (sub->shape.levels == GK_LEVELS_PARITY)
        gk_even_entries(sub->entries, sub->x, sub->w, scale, inverse, sub->shift, chosen);
    else if (sub->shape.levels == GK_LEVELS_PAIRS)
        gk_pair_entries(sub->entries, sub->shape.weights, sub->x, sub->w, scale, chosen);
}

/* Rounds the sub-block at SCALE. If FINALLY, its weights are replaced by their codes. */
GK_CODEC struct gk_sums gk_round_sub_block(const struct gk_sub_block *sub, gk_lane scale, bool finally)
{
    const struct gk_shape shape = sub->shape;
    gk_lane qx[GK_HELD(GK_MOST_SUB_PARTS)], qq[GK_HELD(GK_MOST_SUB_PARTS)], chosen[32];
    gk_lane inverse = gk_divide(gk_all(1), scale, gk_all(0));

    gk_choose_together(sub, scale, inverse, chosen);
    for (int p = 0; p < GK_HELD(shape.sub_parts); p++) {
        qx[p] = qq[p] = gk_all(0);
        GK_UNROLL_WEIGHTS
        for (int n = 0; n < shape.weights; n++) {
            int i = p * shape.weights + n;
            gk_lane found = gk_is_chosen_in_groups(shape) ? chosen[i]
                            : shape.levels == GK_LEVELS_TABLE
                                ? gk_lookup(sub->entries, gk_half_step(sub->x[i], inverse, sub->shift))
                                : gk_level(sub, sub->x[i], inverse, finally);
            gk_lane code = gk_has_table(shape) ? gk_entry_value(found) + sub->shift : found;
            gk_lane weighted = sub->w[i] * code;

            qx[p] = gk_fma(weighted, sub->x[i], qx[p]);
            qq[p] = gk_fma(weighted, code, qq[p]);
            if (finally)
                sub->x[i] = gk_has_table(shape) ? gk_entry_index(found) : code;
        }
    }

    struct gk_sums sums = { gk_team_sum(qx, shape.sub_parts), gk_team_sum(qq, shape.sub_parts) };
    return sums;
}

/* The weighted squared error at SCALE, less that of all zeros. */
GK_CODEC gk_lane gk_score(struct gk_sums sums, gk_lane scale)
{
    return scale * gk_fma(scale, sums.qq, -2.0f * sums.qx);
}

#endif
