/* The search for types with an offset: weight = scale * sub-scale * code - min_scale * sub_min.
 *
 * It has the steps of the scale search, with a line in place of each scale. A sub-block is one part. Its
 * weights are first moved to a weighted mean of zero, and codes are counted from their middle: sums about
 * zero lose little to cancellation. */
#ifndef GK_CODEC_ENCODE_OFFSET_SEARCH_H
#define GK_CODEC_ENCODE_OFFSET_SEARCH_H

#include "codec/encode/scale_search.h"

/* weight = slope * code - minimum */
struct gk_line {
    gk_lane slope, minimum;
};

struct gk_centred {
    gk_lane *x;
    const gk_lane *w;
    gk_lane total, mean; /* of w, and of the weights before they were moved */
};

/* The weighted mean of the codes, and weighted sums about it of code^2 and of code * weight. */
struct gk_moments {
    gk_lane mean, qq, qx;
};

GK_CODEC struct gk_centred gk_centre(struct gk_shape shape, struct gk_search_block *block, int s)
{
    struct gk_centred sub = { block->x + s * shape.weights, block->w + s * shape.weights, gk_all(0),
                              gk_all(0) };

    GK_UNROLL_WEIGHTS
    for (int i = 0; i < shape.weights; i++) {
        sub.total += sub.w[i];
        sub.mean = gk_fma(sub.w[i], sub.x[i], sub.mean);
    }
    sub.mean /= sub.total;
    GK_UNROLL_WEIGHTS
    for (int i = 0; i < shape.weights; i++)
        sub.x[i] -= sub.mean;
    return sub;
}

/* Rounds the sub-block to LINE. If FINALLY, its weights are replaced by their codes. */
GK_CODEC struct gk_moments gk_round_to_line(struct gk_shape shape, const struct gk_encoding *encoding,
                                            const struct gk_centred *sub, struct gk_line line, bool finally)
{
    const float high = encoding->high, middle = (high + 1) / 2;
    gk_lane per_weight = gk_divide(gk_all(1), line.slope * high, gk_all(0)),
            at_mean = (sub->mean + line.minimum) * per_weight;
    gk_lane q = gk_all(0), qq = gk_all(0), qx = gk_all(0);

    GK_UNROLL_WEIGHTS
    for (int i = 0; i < shape.weights; i++) {
        gk_lane position = gk_fma_unit(sub->x[i], per_weight, at_mean);
        gk_lane code = gk_fma(position, gk_all(high), gk_all(GK_ROUNDER)) - (GK_ROUNDER + middle);
        gk_lane weighted = sub->w[i] * code;

        q += weighted;
        qq = gk_fma(weighted, code, qq);
        qx = gk_fma(weighted, sub->x[i], qx);
        if (finally)
            sub->x[i] = code + middle;
    }

    gk_lane mean = q * (1.0f / sub->total);
    struct gk_moments moments = { mean + middle, gk_max(gk_fma(-mean, q, qq), qq * 0x1p-16f), qx };
    return moments;
}

/* The minimum that suits SLOPE best. */
GK_CODEC gk_lane gk_ideal_minimum(const struct gk_centred *sub, struct gk_moments moments, gk_lane slope)
{
    return slope * moments.mean - sub->mean;
}

/* The weighted squared error of these codes on LINE, less that of a constant. */
GK_CODEC gk_lane gk_line_score(const struct gk_centred *sub, struct gk_moments moments, struct gk_line line)
{
    gk_lane miss = line.minimum - gk_ideal_minimum(sub, moments, line.slope);

    return gk_fma(sub->total * miss, miss, line.slope * gk_fma(line.slope, moments.qq, -2.0f * moments.qx));
}

/* Least squares, held near the slope that gave the codes: when one weight counts for nearly everything, the
 * slope is mostly rounding noise. Under a block's minimum scale, no minimum can be negative. */
GK_CODEC struct gk_line gk_fit_line(struct gk_shape shape, const struct gk_centred *sub,
                                    struct gk_moments moments, gk_lane tried)
{
    struct gk_line line = { gk_divide(moments.qx, moments.qq, tried), gk_all(0) };

    if (gk_is_nested(shape)) {
        gk_lane pull = sub->total * moments.mean;
        gk_lane through_zero =
            gk_divide(gk_fma(pull, sub->mean, moments.qx), gk_fma(pull, moments.mean, moments.qq), tried);

        line.slope = gk_select(gk_less(gk_ideal_minimum(sub, moments, line.slope), gk_all(0)), through_zero,
                               line.slope);
    }
    line.slope = gk_min(gk_max(line.slope, 0.5f * tried), 1.5f * tried);
    line.minimum = gk_ideal_minimum(sub, moments, line.slope);
    if (gk_is_nested(shape))
        line.minimum = gk_max(line.minimum, gk_all(0));
    return line;
}

GK_CODEC void gk_keep_better(gk_mask better, struct gk_moments *best, struct gk_moments moments)
{
    best->mean = gk_select(better, moments.mean, best->mean);
    best->qq = gk_select(better, moments.qq, best->qq);
    best->qx = gk_select(better, moments.qx, best->qx);
}

