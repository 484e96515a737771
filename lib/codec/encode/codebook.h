/* The codebook row nearest to eight weights, found by trying every row.
 *
 * A row's cost is that of its first half plus that of its second, and there are at most 81 different halves.
 * The rows are sorted by their second half, so a run of them needs one minimum each and then one addition.
 * The loop is unrolled over the constant table: the compiler then works out each half once, and no table or
 * index is left at run time. A first half's digits ride in the lowest bits of its cost. */
#ifndef GK_CODEC_ENCODE_CODEBOOK_H
#define GK_CODEC_ENCODE_CODEBOOK_H

#include "codec/encode/block.h"
#include "codec/tables/iq1_grid.h"
#include "codec/tables/iq2_grids.h"
#include "codec/tables/iq3_grids.h"

/* By digit. IQ1's are in eighths. */
GK_TABLE int8_t gk_iq1_levels[4] = { -8, 0, 8, 0 };
GK_TABLE int8_t gk_iq2_levels[4] = { 8, 25, 43, 0 };
GK_TABLE int8_t gk_iq3_xxs_levels[8] = { 4, 12, 20, 28, 36, 44, 52, 62 };
GK_TABLE int8_t gk_iq3_s_levels[8] = { 1, 3, 5, 7, 9, 11, 13, 15 };

struct gk_codebook {
    const uint64_t *rows_of_8;
    const uint32_t *rows_of_4;
    int rows;
    const int8_t *levels;
    int digit_shift; /* a row's byte, shifted right by this, is its level's digit */
};

/* Targets, what each one's error counts, and the scale. */
struct gk_query {
    gk_lane x[8], w[8], scale;
};

GK_CODEC struct gk_codebook gk_codebook_of(enum gk_levels levels)
{
    struct gk_codebook iq1 = { gk_iq1_grid, NULL, 2048, gk_iq1_levels, 0 };
    struct gk_codebook iq2_xxs = { gk_iq2_xxs_grid, NULL, 256, gk_iq2_levels, 4 };
    struct gk_codebook iq2_xs = { gk_iq2_xs_grid, NULL, 512, gk_iq2_levels, 4 };
    struct gk_codebook iq2_s = { gk_iq2_s_grid, NULL, 1024, gk_iq2_levels, 4 };
    struct gk_codebook iq3_xxs = { NULL, gk_iq3_xxs_grid, 256, gk_iq3_xxs_levels, 3 };
    struct gk_codebook iq3_s = { NULL, gk_iq3_s_grid, 512, gk_iq3_s_levels, 1 };

    return levels == GK_LEVELS_IQ2_XXS   ? iq2_xxs
           : levels == GK_LEVELS_IQ2_XS  ? iq2_xs
           : levels == GK_LEVELS_IQ2_S   ? iq2_s
           : levels == GK_LEVELS_IQ3_XXS ? iq3_xxs
           : levels == GK_LEVELS_IQ3_S   ? iq3_s
                                         : iq1;
}

GK_CODEC int gk_row_width(enum gk_levels levels)
{
    return levels == GK_LEVELS_IQ3_XXS || levels == GK_LEVELS_IQ3_S ? 4 : 8;
}

/* A half's digits fill a byte: four of 2 bits, or two of 4. */
GK_CODEC int gk_digit_bits(enum gk_levels levels)
{
    return 16 / gk_row_width(levels);
}

GK_CODEC int gk_half_digits(enum gk_levels levels, int row, int half)
{
    struct gk_codebook book = gk_codebook_of(levels);

    if (gk_row_width(levels) == 4) {
        uint32_t digits = book.rows_of_4[row] >> (16 * half + book.digit_shift) & 0x0707;
        return (int)((digits | digits >> 4) & 255);
    }

    uint32_t digits = (uint32_t)(book.rows_of_8[row] >> (32 * half + book.digit_shift)) & 0x03030303;
    return (int)(digits * 0x01041040u >> 24);
}

/* COSTS holds eight for each weight, by digit. */
GK_CODEC gk_lane gk_half_cost(enum gk_levels levels, const gk_lane *costs, int digits)
{
    if (gk_row_width(levels) == 4)
        return costs[digits & 15] + costs[8 + (digits >> 4)];
    return (costs[digits & 3] + costs[8 + (digits >> 2 & 3)]) +
           (costs[16 + (digits >> 4 & 3)] + costs[24 + (digits >> 6)]);
}

