/* Types whose only scale is the row's.
 *
 * The lanes lie abreast over a run of 32 weights, and the runs are dealt out to strands. On the GPU a strand
 * is a warp and a row a block, so few enough rows are under way to stay in the L1 cache between tries. */
#ifndef GK_CODEC_ENCODE_FLAT_SEARCH_H
#define GK_CODEC_ENCODE_FLAT_SEARCH_H

#include "codec/encode/row_search.h"

#define GK_STRANDS 4
#define GK_STRAND_FIGURES 3

#ifdef __CUDACC__
#define GK_FIRST_STRAND (threadIdx.x / 32)
#define GK_UNROLL_RUNS _Pragma("unroll 8")
#else
#define GK_FIRST_STRAND 0
#define GK_UNROLL_RUNS
#endif

#define GK_FOR_STRANDS(s) for (uint32_t s = GK_FIRST_STRAND, left = GK_HELD(GK_STRANDS); left; left--, (s)++)

/* Counted from 0, so that the compiler can unroll it without a test after each run. */
#define GK_FOR_WEIGHTS(row, strand, p, at)                                                    \
    GK_UNROLL_RUNS for (size_t run = 0; run < gk_runs_of(row, strand); run++)                 \
        GK_UNROLL for (size_t p = 0, at = 32 * (run * GK_STRANDS + (strand)); (p) < GK_RANKS; \
                       (p)++, (at) += GK_ABREAST)

GK_CODEC uint32_t gk_runs_of(struct gk_row row, uint32_t strand)
{
    return (row.cols / 32 + GK_STRANDS - 1 - strand) / GK_STRANDS;
}

/* What each strand found. All of a row's threads share one. */
struct gk_strands {
    float figures[GK_STRAND_FIGURES][GK_STRANDS];
};

/* Between writing figures and reading them, and between reading and writing again. */
GK_CODEC void gk_await_strands(void)
{
#ifdef __CUDACC__
    __syncthreads();
#endif
}

GK_CODEC void gk_report_figure(float *figure, gk_lane value)
{
    if (gk_part_number(0) == 0)
        *figure = gk_only(value);
}

GK_CODEC gk_lane gk_strands_sum(const float *figures)
{
    return gk_all((figures[0] + figures[1]) + (figures[2] + figures[3]));
}

GK_CODEC gk_lane gk_strands_max(const float *figures, float least)
{
    gk_lane largest = gk_all(least);

    for (int s = 0; s < GK_STRANDS; s++)
        largest = gk_max(largest, gk_all(figures[s]));
    return largest;
}

/* The first figure is the largest magnitude of a weight, and the second that of an importance. */
GK_CODEC void gk_find_extremes(struct gk_row row, struct gk_strands *strands)
{
    GK_FOR_STRANDS(s) {
        gk_lane weight = gk_all(0), importance = gk_all(0);

        GK_FOR_WEIGHTS(row, s, p, at) {
            weight = gk_max(weight, gk_abs(gk_load_abreast(row.weights + at)));
            importance = gk_max(importance, gk_load_abreast(row.importance + at));
        }
        gk_report_figure(&strands->figures[0][s], gk_all(-gk_least_abreast(-weight)));
        gk_report_figure(&strands->figures[1][s], gk_all(-gk_least_abreast(-importance)));
    }
    gk_await_strands();
}

/* The codes reach equally far on both sides. Clamping to [0, 1] comes free with a product. */
GK_CODEC gk_lane gk_flat_code(const struct gk_encoding *encoding, gk_lane x, gk_lane inverse)
{
    gk_lane place = gk_fma_unit(x, inverse * (0.5f / encoding->high), gk_all(0.5f));

    return gk_fma(place, gk_all(2 * encoding->high), gk_all(GK_ROUNDER - encoding->high)) - GK_ROUNDER;
}

/* Rounds the row at *SCALE, fits that to the codes, and returns the error there, in squares of UNIT. The sums
 * are of the misses, since those of the weights are too coarse for 8 bits. */
