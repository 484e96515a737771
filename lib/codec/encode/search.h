/* From a block's weights and importances to its codes and scales.
 *
 *   scale_search.h    types without an offset. Rounding is arithmetic, a lookup (tables.h), or a trial of
 *                     every row of a codebook (codebook.h).
 *   offset_search.h   types with one
 *   row_search.h      sub-scales under a row's scale, as with the trellis types (trellis_search.h)
 *   flat_search.h     a row's scale alone
 *
 * Types with one scale then look for a grid that the weights already lie on (grid.h). */
#ifndef GK_CODEC_ENCODE_SEARCH_H
#define GK_CODEC_ENCODE_SEARCH_H

#include "codec/encode/offset_search.h"
#include "codec/encode/row_search.h"
#include "codec/encode/trellis_search.h"

/* A row's mean of x^2 is the sum of this many interleaved partial sums, neighbours first. */
#define GK_ROW_PARTIALS 32

GK_CODEC gk_lane gk_emphasis(struct gk_weighting weighting, gk_lane x, gk_lane mean)
{
    gk_lane square = gk_fma(x, x, gk_fma(mean, gk_all(weighting.spread), gk_all(0x1p-60f)));

    return weighting.rooted ? gk_sqrt(square) : gk_all(1);
}

/* Turns importances into how much each error counts. A block with none is weighted as without a matrix. */
GK_CODEC void gk_weigh(struct gk_shape shape, const struct gk_encoding *encoding,
                       struct gk_search_block *block)
{
    gk_lane squares[GK_HELD(GK_MOST_PARTS)], largest[GK_HELD(GK_MOST_PARTS)];

    for (int p = 0; p < GK_HELD(shape.parts); p++) {
        squares[p] = largest[p] = gk_all(0);
        GK_UNROLL_WEIGHTS
        for (int n = 0; n < shape.weights; n++) {
            int i = p * shape.weights + n;

            squares[p] = gk_fma(block->x[i], block->x[i], squares[p]);
            largest[p] = gk_max(largest[p], block->w[i]);
        }
    }

    gk_lane mean = gk_team_sum(squares, shape.parts) * (1.0f / (float)(shape.parts * shape.weights));
    gk_lane most = gk_team_max(largest, shape.parts), inverse = 1.0f / gk_max(most, gk_all(0x1p-126f));
    gk_mask informed = gk_less(gk_all(0), most);

    block->importance = most;
    if (gk_any(informed)) {
        gk_lane nearby = encoding->with_importance.over_row ? block->row_mean : mean;
        const float least = shape.levels == GK_LEVELS_SIGN ? GK_LEAST_SIGN_IMPORTANCE : GK_LEAST_IMPORTANCE;

        GK_UNROLL_WEIGHTS
        for (int i = 0; i < GK_HELD(shape.parts) * shape.weights; i++)
            block->w[i] = gk_max(block->w[i] * inverse, gk_all(least)) *
                          gk_emphasis(encoding->with_importance, block->x[i], nearby);
    }
    if (gk_any(gk_less(most, gk_all(0x1p-149f)))) {
        GK_UNROLL_WEIGHTS
        for (int i = 0; i < GK_HELD(shape.parts) * shape.weights; i++)
            block->w[i] = gk_select(informed, block->w[i], gk_emphasis(encoding->without, block->x[i], mean));
    }
}

/* SEARCH is a constant. Weights must be finite and below the encoding's limit, and importances finite.
 * A search under a row's scale is run twice: without that scale, and with it. */
GK_CODEC void gk_run_search(enum gk_search search, const struct gk_encoding *encoding, bool has_row_scale,
                            struct gk_search_block *block)
{
    const struct gk_shape shape = gk_shape_of(search);

    block->scale = block->min_scale = gk_all(0);
    for (int s = 0; s < gk_held_sub_blocks(shape); s++)
        block->sub_scale[s] = block->sub_min[s] = gk_all(0);
    gk_weigh(shape, encoding, block);
    if (shape.levels == GK_LEVELS_TRELLIS)
        gk_guess_trellis_scales(shape, encoding, block);
    else if (gk_is_under_row(shape))
        gk_search_under_row(shape, encoding, has_row_scale, block);
    else if (shape.levels == GK_LEVELS_OFFSET && gk_is_nested(shape))
        gk_search_sub_lines(shape, encoding, block);
    else if (shape.levels == GK_LEVELS_OFFSET)
        gk_search_one_line(shape, encoding, block);
    else if (gk_is_nested(shape))
        gk_search_sub_scales(shape, encoding, block);
    else
        gk_search_one_scale(shape, encoding, block);
}

#endif