/* How far try N moves one end of the range inwards. With the two STEPs used, any number of tries covers the
 * square of both ends evenly (they are the inverse powers of the plastic number, in 24 bits). */
GK_CODEC float gk_scan_inset(const struct gk_encoding *encoding, int n, uint32_t step)
{
    float place = (float)(((uint32_t)n * step + 0x800000) & 0xffffff) * 0x1p-24f;

    return n < 0 ? 0 : encoding->scan_from + (encoding->scan_to - encoding->scan_from) * place;
}

/* The line that the sub-block would like, and the moments of its codes there. */
GK_CODEC struct gk_line gk_scan_lines(struct gk_shape shape, const struct gk_encoding *encoding,
                                      const struct gk_centred *sub, struct gk_moments *best_moments)
{
    gk_lane lowest = gk_is_nested(shape) ? -sub->mean : sub->x[0], highest = sub->x[0],
            best = gk_all(0x1p127f);
    struct gk_line best_line = { gk_all(0), gk_all(0) };

    GK_UNROLL_WEIGHTS
    for (int i = 0; i < shape.weights; i++) {
        lowest = gk_min(lowest, sub->x[i]);
        highest = gk_max(highest, sub->x[i]);
    }

    gk_lane range = highest - lowest;
    best_moments->mean = best_moments->qq = best_moments->qx = gk_all(0);
    GK_NO_UNROLL
    for (int n = -2; n < encoding->spent.scan + encoding->spent.refine; n++) {
        float below = gk_scan_inset(encoding, n, 0xc13fa9), above = gk_scan_inset(encoding, n, 0x91e10d);
        struct gk_line line = { range * ((1 - below - above) * (1 / encoding->high)),
                                -(sub->mean + lowest + range * below) };

        /* Only an odd number of levels has one in the middle, which ternary weights need. */
        if (n == -2)
            line.slope = range * (1 / (encoding->high - 1));
        if (n >= encoding->spent.scan)
            line = best_line;

        struct gk_moments moments = gk_round_to_line(shape, encoding, sub, line, false);
        line = gk_fit_line(shape, sub, moments, line.slope);

        gk_lane score = gk_line_score(sub, moments, line);
        gk_mask better = gk_less(score, best);
        best = gk_min(best, score);
        best_line.slope = gk_select(better, line.slope, best_line.slope);
        best_line.minimum = gk_select(better, line.minimum, best_line.minimum);
        gk_keep_better(better, best_moments, moments);
    }
    return best_line;
}

/* Unlike a scale that weights are divided by, these may be zero. */
GK_CODEC gk_lane gk_storable_or_zero(const struct gk_encoding *encoding, gk_lane value)
{
    return gk_select(gk_less(gk_abs(value), gk_all(0x1p-25f)), gk_all(0), gk_storable(encoding, value));
}

/* The scale of a grid about zero that the weights lie on, as Q4_0's do; 0 if there is none. */
GK_CODEC gk_lane gk_find_centred_grid(struct gk_shape shape, const struct gk_encoding *encoding,
                                      struct gk_search_block *block)
{
    struct gk_encoding centred = *encoding;

    centred.low = -(encoding->high + 1) / 2;
    centred.high += centred.low;
    centred.largest_scale /= -centred.low;

    struct gk_sub_block sub = gk_sub_block_of(shape, &centred, block, 0);
    return gk_find_grid(&sub, gk_extreme_weight(&sub), gk_all(0));
}

GK_CODEC void gk_search_one_line(struct gk_shape shape, const struct gk_encoding *encoding,
                                 struct gk_search_block *block)
{
    gk_lane grid = gk_find_centred_grid(shape, encoding, block);
    gk_mask on_grid = gk_less(gk_all(0), gk_abs(grid));
    struct gk_centred sub = gk_centre(shape, block, 0);
    struct gk_moments moments;
    struct gk_line line = gk_scan_lines(shape, encoding, &sub, &moments);

    line.slope = gk_storable_or_zero(encoding, line.slope);
    line.minimum = gk_storable_or_zero(encoding, gk_ideal_minimum(&sub, moments, line.slope));
    line.slope = block->scale = gk_select(on_grid, grid, line.slope);
    line.minimum = block->min_scale = gk_select(on_grid, grid * ((encoding->high + 1) / 2), line.minimum);
    gk_round_to_line(shape, encoding, &sub, line, true);
}

GK_CODEC struct gk_line gk_line_of(const struct gk_search_block *block, gk_lane sub_scale, gk_lane sub_min)
{
    struct gk_line line = { block->scale * sub_scale, block->min_scale * sub_min };
    return line;
}

/* Moves sub-block S to the best of its neighbouring sub-scales and minimums, and updates MOMENTS. */
GK_CODEC void gk_try_neighbour_lines(struct gk_shape shape, const struct gk_encoding *encoding,
                                     const struct gk_centred *sub, struct gk_search_block *block, int s,
                                     struct gk_moments *best_moments)
{
    const struct gk_moments before = *best_moments;
    const int reach = encoding->spent.reach;
    gk_lane best = gk_all(0x1p127f), middle = block->sub_scale[s];

