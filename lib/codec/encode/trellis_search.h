/* The trellis types' passes 1 and 3: see row_search.h.
 *
 * A run of weights is compared with the points in its own cell of the book, and in those across the nearest
 * edges. The lanes are spread across points. Two sums give a point's error at any scale, so one visit serves
 * several sub-scales. A sub-block has a warp on the GPU. */
#ifndef GK_CODEC_ENCODE_TRELLIS_SEARCH_H
#define GK_CODEC_ENCODE_TRELLIS_SEARCH_H

#include "codec/encode/scale_search.h"
#include "codec/trellis.h"

#define GK_TRELLIS_SCALES 4 /* tried in one visit */
#define GK_MOST_EDGES 5     /* that may be crossed, so that up to 32 cells are visited */

/* Scales that are nearer than this share find the same points. */
#define GK_LEAST_SCALE_STEP 0.06f

/* Pass 1, which needs no search: points have a known spread, and few of them reach far. */
GK_CODEC void gk_guess_trellis_scales(struct gk_shape shape, const struct gk_encoding *encoding,
                                      struct gk_search_block *block)
{
    for (int s = 0; s < gk_held_sub_blocks(shape); s++) {
        struct gk_sub_block sub = gk_sub_block_of(shape, encoding, block, s);
        gk_lane total = gk_all(0), squares = gk_all(0);

        GK_UNROLL_WEIGHTS
        for (int i = 0; i < shape.weights; i++) {
            total += sub.w[i];
            squares = gk_fma(sub.w[i] * sub.x[i], sub.x[i], squares);
        }
        block->carried[s][0] = gk_sqrt(squares / total) * (1 / encoding->scan_from) +
                               gk_extreme_weight(&sub) * (1 / encoding->scan_to);
        block->carried[s][1] = total;
    }
}

/* A sub-block, as pass 2 left it. */
struct gk_trellis_job {
    const float *x, *w;
    int8_t *codes;
    struct gk_group_fit *fit;
    const struct gk_trellis_book *book;
};

/* Neighbouring sub-scales of one sign. */
struct gk_aim {
    int first, stride, bank;
    float sign;                      /* that the weights are turned by, so that the scales are positive */
    float scales[GK_TRELLIS_SCALES]; /* with the row's */
    float middle;
};

/* Sub-scale N, counted from the lowest. */
GK_CODEC float gk_trellis_multiplier(const struct gk_encoding *encoding, int n)
{
    return encoding->value_bits ? (float)gk_iq4_values[n] : encoding->sub_low + (float)n;
}

/* Visits take each sign and bank in turn. Those that share both lie side by side around the wanted scale. */
GK_CODEC struct gk_aim gk_aim_of(const struct gk_encoding *encoding, const struct gk_group_fit *fit,
                                 int visit)
{
    const int count = encoding->value_bits ? 16 : (int)(encoding->sub_high - encoding->sub_low) + 1;
    const int signs = encoding->trellis.is_unsigned ? 1 : 2, kinds = signs * encoding->trellis.banks;
    const int lowest = visit % signs ? 0 : count - count / signs, end = lowest + count / signs;
    const bool negative = visit % signs;
    float row_scale = fit->min_scale, wanted = fit->scale / fabsf(row_scale);
    int above = lowest;
    struct gk_aim aim;

    for (int step = count / 2; step; step /= 2)
        if (above + step <= end &&
            gk_trellis_multiplier(encoding, above + step - 1) < (negative ? -wanted : wanted))
            above += step;
    aim.stride = count > 16 ? 1 + (int)(fminf(wanted, 64) * GK_LEAST_SCALE_STEP) : 1;

    const int window = GK_TRELLIS_SCALES * aim.stride,
              span = (encoding->spent.scan + kinds - 1) / kinds * window;
    aim.first = above - span / 2 + aim.stride / 2;
    aim.first = aim.first + span - aim.stride >= end ? end - 1 - span + aim.stride : aim.first;
    aim.first = (aim.first < lowest ? lowest : aim.first) + visit / kinds * window;
    aim.bank = visit / signs % encoding->trellis.banks;
    aim.sign = negative == (row_scale < 0) ? 1.0f : -1.0f;
    GK_UNROLL
    for (int k = 0; k < GK_TRELLIS_SCALES; k++)
        aim.scales[k] = fabsf(row_scale * gk_trellis_multiplier(encoding, aim.first + k * aim.stride));
    aim.middle = 0.5f * (aim.scales[1] + aim.scales[2]);
    return aim;
}

