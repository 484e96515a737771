/* Types whose only scale is the row's.
 *
 * The lanes are spread across a run of 32 weights, and the runs are dealt out to strands. On the GPU a strand
 * is a warp and a row a block, so few enough rows are under way to stay in the L1 cache between tries. */
#ifndef GK_CODEC_ENCODE_FLAT_SEARCH_H
#define GK_CODEC_ENCODE_FLAT_SEARCH_H

#include "codec/encode/row_search.h"

#define GK_STRANDS 4
#define GK_STRAND_STEP ((size_t)32 * GK_STRANDS)
#define GK_STRAND_FIGURES 3

#ifdef __CUDACC__
#define GK_FIRST_STRAND (threadIdx.x / 32)
#define GK_UNROLL_RUNS _Pragma("unroll 8")
#else
#define GK_FIRST_STRAND 0
#define GK_UNROLL_RUNS
#endif

#define GK_FOR_STRANDS(s) for (uint32_t s = GK_FIRST_STRAND, left = GK_HELD(GK_STRANDS); left; left--, (s)++)

/* Counted down, so that the compiler can unroll it without a test after each run. */
#define GK_FOR_WEIGHTS(row, strand, p, at)                                            \
    GK_UNROLL_RUNS for (struct gk_runs runs = gk_runs_of(row, strand); runs.left > 0; \
                        runs.left--, runs.first += GK_STRAND_STEP)                    \
        GK_UNROLL for (size_t p = 0, at = runs.first; (p) < GK_RANKS; (p)++, (at) += GK_ABREAST)

struct gk_runs {
    size_t first;
    int left;
};

GK_CODEC struct gk_runs gk_runs_of(struct gk_row row, size_t strand)
{
    struct gk_runs runs = { 32 * strand, (int)((row.cols / 32 + GK_STRANDS - 1 - strand) / GK_STRANDS) };
    return runs;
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
            weight = gk_max(weight, gk_abs(gk_load_across(row.weights + at)));
            importance = gk_max(importance, gk_load_across(row.importance + at));
        }
        gk_report_figure(&strands->figures[0][s], gk_all(-gk_least_across(-weight)));
        gk_report_figure(&strands->figures[1][s], gk_all(-gk_least_across(-importance)));
    }
    gk_await_strands();
}

/* The codes reach equally far on both sides. Clamping to [0, 1] comes free with a product. */
GK_CODEC gk_lane gk_flat_code(const struct gk_encoding *encoding, gk_lane x, gk_lane inverse)
{
    gk_lane place = gk_fma_unit(x, inverse * (0.5f / encoding->high), gk_all(0.5f));

    return gk_fma(place, gk_all(2 * encoding->high), gk_all(GK_ROUNDER - encoding->high)) - GK_ROUNDER;
}

/* Of w * miss * miss, w * code * miss and w * code * code. Sums of the weights themselves would be too coarse
 * for 8 bits, and to find a grid. */
struct gk_flat_sums {
    gk_lane ee[GK_RANKS], eq[GK_RANKS], qq[GK_RANKS];
};

/* Misses are in steps of the scale. */
GK_CODEC void gk_add_miss(const struct gk_encoding *encoding, gk_lane x, gk_lane w, gk_lane scale,
                          gk_lane inverse, struct gk_flat_sums *sums, size_t p)
{
    gk_lane code = gk_flat_code(encoding, x, inverse), miss = gk_fma(code, -scale, x) * inverse;

    sums->ee[p] = gk_fma(w * miss, miss, sums->ee[p]);
    sums->eq[p] = gk_fma(w * code, miss, sums->eq[p]);
    sums->qq[p] = gk_fma(w * code, code, sums->qq[p]);
}

/* Half the work: a weight counts or does not. Misses are in the weights' unit, and their squares are not
 * needed. */