/* The nearest row's digits, the first lowest. */
GK_CODEC gk_lane_int gk_search_rows(enum gk_levels levels, const struct gk_query *query)
{
    const struct gk_codebook book = gk_codebook_of(levels);
    const int width = gk_row_width(levels), digits = width == 4 ? 8 : 3;
    const gk_lane worst = gk_all(0x1p127f);
    gk_lane costs[64], best = worst, best_digits = gk_all(0);
    gk_lane_int run_best = gk_lane_bits(worst);

    GK_UNROLL
    for (int i = 0; i < width; i++) {
        GK_UNROLL
        for (int digit = 0; digit < digits; digit++) {
            gk_lane miss = gk_fma(query->scale, gk_all(-(float)book.levels[digit]), query->x[i]);
            costs[8 * i + digit] = query->w[i] * miss * miss;
        }
    }
    GK_UNROLL_ROWS
    for (int row = 0; row < book.rows; row++) {
        int first = gk_half_digits(levels, row, 0), second = gk_half_digits(levels, row, 1);

        run_best = gk_min_int(run_best, (gk_lane_bits(gk_half_cost(levels, costs, first)) & ~255) | first);
        if (row + 1 == book.rows || gk_half_digits(levels, row + 1, 1) != second) {
            gk_lane cost = gk_lane_of_bits(run_best) + gk_half_cost(levels, costs + 4 * width, second);

            best_digits =
                gk_select(gk_less(cost, best), gk_lane_of_bits((run_best & 255) | second << 8), best_digits);
            best = gk_min(best, cost);
            run_best = gk_lane_bits(worst);
        }
    }
    return gk_lane_bits(best_digits);
}

/* One copy of each unrolled search, however many places call it. IQ1_M has IQ1_S's codebook. */
#define GK_CODEBOOKS(X) X(IQ1_S) X(IQ2_XXS) X(IQ2_XS) X(IQ2_S) X(IQ3_XXS) X(IQ3_S)