    GK_NO_UNROLL
    for (int step = -reach; step <= reach; step++) {
        gk_lane sub_scale = gk_clamp(middle + (float)step, 0, encoding->sub_high);
        gk_lane ideal = gk_ideal_minimum(sub, before, block->scale * sub_scale) / block->min_scale;

        GK_NO_UNROLL
        for (int min_step = -reach; min_step <= reach; min_step++) {
            gk_lane sub_min = gk_nearest_sub_scale(encoding, ideal + (float)min_step);
            struct gk_line line = gk_line_of(block, sub_scale, sub_min);
            struct gk_moments moments = gk_round_to_line(shape, encoding, sub, line, false);
            gk_lane score = gk_line_score(sub, moments, line);
            gk_mask better = gk_less(score, best);

            best = gk_min(best, score);
            block->sub_scale[s] = gk_select(better, sub_scale, block->sub_scale[s]);
            block->sub_min[s] = gk_select(better, sub_min, block->sub_min[s]);
            gk_keep_better(better, best_moments, moments);
        }
    }
}

/* Least squares for the block's two scales. Rounding the first is made up for in the second. */
GK_CODEC void gk_fit_block_scales(struct gk_shape shape, const struct gk_encoding *encoding,
                                  const struct gk_centred *subs, const struct gk_moments *moments,
                                  struct gk_search_block *block)
{
    gk_lane aa[GK_HELD(16)], ab[GK_HELD(16)], bb[GK_HELD(16)], ax[GK_HELD(16)], bx[GK_HELD(16)];

    /* a is sub-scale * code, and b the sub-minimum. */
    for (int s = 0; s < gk_held_sub_blocks(shape); s++) {
        gk_lane n = block->sub_scale[s], a = n * moments[s].mean, b = block->sub_min[s],
                total = subs[s].total;

        aa[s] = n * n * moments[s].qq + total * a * a;
        ab[s] = total * a * b;
        bb[s] = total * b * b;
        ax[s] = n * moments[s].qx + total * a * subs[s].mean;
        bx[s] = total * b * subs[s].mean;
    }

    gk_lane sum_aa = gk_block_sum(shape, aa), sum_ab = gk_block_sum(shape, ab),
            sum_bb = gk_block_sum(shape, bb);
    gk_lane sum_ax = gk_block_sum(shape, ax), sum_bx = gk_block_sum(shape, bx);
    gk_lane lean = gk_divide(sum_ab, sum_bb, gk_all(0)), free_aa = sum_aa - lean * sum_ab;
    gk_lane scale = gk_divide(sum_ax - lean * sum_bx, free_aa, block->scale);

    /* Where a and b nearly move together, the solution is noise. */
    scale = gk_select(gk_less(sum_aa * 0x1p-10f, free_aa), scale, block->scale);
    block->scale = gk_storable(encoding, gk_max(scale, gk_all(0)));
    block->min_scale = gk_storable(
        encoding, gk_max(gk_divide(block->scale * sum_ab - sum_bx, sum_bb, block->min_scale), gk_all(0)));
}

GK_CODEC void gk_search_sub_lines(struct gk_shape shape, const struct gk_encoding *encoding,
                                  struct gk_search_block *block)
{
    struct gk_centred subs[GK_HELD(16)];
    struct gk_moments moments[GK_HELD(16)];
    gk_lane wanted[GK_HELD(16)], curvature[GK_HELD(16)];
    const int held = gk_held_sub_blocks(shape);

    GK_NO_UNROLL
    for (int s = 0; s < held; s++) {
        subs[s] = gk_centre(shape, block, s);
        wanted[s] = gk_scan_lines(shape, encoding, &subs[s], &moments[s]).slope;
        curvature[s] = moments[s].qq;
    }
    block->scale = gk_choose_block_scale(shape, encoding, wanted, curvature);

    for (int s = 0; s < held; s++) {
        block->sub_scale[s] = gk_nearest_sub_scale(encoding, wanted[s] / block->scale);
        wanted[s] =
            gk_max(gk_ideal_minimum(&subs[s], moments[s], block->scale * block->sub_scale[s]), gk_all(0));
        curvature[s] = subs[s].total;
    }
    block->min_scale = gk_choose_block_scale(shape, encoding, wanted, curvature);
    for (int s = 0; s < held; s++)
        block->sub_min[s] = gk_nearest_sub_scale(encoding, wanted[s] / block->min_scale);

    GK_NO_UNROLL
    for (int round = 0; round < encoding->spent.rounds; round++) {
        GK_NO_UNROLL
        for (int s = 0; s < held; s++)
            gk_try_neighbour_lines(shape, encoding, &subs[s], block, s, &moments[s]);
        gk_fit_block_scales(shape, encoding, subs, moments, block);
    }
    GK_NO_UNROLL
    for (int s = 0; s < held; s++)
        gk_round_to_line(shape, encoding, &subs[s], gk_line_of(block, block->sub_scale[s], block->sub_min[s]),
                         true);
}

#endif