GK_CODEC void gk_add_ternary_miss(gk_lane x, gk_lane w, gk_lane scale, struct gk_flat_sums *sums, size_t p)
{
    w = gk_select(gk_less(0.5f * scale, gk_abs(x)), w, gk_all(0));
    sums->eq[p] = gk_fma(w, gk_abs(x) - scale, sums->eq[p]);
    sums->qq[p] += w;
}

/* Rounds the row at *SCALE, fits that to the codes, and returns the error there, in squares of UNIT. That of
 * a TERNARY row is less the error of all zeros. */
GK_CODEC gk_lane gk_try_flat_scale(const struct gk_encoding *encoding, bool ternary, struct gk_row row,
                                   gk_lane shares, gk_lane unit, gk_lane *scale, struct gk_strands *strands)
{
    gk_lane tried = *scale, inverse = 1.0f / tried;

    GK_FOR_STRANDS(s) {
        struct gk_flat_sums sums;

        for (int p = 0; p < GK_RANKS; p++)
            sums.ee[p] = sums.eq[p] = sums.qq[p] = gk_all(0);
        GK_FOR_WEIGHTS(row, s, p, at) {
            gk_lane x = gk_load_across(row.weights + at);
            gk_lane w = gk_fma(gk_load_across(row.importance + at), shares, gk_all(GK_LEAST_IMPORTANCE));

            if (ternary)
                gk_add_ternary_miss(x, w, tried, &sums, p);
            else
                gk_add_miss(encoding, x, w, tried, inverse, &sums, p);
        }
        gk_await_strands();
        gk_report_figure(&strands->figures[0][s], gk_sum_across(sums.eq));
        gk_report_figure(&strands->figures[1][s], gk_sum_across(sums.qq));
        if (!ternary)
            gk_report_figure(&strands->figures[2][s], gk_sum_across(sums.ee));
    }
    gk_await_strands();

    gk_lane eq = gk_strands_sum(strands->figures[0]), qq = gk_strands_sum(strands->figures[1]);
    gk_lane change = gk_divide(eq, qq, gk_all(0));
    *scale = ternary ? tried + change : gk_fma(tried, change, tried);

    gk_lane step = (ternary ? *scale : tried) / unit;
    return (ternary ? -qq : gk_strands_sum(strands->figures[2]) - change * eq) * step * step;
}

/* Refining never loses, so its result is taken even where the sums cannot tell it from the last. */
GK_CODEC gk_lane gk_scan_flat_scales(const struct gk_encoding *encoding, bool ternary, struct gk_row row,
                                     gk_lane shares, gk_lane extreme, struct gk_strands *strands)
{
    gk_lane best = gk_all(0x1p127f), best_scale = extreme;

    GK_NO_UNROLL
    for (int n = -1; n < encoding->spent.scan + encoding->spent.refine; n++) {
        bool refines = n >= encoding->spent.scan;
        gk_lane scale = refines ? best_scale : extreme / gk_scan_top(encoding, n);
        gk_lane error = gk_try_flat_scale(encoding, ternary, row, shares, extreme, &scale, strands);

        best_scale = refines ? scale : gk_select(gk_less(error, best), scale, best_scale);
        best = gk_min(best, error);
        if (!ternary && gk_only(best) <= 0)
            break;
    }
    return gk_storable(encoding, best_scale);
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
            gk_lane code = gk_flat_code(encoding, gk_load_across(row.weights + at), inverse);

            gk_store_across(row.codes + at, code);
            sums[p] += code;
        }
        gk_await_strands();
        gk_report_figure(&strands->figures[0][s], gk_sum_across(sums));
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
    gk_lane scale = encoding->high == 1 ? gk_scan_flat_scales(encoding, true, row, shares, extreme, strands)
                                        : gk_scan_flat_scales(encoding, false, row, shares, extreme, strands);
    gk_lane sum = gk_round_flat_row(encoding, row, 1.0f / scale, strands);

    if (GK_FIRST_STRAND == 0 && gk_part_number(0) == 0) {
        row.groups->scale = gk_only(scale);
        row.groups->min_scale = gk_only(sum);
    }
}

#endif
