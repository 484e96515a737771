/* Types with sub-scales under a scale that is the row's.
 *
 * There are four passes, which carry their findings in the groups' fits:
 *
 *                       scale              min_scale
 *   1. each sub-block   the one it wants   how fast its error grows from there
 *   2. each row                            the row's scale
 *   3. each sub-block   sum of w * q * x   sum of w * q * q, with the sub-scale in q
 *   4. each row         the row's scale, fitted to those, in its first group
 *
 * A row has a warp on the GPU. */
#ifndef GK_CODEC_ENCODE_ROW_SEARCH_H
#define GK_CODEC_ENCODE_ROW_SEARCH_H

#include "codec/encode/scale_search.h"
#include "codec/fit.h"

/* A row's scales put its largest sub-block between these multiples of the largest sub-scale. */
#define GK_ROW_FROM 0.9f
#define GK_ROW_TO 1.3f

#define GK_SUB_BLOCK_GROUPS 2

/* Passes 1 and 3. */
GK_CODEC void gk_search_under_row(struct gk_shape shape, const struct gk_encoding *encoding,
                                  bool has_row_scale, struct gk_search_block *block)
{
    GK_NO_UNROLL
    for (int s = 0; s < gk_held_sub_blocks(shape); s++) {
        struct gk_sub_block sub = gk_sub_block_of(shape, encoding, block, s);
        gk_lane *carried = block->carried[s], row_scale = carried[1];

        if (!has_row_scale) {
            carried[0] = gk_scan_scales(&sub, gk_extreme_weight(&sub), &carried[1]);
            continue;
        }
        block->sub_scale[s] = gk_nearest_sub_scale(encoding, carried[0] / row_scale);
        gk_try_neighbours(&sub, row_scale, &block->sub_scale[s], &block->sub_min[s]);
        sub.shift = block->sub_min[s] * encoding->shift;

        gk_lane multiplier = gk_multiplier(encoding, block->sub_scale[s]);
        struct gk_sums sums = gk_round_sub_block(&sub, row_scale * multiplier, true);
        carried[0] = multiplier * sums.qx;
        carried[1] = multiplier * multiplier * sums.qq;
    }
}

/* Part P of a row's team takes every 32nd sub-block. */
#define GK_FOR_SUB_BLOCKS(row, p, fit)                                                      \
    for (struct gk_group_fit *fit = (row).groups + GK_SUB_BLOCK_GROUPS * gk_part_number(p); \
         (fit) < (row).groups + (row).cols / GK_GROUP_WEIGHTS; (fit) += GK_SUB_BLOCK_GROUPS * GK_MOST_PARTS)

/* Each block's importances were scaled to its own largest. This undoes that, over the row's largest. */
GK_CODEC gk_lane gk_block_share(const struct gk_group_fit *fit, gk_lane inverse)
{
    return gk_max(gk_all(fit->importance) * inverse, gk_all(GK_LEAST_IMPORTANCE));
}

GK_CODEC gk_lane gk_inverse_importance(struct gk_row row)
{
    gk_lane largest[GK_HELD(GK_MOST_PARTS)];

    for (int p = 0; p < GK_HELD(GK_MOST_PARTS); p++) {
        largest[p] = gk_all(0x1p-126f);
        GK_FOR_SUB_BLOCKS(row, p, fit)
            largest[p] = gk_max(largest[p], gk_all(fit->importance));
    }
    return 1.0f / gk_team_max(largest, GK_MOST_PARTS);
}

/* Pass 2. */
GK_CODEC void gk_choose_row_scale(const struct gk_encoding *encoding, struct gk_row row)
{
    gk_lane values[GK_HELD(GK_MOST_PARTS)], negated[GK_HELD(GK_MOST_PARTS)],
        shares = gk_inverse_importance(row);

    for (int p = 0; p < GK_HELD(GK_MOST_PARTS); p++) {
        values[p] = negated[p] = gk_all(0x1p-100f);
        GK_FOR_SUB_BLOCKS(row, p, fit) {
            values[p] = gk_max(values[p], gk_all(fit->scale));
            negated[p] = gk_max(negated[p], gk_all(-fit->scale));
        }
    }

    gk_lane nominal = gk_extreme_of(gk_team_max(values, GK_MOST_PARTS), gk_team_max(negated, GK_MOST_PARTS)) /
                      gk_multiplier(encoding, gk_all(gk_long_side(encoding->sub_low, encoding->sub_high)));
    gk_lane best = gk_all(0x1p127f), best_scale = gk_storable(encoding, nominal);
    GK_NO_UNROLL
    for (int n = 0; n < encoding->spent.supers; n++) {
        float share = n ? gk_spread(GK_ROW_FROM, GK_ROW_TO, n, encoding->spent.supers) : 1;
        gk_lane scale = gk_storable(encoding, nominal * (1 / share)), inverse = 1.0f / scale;

        for (int p = 0; p < GK_HELD(GK_MOST_PARTS); p++) {
            values[p] = gk_all(0);
            GK_FOR_SUB_BLOCKS(row, p, fit)
                values[p] += gk_block_share(fit, shares) * gk_sub_scale_penalty(encoding, scale, inverse,
                                                                                gk_all(fit->scale),
                                                                                gk_all(fit->min_scale));
        }

        gk_lane penalty = gk_team_sum(values, GK_MOST_PARTS);
        best_scale = gk_select(gk_less(penalty, best), scale, best_scale);
        best = gk_min(best, penalty);
    }
    for (int p = 0; p < GK_HELD(GK_MOST_PARTS); p++)
        GK_FOR_SUB_BLOCKS(row, p, fit)
            fit->min_scale = gk_only(best_scale);
}

/* Pass 4. */
GK_CODEC void gk_fit_row_scale(const struct gk_encoding *encoding, struct gk_row row)
{
    gk_lane qx[GK_HELD(GK_MOST_PARTS)], qq[GK_HELD(GK_MOST_PARTS)], shares = gk_inverse_importance(row);

    for (int p = 0; p < GK_HELD(GK_MOST_PARTS); p++) {
        qx[p] = qq[p] = gk_all(0);
        GK_FOR_SUB_BLOCKS(row, p, fit) {
            qx[p] += gk_block_share(fit, shares) * fit->scale;
            qq[p] += gk_block_share(fit, shares) * fit->min_scale;
        }
    }

    struct gk_sums sums = { gk_team_sum(qx, GK_MOST_PARTS), gk_team_sum(qq, GK_MOST_PARTS) };
    gk_lane scale = gk_storable(encoding, gk_divide(sums.qx, sums.qq, gk_all(0)));
    if (gk_part_number(0) == 0)
        row.groups->scale = gk_only(gk_stored_scale(encoding, scale, gk_score(sums, scale)));
}

#endif
