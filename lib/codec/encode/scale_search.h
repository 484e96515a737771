/* The search for types without an offset: weight = scale * sub-scale * code.
 *
 * Each sub-block first finds the scale it would like. Block scales are then judged by how near their
 * multiples come to those, which takes no rounding of weights. Last, neighbouring sub-scales are tried in
 * earnest, and the block scale is fitted to the codes they give. */
#ifndef GK_CODEC_ENCODE_SCALE_SEARCH_H
#define GK_CODEC_ENCODE_SCALE_SEARCH_H

#include "codec/encode/grid.h"

/* Block scales put the largest sub-block between these multiples of the largest sub-scale. */
#define GK_SUPER_FROM 0.82f
#define GK_SUPER_TO 1.06f

/* Whether the levels are lopsided, so that the scale's sign is worth choosing. */
GK_CODEC bool gk_is_lopsided(const struct gk_encoding *encoding)
{
    return encoding->low != -encoding->high;
}

/* Of HIGHEST and -LOWEST, the one further from zero, with its sign. */
GK_CODEC gk_lane gk_extreme_of(gk_lane highest, gk_lane minus_lowest)
{
    return gk_select(gk_less(highest, minus_lowest), -minus_lowest, highest);
}

GK_CODEC gk_lane gk_extreme_weight(const struct gk_sub_block *sub)
{
    const struct gk_shape shape = sub->shape;
    gk_lane highest[GK_HELD(GK_MOST_SUB_PARTS)], minus_lowest[GK_HELD(GK_MOST_SUB_PARTS)];

    for (int p = 0; p < GK_HELD(shape.sub_parts); p++) {
        highest[p] = minus_lowest[p] = gk_all(0x1p-60f);
        GK_UNROLL_WEIGHTS
        for (int n = 0; n < shape.weights; n++) {
            highest[p] = gk_max(highest[p], sub->x[p * shape.weights + n]);
            minus_lowest[p] = gk_max(minus_lowest[p], -sub->x[p * shape.weights + n]);
        }
    }

    gk_lane extreme =
        gk_extreme_of(gk_team_max(highest, shape.sub_parts), gk_team_max(minus_lowest, shape.sub_parts));
    return gk_is_lopsided(sub->encoding) ? extreme : gk_abs(extreme);
}

/* The level at which try N puts the extreme weight. Try -1 is the obvious one. */
GK_CODEC float gk_scan_top(const struct gk_encoding *encoding, int n)
{
    float long_side = gk_long_side(encoding->low, encoding->high);
    float side =
        gk_is_lopsided(encoding) && n % 2 == 1 ? encoding->low + encoding->high - long_side : long_side;

    return n < 0 ? long_side
                 : side * gk_spread(encoding->scan_from, encoding->scan_to, n, encoding->spent.scan);
}

GK_CODEC bool gk_may_shift(struct gk_shape shape)
{
    return shape.levels == GK_LEVELS_TABLE || shape.levels == GK_LEVELS_PARITY;
}

/* The scale that the sub-block would like. CURVATURE says how fast its error grows away from there. */
GK_CODEC gk_lane gk_scan_scales(const struct gk_sub_block *sub, gk_lane extreme, gk_lane *curvature)
{
    const struct gk_encoding *encoding = sub->encoding;
    gk_lane best = gk_all(0x1p127f), best_scale = gk_all(0), best_shift = gk_all(0);
    struct gk_sub_block shifted = *sub;

    *curvature = gk_all(0);
    GK_NO_UNROLL
    for (int n = -1; n < encoding->spent.scan + encoding->spent.refine; n++) {
        float shift = gk_may_shift(sub->shape) && n % 4 > 1 ? encoding->shift : 0;
        gk_lane scale =
            n < encoding->spent.scan ? extreme * (1 / (gk_scan_top(encoding, n) + shift)) : best_scale;

        shifted.shift = n < encoding->spent.scan ? gk_all(shift) : best_shift;

        /* FP4's scales are too far apart for a fitted one to mean anything. */
        if (sub->shape.levels == GK_LEVELS_FP4)
            scale = gk_storable(encoding, scale);

        struct gk_sums sums = gk_round_sub_block(&shifted, scale, false);
        if (sub->shape.levels != GK_LEVELS_FP4)
            scale = gk_divide(sums.qx, sums.qq, scale);
        /* A codebook's scale has no sign. */
        if (gk_has_codebook(sub->shape))
            scale = gk_max(scale, gk_all(0));

        gk_lane score = gk_score(sums, scale);
        gk_mask better = gk_less(score, best);
        best = gk_min(best, score);
        best_scale = gk_select(better, scale, best_scale);
        best_shift = gk_select(better, shifted.shift, best_shift);
        *curvature = gk_select(better, sums.qq, *curvature);
    }
    return best_scale;
}