/* A run's own cell, and what crossing each of the nearest edges adds to that. */
struct gk_route {
    int home, steps[GK_MOST_EDGES];
};

GK_CODEC struct gk_route gk_route_of(int width, bool is_unsigned, const float *y, const float *w, float scale)
{
    const int bits = 8 / width;
    const float quartile = GK_TRELLIS_QUARTILE * scale;
    struct gk_route route;
    uint32_t edges[8], nearest = 0; /* each one's cost, over its dimension and direction */

    route.home = 0;
    GK_UNROLL
    for (int i = 0; i < width; i++) {
        float edge = is_unsigned ? quartile : 0;
        int bin = y[i] >= edge;

        if (bits == 2) {
            bin += (y[i] >= -quartile) + (y[i] >= quartile);
            edge = 2 * fabsf(y[i]) < quartile ? 0 : y[i] < 0 ? -quartile : quartile;
        }

        bool upward = y[i] < edge;
        route.home = route.home << bits | bin;
        edges[i] =
            ((gk_float_bits(w[i] * (y[i] - edge) * (y[i] - edge)) & ~15u) | (uint32_t)(2 * i + upward)) + 16;
    }
    GK_UNROLL
    for (int rank = 0; rank < GK_MOST_EDGES; rank++) {
        uint32_t next = UINT32_MAX;

        GK_UNROLL
        for (int i = 0; i < width; i++)
            next = edges[i] > nearest && edges[i] < next ? edges[i] : next;
        nearest = next;
        route.steps[rank] =
            rank < width ? (next & 1 ? 1 : -1) * (1 << bits * (width - 1 - (int)(next >> 1 & 7))) : 0;
    }
    return route;
}

/* The bits of N say which edges are crossed. Counting so takes the cells roughly from near to far. */
GK_CODEC int gk_cell_on_route(const struct gk_route *route, int n)
{
    int cell = route->home;

    GK_UNROLL
    for (int rank = 0; rank < GK_MOST_EDGES; rank++)
        cell += n >> rank & 1 ? route->steps[rank] : 0;
    return cell;
}

GK_CODEC const int32_t *gk_point_words(const struct gk_trellis_book *book, int width, int point)
{
    return book->words + (point & ~31) * (width / 4) + (point & 31);
}

GK_CODEC float gk_point_value(const struct gk_trellis_book *book, int width, int point, int i)
{
    return (float)((gk_point_words(book, width, point)[i / 4 * 32] >> i % 4 * 8 & 255) - GK_TRELLIS_BIAS);
}

/* For each of the aim's scales: adds the score of the run's nearest point to SCORES, and puts its place in
 * POINTS. Ties go to the first that is visited, however many lanes there are. */
