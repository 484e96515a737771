/* Choosing the codes of one step's columns again, under the scales that the search found: see compensation.h.
 *
 * The lanes are spread across rows. A run of columns is aimed, chosen and settled, and its misses then move
 * the aim of the runs after it. */
#ifndef GK_CODEC_ENCODE_RECODE_H
#define GK_CODEC_ENCODE_RECODE_H

#include "codec/encode/compensation.h"
#include "codec/encode/search.h"

/* A weight that is off by no more than this share may have been on the grid before it was rounded to BF16. */
#define GK_EXACT_SHARE 0x1p-8f

/* Each square is by column, then by row. A value is scale * (level + shift) - offset. */
struct gk_step {
    struct gk_square weights, scales, offsets;
    struct gk_square shifts;  /* for a trellis, its bank */
    struct gk_square targets; /* in; then what is left of them by the values */
    struct gk_square values;  /* the aim; then the value; out: what is left of the weight */
    struct gk_square codes;   /* in: how far the aim may go; out: void where the scale is 0 */
    float importance[GK_STEP];
};

/* Weights that are on the grid already keep their codes. The others are aimed no further from where they
 * are than REACH times their root mean square, so that every block still looks like its source. They are
 * judged GK_STEP at a time, which cuts no run. */
GK_CODEC void gk_prepare_groups(const float *weights, const float *decoded, float reach,
                                struct gk_group_fit *groups)
{
    float squares = 0;
    int misses = 0;

    GK_UNROLL
    for (int i = 0; i < GK_STEP; i++) {
        squares = fmaf(weights[i], weights[i], squares);
        misses += fabsf(weights[i] - decoded[i]) > GK_EXACT_SHARE * fabsf(weights[i]);
    }
    groups[0].is_exact = groups[1].is_exact = !misses;
    groups[0].importance = groups[1].importance = reach * sqrtf(squares * (1.0f / GK_STEP));
}

/* Puts column COL of ROW at place J, R of the step. SHAPE is the search's. */
GK_CODEC void gk_gather(struct gk_shape shape, const struct gk_encoding *encoding, struct gk_row row,
                        uint32_t col, struct gk_step *step, int j, int r)
{
    const struct gk_group_fit *fit = &row.groups[col / GK_GROUP_WEIGHTS];
    const bool has_row_scale = encoding->search == GK_SEARCH_FLAT_ROW || gk_is_under_row(shape);
    float scale = (has_row_scale ? row.groups : fit)->scale / encoding->unit, offset = 0, shift = 0;

    if (shape.levels == GK_LEVELS_TRELLIS)
        scale *= gk_trellis_multiplier(encoding, row.groups[col / 32 * GK_SUB_BLOCK_GROUPS].sub_scale);
    else if (gk_is_nested(shape))
        scale *= (float)(encoding->odd ? 2 * fit->sub_scale + 1 : fit->sub_scale);
    if (shape.levels == GK_LEVELS_OFFSET)
        offset = gk_is_nested(shape) ? fit->min_scale * (float)fit->sub_min : fit->min_scale;
    if (gk_may_shift(shape))
        shift = (float)fit->sub_min * encoding->shift;
    if (shape.levels == GK_LEVELS_IQ1_S)
        shift = (row.codes[col] & 7) == 1 ? 1.0f : -1.0f;
    if (shape.levels == GK_LEVELS_TRELLIS && encoding->trellis.banks > 1)
        shift = (float)(row.codes[col - col % 4 + 1] < 0);
    step->weights.at[j][r] = row.weights[col];
    step->scales.at[j][r] = fit->is_exact ? 0 : scale;
    step->offsets.at[j][r] = fit->is_exact ? -row.weights[col] : offset;
    step->shifts.at[j][r] = shift;
    step->codes.at[j][r] = fit->importance;
}

GK_CODEC void gk_scatter(const struct gk_step *step, int j, int r, int8_t *code)
{
    if (step->scales.at[j][r] != 0)
        *code = (int8_t)step->codes.at[j][r];
}

/* In these, R is the row of the first lane. */
GK_CODEC gk_lane gk_column(const struct gk_square *square, int j, int r)
{
    return gk_load_across(&square->at[j][r]);
}

GK_CODEC void gk_set_column(struct gk_square *square, int j, int r, gk_lane value)
{
    gk_put_across(&square->at[j][r], value);
}

GK_CODEC void gk_aim_run(struct gk_step *step, const struct gk_square *carries, int first, int width, int r)
{
    for (int j = first; j < first + width; j++) {
        gk_lane aim = gk_column(&step->targets, j, r), weight = gk_column(&step->weights, j, r),
                reach = gk_column(&step->codes, j, r);

        GK_UNROLL_BY_4
        for (int i = 0; i < first; i++)
            aim = gk_fma(gk_all(carries->at[j][i]), gk_column(&step->targets, i, r), aim);
        aim = gk_min(gk_max(aim, weight - reach), weight + reach);
        gk_set_column(&step->values, j, r, aim + gk_column(&step->offsets, j, r));
    }
}