/* A zero scale, where nothing that the type can say is better than zeros. */
GK_CODEC gk_lane gk_stored_scale(const struct gk_encoding *encoding, gk_lane scale, gk_lane score)
{
    return gk_select(gk_less(score, gk_all(0)), scale * encoding->unit, gk_all(0));
}

GK_CODEC void gk_search_one_scale(struct gk_shape shape, const struct gk_encoding *encoding,
                                  struct gk_search_block *block)
{
    struct gk_sub_block sub = gk_sub_block_of(shape, encoding, block, 0);
    gk_lane extreme = gk_extreme_weight(&sub), curvature;
    gk_lane scale = gk_storable(encoding, gk_scan_scales(&sub, extreme, &curvature));

    if (shape.levels == GK_LEVELS_EVEN || shape.levels == GK_LEVELS_FP4)
        scale = gk_find_grid(&sub, extreme, scale);
    block->scale = gk_stored_scale(encoding, scale, gk_score(gk_round_sub_block(&sub, scale, true), scale));
}

GK_CODEC gk_lane gk_multiplier(const struct gk_encoding *encoding, gk_lane sub_scale)
{
    return encoding->odd ? 2.0f * sub_scale + 1.0f : sub_scale;
}

GK_CODEC gk_lane gk_nearest_sub_scale(const struct gk_encoding *encoding, gk_lane multiplier)
{
    return gk_round(gk_clamp(encoding->odd ? 0.5f * multiplier - 0.5f : multiplier, encoding->sub_low,
                             encoding->sub_high));
}

/* What it costs a sub-block to have the nearest multiple of SCALE in place of the one it WANTED. */
GK_CODEC gk_lane gk_sub_scale_penalty(const struct gk_encoding *encoding, gk_lane scale, gk_lane inverse,
                                      gk_lane wanted, gk_lane curvature)
{
    gk_lane miss = scale * gk_multiplier(encoding, gk_nearest_sub_scale(encoding, wanted * inverse)) - wanted;

    return curvature * miss * miss;
}

/* The block scale whose multiples come nearest to the WANTED scales, each counting by its CURVATURE. */
GK_CODEC gk_lane gk_choose_block_scale(struct gk_shape shape, const struct gk_encoding *encoding,
                                       const gk_lane *wanted, const gk_lane *curvature)
{
    gk_lane values[GK_HELD(GK_MOST_PARTS)], negated[GK_HELD(GK_MOST_PARTS)];
    gk_lane best = gk_all(0x1p127f), best_scale = gk_all(0);

    for (int s = 0; s < gk_held_sub_blocks(shape); s++) {
        values[s] = wanted[s];
        negated[s] = -wanted[s];
    }

    gk_lane nominal = gk_extreme_of(gk_block_max(shape, values), gk_block_max(shape, negated)) /
                      gk_multiplier(encoding, gk_all(gk_long_side(encoding->sub_low, encoding->sub_high)));
    GK_NO_UNROLL
    for (int n = -1; n < encoding->spent.supers; n++) {
        float share = n < 0 ? 1 : gk_spread(GK_SUPER_FROM, GK_SUPER_TO, n, encoding->spent.supers);
        gk_lane scale = gk_storable(encoding, nominal * (1 / share)), inverse = 1.0f / scale;

        for (int s = 0; s < gk_held_sub_blocks(shape); s++)
            values[s] = gk_sub_scale_penalty(encoding, scale, inverse, wanted[s], curvature[s]);

        gk_lane penalty = gk_block_sum(shape, values);
        best_scale = gk_select(gk_less(penalty, best), scale, best_scale);
        best = gk_min(best, penalty);
    }
    return best_scale;
}