GK_CODEC gk_lane gk_try_flat_scale(const struct gk_encoding *encoding, struct gk_row row, gk_lane shares,
                                   gk_lane unit, gk_lane *scale, struct gk_strands *strands)
{
    gk_lane inverse = 1.0f / *scale, step = *scale / unit;

    GK_FOR_STRANDS(s) {
        gk_lane ee[GK_RANKS], eq[GK_RANKS], qq[GK_RANKS];

        for (int p = 0; p < GK_RANKS; p++)
            ee[p] = eq[p] = qq[p] = gk_all(0);
        GK_FOR_WEIGHTS(row, s, p, at) {
            gk_lane x = gk_load_abreast(row.weights + at), code = gk_flat_code(encoding, x, inverse);
            gk_lane miss = gk_fma(code, -*scale, x) * inverse;
            gk_lane w = gk_fma(gk_load_abreast(row.importance + at), shares, gk_all(GK_LEAST_IMPORTANCE));

            ee[p] = gk_fma(w * miss, miss, ee[p]);
            eq[p] = gk_fma(w * code, miss, eq[p]);
            qq[p] = gk_fma(w * code, code, qq[p]);
        }
        gk_await_strands();
        gk_report_figure(&strands->figures[0][s], gk_sum_abreast(ee));
        gk_report_figure(&strands->figures[1][s], gk_sum_abreast(eq));
        gk_report_figure(&strands->figures[2][s], gk_sum_abreast(qq));
    }
    gk_await_strands();

    gk_lane eq = gk_strands_sum(strands->figures[1]);
    gk_lane change = gk_divide(eq, gk_strands_sum(strands->figures[2]), gk_all(0));
    *scale = gk_fma(*scale, change, *scale);
    return (gk_strands_sum(strands->figures[0]) - change * eq) * step * step;
}

/* Returns the sum of the codes. */
GK_CODEC gk_lane gk_round_flat_row(const struct gk_encoding *encoding, struct gk_row row, gk_lane inverse,
                                   struct gk_strands *strands)
{
    GK_FOR_STRANDS(s) {
        gk_lane sums[GK_RANKS];

        for (int p = 0; p < GK_RANKS; p++)
            sums[p] = gk_all(0);
        GK_FOR_WEIGHTS(row, s, p, at) {
            gk_lane code = gk_flat_code(encoding, gk_load_abreast(row.weights + at), inverse);

            gk_store_abreast(row.codes + at, code);
            sums[p] += code;
        }
        gk_await_strands();
        gk_report_figure(&strands->figures[0][s], gk_sum_abreast(sums));
    }
    gk_await_strands();
    return gk_strands_sum(strands->figures[0]);
}

/* The first group gets the scale, and as its min_scale the sum of the codes. */
GK_CODEC void gk_search_flat_row(const struct gk_encoding *encoding, struct gk_row row,
                                 struct gk_strands *strands)
{
    bool has_importance = row.importance;

    /* With no share, any finite numbers do, and the loops need no branch. */
    if (!has_importance)
        row.importance = row.weights;
    gk_find_extremes(row, strands);

    gk_lane extreme = gk_strands_max(strands->figures[0], 0x1p-60f);
    gk_lane shares = has_importance ? 1.0f / gk_strands_max(strands->figures[1], 0x1p-126f) : gk_all(0);
    gk_lane best = gk_all(0x1p127f), best_scale = extreme;

    GK_NO_UNROLL
    for (int n = -1; n < encoding->spent.scan + encoding->spent.refine; n++) {
        gk_lane scale = n < encoding->spent.scan ? extreme / gk_scan_top(encoding, n) : best_scale;
        gk_lane error = gk_try_flat_scale(encoding, row, shares, extreme, &scale, strands);

        best_scale = gk_select(gk_less(error, best), scale, best_scale);
        best = gk_min(best, error);
        if (gk_only(best) <= 0)
            break;
    }
    best_scale = gk_storable(encoding, best_scale);

    gk_lane sum = gk_round_flat_row(encoding, row, 1.0f / best_scale, strands);
    if (GK_FIRST_STRAND == 0 && gk_part_number(0) == 0) {
        row.groups->scale = gk_only(best_scale);
        row.groups->min_scale = gk_only(sum);
    }
}

#endif