#define GK_DEFINE_SEARCH(name)                                      \
    GK_OUTLINED gk_lane_int gk_search_##name(struct gk_query query) \
    {                                                               \
        return gk_search_rows(GK_LEVELS_##name, &query);            \
    }
GK_CODEBOOKS(GK_DEFINE_SEARCH)
#undef GK_DEFINE_SEARCH

/* Writes the levels of the row nearest to the query's first gk_row_width weights. */
GK_CODEC void gk_nearest_row(enum gk_levels levels, struct gk_table table, struct gk_query query,
                             gk_lane *out)
{
    gk_lane_int digits = gk_lane_bits(gk_all(0));

#define GK_CALL_SEARCH(name)                                                        \
    if ((levels == GK_LEVELS_IQ1_M ? GK_LEVELS_IQ1_S : levels) == GK_LEVELS_##name) \
        digits = gk_search_##name(query);
    GK_CODEBOOKS(GK_CALL_SEARCH)
#undef GK_CALL_SEARCH

    /* The table repeats, so the next digit's bits do no harm. */
    GK_UNROLL
    for (int i = 0; i < gk_row_width(levels); i++)
        out[i] = gk_table_at(table, digits >> i * gk_digit_bits(levels));
}

GK_CODEC struct gk_table gk_codebook_table(enum gk_levels levels)
{
    return gk_table_of(gk_codebook_of(levels).levels, gk_row_width(levels) == 4 ? 8 : 4);
}

/* Where only seven signs are stored, the count of minus signs must be even. If it is odd, the weight that
 * loses least takes the wrong sign, and with it the lowest level. */
GK_CODEC void gk_make_signs_even(const gk_lane *x, const gk_lane *w, gk_lane lowest, gk_lane *signs)
{
    gk_lane parity = gk_all(1), least = gk_all(0x1p127f), cheapest = gk_all(0);

    GK_UNROLL
    for (int i = 0; i < 8; i++) {
        gk_lane wrong = gk_abs(x[i]) + lowest, right = gk_min(gk_abs(gk_abs(x[i]) - lowest), lowest);
        gk_lane loss = w[i] * (wrong * wrong - right * right);

        parity *= signs[i];
        cheapest = gk_select(gk_less(loss, least), gk_all((float)i), cheapest);
        least = gk_min(least, loss);
    }
    GK_UNROLL
    for (int i = 0; i < 8; i++)
        signs[i] *= gk_select(gk_less(gk_abs(cheapest - (float)i), gk_all(0.5f)), parity, gk_all(1));
}

/* IQ2 and IQ3: rows of magnitudes, and signs. */
GK_CODEC void gk_signed_rows(enum gk_levels levels, struct gk_table table, const gk_lane *x, const gk_lane *w,
                             gk_lane scale, gk_lane *codes)
{
    const int width = gk_row_width(levels);
    gk_lane signs[8];

    GK_UNROLL
    for (int i = 0; i < 8; i++)
        signs[i] = gk_signed_as(gk_all(1), x[i]);
    if (levels != GK_LEVELS_IQ2_S && levels != GK_LEVELS_IQ3_S)
        gk_make_signs_even(x, w, scale * (float)gk_codebook_of(levels).levels[0], signs);
    GK_UNROLL
    for (int first = 0; first < 8; first += width) {
        struct gk_query query;

        query.scale = scale;
        GK_UNROLL
        for (int i = 0; i < 8; i++) {
            query.x[i] = x[first + i % width] * signs[first + i % width];
            query.w[i] = w[first + i % width];
        }
        gk_nearest_row(levels, table, query, codes + first);
    }
    GK_UNROLL
    for (int i = 0; i < 8; i++)
        codes[i] *= signs[i];
}

/* IQ1: the nearest row when it is moved by SHIFT eighths. Returns its error. */
GK_CODEC gk_lane gk_shifted_row(struct gk_table table, const gk_lane *x, const gk_lane *w, gk_lane scale,
                                float shift, gk_lane *codes)
{
    struct gk_query query;
    gk_lane error = gk_all(0);

    query.scale = scale;
    GK_UNROLL
    for (int i = 0; i < 8; i++) {
        query.x[i] = x[i] - scale * shift;
        query.w[i] = w[i];
    }
    gk_nearest_row(GK_LEVELS_IQ1_S, table, query, codes);
    GK_UNROLL
    for (int i = 0; i < 8; i++) {
        codes[i] += shift;

        gk_lane miss = x[i] - scale * codes[i];
        error = gk_fma(w[i] * miss, miss, error);
    }
    return error;
}

/* IQ1: rows for PARTS parts that share a shift. */
GK_CODEC void gk_shifted_rows(int parts, struct gk_table table, const gk_lane *x, const gk_lane *w,
                              gk_lane scale, gk_lane *codes)
{
    gk_lane lowered[GK_HELD(4) * 8], gains[GK_HELD(4)];

    for (int p = 0; p < GK_HELD(parts); p++) {
        gains[p] = gk_shifted_row(table, x + 8 * p, w + 8 * p, scale, 1, codes + 8 * p);
        gains[p] -= gk_shifted_row(table, x + 8 * p, w + 8 * p, scale, -1, lowered + 8 * p);
    }

    gk_mask lower = gk_less(gk_all(0), gk_team_sum(gains, parts));
    GK_UNROLL
    for (int i = 0; i < GK_HELD(parts) * 8; i++)
        codes[i] = gk_select(lower, lowered[i], codes[i]);
}

/* The codes of a sub-block. */
GK_CODEC void gk_codebook_codes(struct gk_shape shape, struct gk_table table, const gk_lane *x,
                                const gk_lane *w, gk_lane scale, gk_lane *codes)
{
    if (shape.levels == GK_LEVELS_IQ1_S) {
        gk_shifted_rows(shape.sub_parts, table, x, w, scale, codes);
        return;
    }
    for (int at = 0; at < GK_HELD(shape.sub_parts) * 8; at += 8) {
        if (shape.levels == GK_LEVELS_IQ1_M)
            gk_shifted_rows(1, table, x + at, w + at, scale, codes + at);
        else
            gk_signed_rows(shape.levels, table, x + at, w + at, scale, codes + at);
    }
}

#endif