GK_CODEC void gk_search_run(int width, const struct gk_encoding *encoding, const struct gk_trellis_job *job,
                            const struct gk_aim *aim, int run, float *scores, uint16_t *points)
{
    const int cell_points = encoding->trellis.points / GK_TRELLIS_CELLS,
              bank = aim->bank * encoding->trellis.points;
    gk_lane best[GK_TRELLIS_SCALES], best_turn[GK_TRELLIS_SCALES], turn = gk_lane_numbers();
    float y[8], w[8], wy[8], per_point = 1 / (float)cell_points;

    GK_UNROLL
    for (int i = 0; i < width; i++) {
        float x = job->x[run * width + i];

        y[i] = encoding->trellis.is_unsigned ? fabsf(x) : aim->sign * x;
        w[i] = job->w[run * width + i];
        wy[i] = -2 * w[i] * y[i];
    }
    GK_UNROLL
    for (int k = 0; k < GK_TRELLIS_SCALES; k++)
        best[k] = best_turn[k] = gk_all(0x1p127f);

    struct gk_route route = gk_route_of(width, encoding->trellis.is_unsigned, y, w, aim->middle);
    GK_NO_UNROLL
    for (int n = 0; n < encoding->spent.reach; n++) {
        const int start = bank + gk_cell_on_route(&route, n) * cell_points;

        for (int point = start; point < start + cell_points; point += GK_ABREAST, turn += (float)GK_ABREAST) {
            const int32_t *words = gk_point_words(job->book, width, point);
            gk_lane qq = gk_all(0), qy = gk_all(0);

            GK_UNROLL
            for (int i = 0; i < width; i++) {
                gk_lane value = gk_byte_across(words + i / 4 * 32, i % 4, GK_TRELLIS_BIAS);

                qq = gk_fma(value * w[i], value, qq);
                qy = gk_fma(value, gk_all(wy[i]), qy);
            }
            GK_UNROLL
            for (int k = 0; k < GK_TRELLIS_SCALES; k++) {
                gk_lane score = gk_fma(qq, gk_all(aim->scales[k]), qy);

                best_turn[k] = gk_select(gk_less(score, best[k]), turn, best_turn[k]);
                best[k] = gk_min(best[k], score);
            }
        }
    }
    GK_UNROLL
    for (int k = 0; k < GK_TRELLIS_SCALES; k++) {
        float least = gk_least_across(best[k]);
        int won =
            (int)gk_least_across(gk_select(gk_less(gk_all(least), best[k]), gk_all(0x1p127f), best_turn[k]));

        scores[k] += aim->scales[k] * least;
        points[8 * k + run] =
            (uint16_t)(bank + gk_cell_on_route(&route, (int)((float)won * per_point)) * cell_points +
                       (won & (cell_points - 1)));
    }
}

/* In place of its codes, a run has its index and then its signs. */
GK_CODEC void gk_record_points(int width, const struct gk_encoding *encoding,
                               const struct gk_trellis_job *job, const uint16_t *points, int sub_scale)
{
    float multiplier = gk_trellis_multiplier(encoding, sub_scale), qx = 0, qq = 0;

    for (int run = 0; run < 32 / width; run++) {
        int signs = 0;

        for (int i = 0; i < width; i++) {
            float value = gk_point_value(job->book, width, points[run], i);
            float x = job->x[run * width + i], weighted = job->w[run * width + i] * value;

            qx += weighted * (encoding->trellis.is_unsigned ? fabsf(x) : x);
            qq += weighted * value;
            signs |= (x < 0) << i;
        }
        job->codes[run * width] = (int8_t)job->book->indices[points[run]];
        job->codes[run * width + 1] = (int8_t)(job->book->indices[points[run]] >> 8);
        job->codes[run * width + 2] = (int8_t)signs;
    }
    job->fit->scale = multiplier * qx;
    job->fit->min_scale = multiplier * multiplier * qq;
    job->fit->sub_scale = (int8_t)sub_scale;
}

/* Pass 3. WIDTH is the trellis's, as a constant. */
GK_CODEC void gk_search_trellis(int width, const struct gk_encoding *encoding,
                                const struct gk_trellis_job *job)
{
    uint16_t points[GK_TRELLIS_SCALES * 8], best_points[8] = { 0 };
    float best = 0x1p127f;
    int best_sub_scale = 0;

    GK_NO_UNROLL
    for (int visit = 0; visit < encoding->spent.scan; visit++) {
        struct gk_aim aim = gk_aim_of(encoding, job->fit, visit);
        float scores[GK_TRELLIS_SCALES] = { 0 };

        GK_NO_UNROLL
        for (int run = 0; run < 32 / width; run++)
            gk_search_run(width, encoding, job, &aim, run, scores, points);
        GK_UNROLL
        for (int k = 0; k < GK_TRELLIS_SCALES; k++) {
            if (scores[k] < best) {
                best = scores[k];
                best_sub_scale = aim.first + k * aim.stride;
                memcpy(best_points, points + 8 * k, sizeof best_points);
            }
        }
    }
    if (gk_part_number(0) == 0)
        gk_record_points(width, encoding, job, best_points, best_sub_scale);
}

#endif