/* Moves *SUB_SCALE to the best of its neighbours, says if that is SHIFTED, and returns its sums. */
GK_CODEC struct gk_sums gk_try_neighbours(const struct gk_sub_block *sub, gk_lane block_scale,
                                          gk_lane *sub_scale, gk_lane *shifted)
{
    const struct gk_encoding *encoding = sub->encoding;
    const int shifts = gk_may_shift(sub->shape) ? 2 : 1;
    struct gk_sums best_sums = { gk_all(0), gk_all(0) };
    gk_lane best = gk_all(0x1p127f), middle = *sub_scale;
    struct gk_sub_block moved = *sub;

    GK_NO_UNROLL
    for (int n = 0; n < shifts * (2 * encoding->spent.reach + 1); n++) {
        int step = n / shifts - encoding->spent.reach;
        gk_lane tried = gk_clamp(middle + (float)step, encoding->sub_low, encoding->sub_high);
        gk_lane scale = block_scale * gk_multiplier(encoding, tried);

        moved.shift = gk_all((float)(n % shifts) * encoding->shift);

        struct gk_sums sums = gk_round_sub_block(&moved, scale, false);
        gk_lane score = gk_score(sums, scale);
        gk_mask better = gk_less(score, best);

        best = gk_min(best, score);
        *sub_scale = gk_select(better, tried, *sub_scale);
        *shifted = gk_select(better, gk_all((float)(n % shifts)), *shifted);
        best_sums.qx = gk_select(better, sums.qx, best_sums.qx);
        best_sums.qq = gk_select(better, sums.qq, best_sums.qq);
    }
    return best_sums;
}

GK_CODEC void gk_search_sub_scales(struct gk_shape shape, const struct gk_encoding *encoding,
                                   struct gk_search_block *block)
{
    gk_lane wanted[GK_HELD(GK_MOST_PARTS)], qx[GK_HELD(GK_MOST_PARTS)], qq[GK_HELD(GK_MOST_PARTS)];
    const int held = gk_held_sub_blocks(shape);

    GK_NO_UNROLL
    for (int s = 0; s < held; s++) {
        struct gk_sub_block sub = gk_sub_block_of(shape, encoding, block, s);
        wanted[s] = gk_scan_scales(&sub, gk_extreme_weight(&sub), &qq[s]);
    }

    gk_lane scale = gk_choose_block_scale(shape, encoding, wanted, qq);
    for (int s = 0; s < held; s++)
        block->sub_scale[s] = gk_nearest_sub_scale(encoding, wanted[s] / scale);

    GK_NO_UNROLL
    for (int round = 0; round < encoding->spent.rounds; round++) {
        GK_NO_UNROLL
        for (int s = 0; s < held; s++) {
            struct gk_sub_block sub = gk_sub_block_of(shape, encoding, block, s);
            struct gk_sums sums = gk_try_neighbours(&sub, scale, &block->sub_scale[s], &block->sub_min[s]);
            gk_lane multiplier = gk_multiplier(encoding, block->sub_scale[s]);

            qx[s] = multiplier * sums.qx;
            qq[s] = multiplier * multiplier * sums.qq;
        }

        gk_lane fitted = gk_divide(gk_block_sum(shape, qx), gk_block_sum(shape, qq), scale);
        scale = gk_storable(encoding, gk_signed_as(gk_abs(fitted), scale));
    }

    GK_NO_UNROLL
    for (int s = 0; s < held; s++) {
        struct gk_sub_block sub = gk_sub_block_of(shape, encoding, block, s);
        gk_lane own = scale * gk_multiplier(encoding, block->sub_scale[s]);

        sub.shift = block->sub_min[s] * encoding->shift;
        qx[s] = gk_score(gk_round_sub_block(&sub, own, true), own);
    }
    block->scale = gk_stored_scale(encoding, scale, gk_block_sum(shape, qx));
}

#endif