/* Replaces the run's aims with their levels. LEVELS is a constant, and not a trellis. */
GK_CODEC void gk_choose_run(enum gk_levels levels, const struct gk_encoding *encoding, const float *entries,
                            struct gk_step *step, int first, int r)
{
    const int width = GK_RUN_WIDTH(levels);
    const struct gk_shape shape = { levels, width, 1, 1 };
    const struct gk_table table =
        gk_has_codebook(shape) ? gk_codebook_table(levels) : gk_table_of(gk_iq4_values, 16);
    gk_lane scale = gk_column(&step->scales, first, r), shift = gk_column(&step->shifts, first, r);
    gk_lane inverse = gk_divide(gk_all(1), scale, gk_all(0)), x[32], w[32], found[32];
    const struct gk_sub_block sub = { shape, encoding, table, x, w, entries, shift };

    GK_UNROLL_WEIGHTS
    for (int i = 0; i < width; i++) {
        x[i] = gk_column(&step->values, first + i, r) * inverse;
        w[i] = gk_all(step->importance[first + i]);
        if (levels == GK_LEVELS_IQ1_S)
            x[i] -= shift;
    }
    if (levels == GK_LEVELS_IQ1_S)
        gk_shifted_row(table, x, w, gk_all(1), 0, found);
    else if (levels == GK_LEVELS_TABLE)
        found[0] = gk_lookup(entries, gk_half_step(x[0], gk_all(1), shift));
    else if (width == 1)
        found[0] = gk_level(&sub, x[0], gk_all(1), true);
    else
        gk_choose_together(&sub, gk_all(1), gk_all(1), found);
    GK_UNROLL_WEIGHTS
    for (int i = 0; i < width; i++) {
        gk_lane level = (gk_has_table(shape) ? gk_entry_value(found[i]) : found[i]) + shift;

        gk_set_column(&step->values, first + i, r, level);
        gk_set_column(&step->codes, first + i, r, gk_has_table(shape) ? gk_entry_index(found[i]) : level);
    }
}

/* The same for the single row R, and for a run of the trellis's own WIDTH, since its search takes all lanes.
 */
GK_CODEC void gk_choose_trellis_run(int width, const struct gk_encoding *encoding,
                                    const struct gk_trellis_book *book, struct gk_step *step, int first,
                                    int r)
{
    const float scale = step->scales.at[first][r];
    const struct gk_aim aim = { 0, 0, (int)step->shifts.at[first][r], 1, { 1, 1, 1, 1 }, 1 };
    float x[8], w[8], scores[GK_TRELLIS_SCALES] = { 0 };
    uint16_t points[GK_TRELLIS_SCALES * 8];
    int signs = 0;

    GK_UNROLL
    for (int i = 0; i < width; i++) {
        x[i] = fabsf(scale) < 0x1p-110f ? 0 : step->values.at[first + i][r] / scale;
        w[i] = step->importance[first + i];
    }

    const struct gk_trellis_job job = { x, w, NULL, NULL, book };
    gk_search_run(width, encoding, &job, &aim, 0, scores, points);
    gk_await_lanes();
    if (gk_part_number(0) != 0)
        return;
    GK_UNROLL
    for (int i = 0; i < width; i++) {
        float level = gk_point_value(book, width, points[0], i);

        step->values.at[first + i][r] = encoding->trellis.is_unsigned && x[i] < 0 ? -level : level;
        step->codes.at[first + i][r] = 0;
        signs |= (x[i] < 0) << i;
    }
    step->codes.at[first][r] = (int8_t)book->indices[points[0]];
    step->codes.at[first + 1][r] = (int8_t)(book->indices[points[0]] >> 8);
    step->codes.at[first + 2][r] = (int8_t)signs;
}

GK_CODEC void gk_choose_trellis_runs(const struct gk_encoding *encoding, const struct gk_trellis_book *book,
                                     struct gk_step *step, int first, int r)
{
    if (encoding->trellis.width == 8) {
        gk_choose_trellis_run(8, encoding, book, step, first, r);
        return;
    }
    GK_NO_UNROLL
    for (int half = 0; half < 2; half++)
        gk_choose_trellis_run(4, encoding, book, step, first + 4 * half, r);
}

GK_CODEC void gk_settle_run(struct gk_step *step, int first, int width, int r)
{
    for (int j = first; j < first + width; j++) {
        gk_lane value =
            gk_column(&step->scales, j, r) * gk_column(&step->values, j, r) - gk_column(&step->offsets, j, r);

        gk_set_column(&step->targets, j, r, gk_column(&step->targets, j, r) - value);
        gk_set_column(&step->values, j, r, gk_column(&step->weights, j, r) - value);
    }
}

/* Q8_KV's rows keep the sum of their codes. */
GK_CODEC void gk_end_recoding(const struct gk_encoding *encoding, struct gk_row row)
{
    if (encoding->search == GK_SEARCH_FLAT_ROW)
        row.groups->min_scale = (float)gk_sum_codes(row.codes, (int)row.cols);
}

#endif
