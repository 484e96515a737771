/* Finding the grid that a block's weights already lie on, perhaps after rounding to F16 or BF16.
 *
 * The least weight that is not zero is a whole number of steps, and few such numbers leave room for the
 * extreme one. Each is first tried roughly, which ordinary weights fail at once. */
#ifndef GK_CODEC_ENCODE_GRID_H
#define GK_CODEC_ENCODE_GRID_H

#include "codec/encode/levels.h"

/* A weight and the one that gave the step may each be off by BF16's rounding, 2^-8. */
#define GK_GRID_SLACK 0x1.1p-7f

/* Scales 2^-11 apart, this many on either side, meet every f16 within that rounding. */
#define GK_GRID_REACH 9

/* A grid whose step the type cannot store still counts, if it beats what any 8 bits would give. This is the
 * mean square of its misses, over the extreme weight's. */
#define GK_NEAR_GRID 0x1p-20f

#define GK_NO_GRID 0x1p100f

/* Of the weights that are not zero; GK_NO_GRID if there is none. */
GK_CODEC gk_lane gk_least_magnitude(const struct gk_sub_block *sub)
{
    gk_lane negated[GK_HELD(GK_MOST_SUB_PARTS)];

    for (int p = 0; p < GK_HELD(sub->shape.sub_parts); p++) {
        negated[p] = gk_all(-GK_NO_GRID);
        GK_UNROLL_WEIGHTS
        for (int n = 0; n < sub->shape.weights; n++) {
            gk_lane magnitude = gk_abs(sub->x[p * sub->shape.weights + n]);

            negated[p] = gk_select(gk_less(gk_all(0), magnitude), gk_max(negated[p], -magnitude), negated[p]);
        }
    }
    return gk_max(-gk_team_max(negated, sub->shape.sub_parts), gk_all(0x1p-100f));
}

/* Raises EXCESS above zero if some weight is not near a multiple of 1 / INVERSE. */
GK_CODEC gk_lane gk_off_multiples(const struct gk_sub_block *sub, gk_lane inverse, gk_lane excess)
{
    gk_lane excesses[GK_HELD(GK_MOST_SUB_PARTS)];

    for (int p = 0; p < GK_HELD(sub->shape.sub_parts); p++) {
        GK_UNROLL
        for (int first = 0; first < sub->shape.weights; first += 8) {
            if (!gk_any(gk_less(excess, gk_all(0x1p-20f))))
                break;
            GK_UNROLL
            for (int n = first; n < first + 8; n++) {
                gk_lane steps = gk_abs(sub->x[p * sub->shape.weights + n]) * inverse;

                excess =
                    gk_max(excess, gk_fma(steps, gk_all(-GK_GRID_SLACK), gk_abs(steps - gk_round(steps))));
            }
        }
        excesses[p] = excess;
    }
    return gk_team_max(excesses, sub->shape.sub_parts);
}

/* The mean square of the misses at SCALE, in units of 1 / UNIT. It is made far smaller if rounding explains
 * them all, since the source then comes back bit for bit. */
GK_CODEC gk_lane gk_grid_misfit(const struct gk_sub_block *sub, gk_lane scale, gk_lane unit)
{
    const int parts = sub->shape.sub_parts;
    gk_lane squares[GK_HELD(GK_MOST_SUB_PARTS)], as_f16[GK_HELD(GK_MOST_SUB_PARTS)],
        as_bf16[GK_HELD(GK_MOST_SUB_PARTS)], inverse = 1.0f / scale;

    for (int p = 0; p < GK_HELD(parts); p++) {
        squares[p] = as_f16[p] = as_bf16[p] = gk_all(0);
        GK_UNROLL_WEIGHTS
        for (int n = 0; n < sub->shape.weights; n++) {
            gk_lane x = sub->x[p * sub->shape.weights + n],
                    y = gk_abs(gk_level(sub, x, inverse, true) * scale);
            gk_lane miss = (y - gk_abs(x)) * unit;

            squares[p] = gk_fma(miss, miss, squares[p]);
            as_f16[p] += gk_abs(gk_round_magnitude(y, 10, 0x1p-14f) - gk_abs(x));
            as_bf16[p] += gk_abs(gk_round_magnitude(y, 7, 0x1p-126f) - gk_abs(x));
        }
    }

    gk_lane mean = gk_team_sum(squares, parts) * (1.0f / (float)(parts * sub->shape.weights));
    gk_lane unexplained = gk_min(gk_team_max(as_f16, parts), gk_team_max(as_bf16, parts));
    return gk_select(gk_less(gk_all(0), unexplained), mean, mean * 0x1p-20f);
}

/* The scale of the sub-block's grid, or OTHERWISE. Its levels must be integers. */
GK_CODEC gk_lane gk_find_grid(const struct gk_sub_block *sub, gk_lane extreme, gk_lane otherwise)
{
    const float top = gk_long_side(sub->encoding->low, sub->encoding->high);
    gk_lane least = gk_least_magnitude(sub), unit = 1.0f / gk_abs(extreme);
    gk_lane most_steps = gk_select(gk_less(least, gk_all(GK_NO_GRID)),
                                   least * unit * (fabsf(top) * (1 + GK_GRID_SLACK)), gk_all(0));
    gk_lane best = gk_all(GK_NEAR_GRID), found = otherwise;

    GK_NO_UNROLL
    for (int steps = 1; gk_any_together(gk_less(gk_all((float)steps), most_steps)); steps++) {
        gk_lane is_over = gk_select(gk_less(gk_all((float)steps), most_steps), gk_all(0), gk_all(1));
        gk_mask is_near = gk_less(gk_off_multiples(sub, (float)steps / least, is_over), gk_all(0x1p-20f));
        gk_lane step = gk_signed_as(least / (float)steps, extreme * top);

        if (!gk_any_together(is_near))
            continue;
        GK_NO_UNROLL
        for (int n = -GK_GRID_REACH; n <= GK_GRID_REACH; n++) {
            gk_lane scale = gk_storable(sub->encoding, step * (1 + (float)n * 0x1p-11f));
            gk_lane misfit = gk_select(is_near, gk_grid_misfit(sub, scale, unit), best);

            found = gk_select(gk_less(misfit, best), scale, found);
            best = gk_min(best, misfit);
        }
        most_steps = gk_select(gk_less(gk_all(0), best), most_steps, gk_all(0));
    }
    return found;
}

#endif
