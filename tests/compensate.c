/* Compensated rounding: its gains are the textbook's, it lowers the error that counts in every type, and
 * every back end gives the same bytes. */
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "model/header.h"
#include "synth.h"
#include "synth_moments.h"
#include "tap.h"

#define ROWS 37 /* a whole step of rows, and some more */
#define COLS 512
#define RANK 64
#define WEIGHTS ((size_t)ROWS * COLS)

static float weights[WEIGHTS], decoded[WEIGHTS];
static struct rig reference;

static void decode(const struct gk_type *type, const uint8_t *bytes, float *out)
{
    struct gk_task task = gk_f32_task(type, ROWS, COLS, 1);

    if (!gk_cpu_decode(&task, bytes, out))
        bail_out("an output is not finite");
}

static struct gk_damped_moments moments;

/* The mean over the rows of e'He. */
static double cost_of(const struct gk_type *type, const uint8_t *bytes)
{
    double cost = 0;

    decode(type, bytes, decoded);
    for (size_t at = 0; at < WEIGHTS; at += COLS) {
        for (size_t t = 0; t < RANK; t++) {
            double along = 0;

            for (size_t col = 0; col < COLS; col++)
                along += (double)moments.vectors[t * COLS + col] * (weights[at + col] - decoded[at + col]);
            cost += along * along;
        }
        for (size_t col = 0; col < COLS; col++)
            cost += moments.diagonal[col] * pow(weights[at + col] - decoded[at + col], 2);
    }
    return cost / ROWS;
}

/* With dense elimination from the last column to the first, each pivot is a column's importance. */
static bool has_textbook_importances(const struct gk_compensation *compensation)
{
    static double dense[COLS][COLS];
    const uint32_t *order = compensation->order;
    bool agrees = true;

    for (size_t i = 0; i < COLS; i++) {
        dense[i][i] = moments.diagonal[order[i]];
        for (size_t j = 0; j <= i; j++)
            for (size_t t = 0; t < RANK; t++)
                dense[i][j] +=
                    (double)moments.vectors[t * COLS + order[i]] * moments.vectors[t * COLS + order[j]];
    }
    for (size_t k = COLS; k-- > 0;) {
        agrees &= fabs(compensation->importance[order[k]] / dense[k][k] - 1) < 1e-3;
        agrees &= !k || moments.importance[order[k]] <= moments.importance[order[k - 1]];
        for (size_t i = 0; i < k; i++)
            for (size_t j = 0; j <= i; j++)
                dense[i][j] -= dense[k][i] * dense[k][j] / dense[k][k];
    }
    return agrees;
}

static void check_factor(void)
{
    struct gk_compensation compensation = synth_compensation(&moments, COLS, RANK, 1);

    ok(has_textbook_importances(&compensation),
       "the order and the importances are those of dense elimination");
    free(compensation.gains);
}

/* Leaves the bytes in the rig's output. */
static void compensate(struct rig *rig, const struct gk_type *type, const float *from)
{
    struct gk_encoding encoding = gk_encoding_of(gk_id_of(type), GK_EFFORT_FAST);
    struct gk_compensation compensation =
        synth_compensation(&moments, COLS, RANK, gk_run_width(encoding.search));

    rig_compensate(rig, type, &encoding, from, &compensation, ROWS);
    free(compensation.gains);
}

static double plain_cost(const struct gk_type *type)
{
    struct gk_encoding encoding = gk_encoding_of(gk_id_of(type), GK_EFFORT_FAST);

    rig_encode(&reference, type, &encoding, weights, moments.importance, ROWS, COLS);
    return cost_of(type, reference.slot->output);
}

static bool sums_are_right(const uint8_t *row)
{
    bool are_right = true;

    for (size_t n = 0; n < ROWS; n++, row += gk_row_bytes(gk_type_by_id(GK_TYPE_Q8_KV), COLS)) {
        int32_t sum;

        memcpy(&sum, row + 4, sizeof sum);
        for (size_t col = 0; col < COLS; col++)
            sum -= (int8_t)row[8 + col];
        are_right &= sum == 0;
    }
    return are_right;
}

static void check_gains(void)
{
    const struct gk_type *type;

    for (size_t i = 0; (type = gk_type_at(i)); i++) {
        if (!gk_is_quantized(type))
            continue;

        double plain = plain_cost(type);
        compensate(&reference, type, weights);

        double share = cost_of(type, reference.slot->output) / plain;
        ok(share < (type->block_bytes * 2 > type->block_weights ? 0.1 : 0.4),
           "%s: the error is %.2f of that under importances alone", type->name, share);
        if (type->id == GK_TYPE_Q8_KV)
            ok(sums_are_right(reference.slot->output), "and each row has the sum of its new codes");
    }
}

/* Every other 256 weights are put on the type's grid, so that errors go by them. */
static void check_grids(void)
{
    static const enum gk_type_id types[] = { GK_TYPE_Q4_0, GK_TYPE_Q8_0, GK_TYPE_TQ2_0, GK_TYPE_MXFP4,
                                             GK_TYPE_Q1_0 };
    static float mixed[WEIGHTS];

    for (size_t i = 0; i < GK_COUNT(types); i++) {
        const struct gk_type *type = gk_type_by_id(types[i]);
        size_t moved = 0;

        plain_cost(type);
        for (size_t at = 0; at < WEIGHTS; at++)
            mixed[at] = at / 256 % 2 ? decoded[at] : weights[at];
        compensate(&reference, type, mixed);
        decode(type, reference.slot->output, decoded);
        for (size_t at = 0; at < WEIGHTS; at++)
            moved += at / 256 % 2 && decoded[at] != mixed[at];
        ok(!moved, "%s: weights on the grid stay there, beside others that are not", type->name);
    }
}

/* Rows of zeros, of faint weights, with one outlier, and on a grid. */
static void check_same_bytes(struct rig *rig)
{
    static float odd[WEIGHTS];
    const struct gk_type *type;
    bool are_same = true;

    memcpy(odd, weights, sizeof odd);
    for (size_t col = 0; col < COLS; col++) {
        odd[col] = 0;
        odd[COLS + col] *= 1e-6f;
        odd[2 * COLS + col] = col == 77 ? 300 : odd[2 * COLS + col];
        odd[3 * COLS + col] = col < 288 ? (float)((int)(col % 3) - 1) / 32 : odd[3 * COLS + col];
    }
    for (size_t i = 0; (type = gk_type_at(i)); i++) {
        if (!gk_is_quantized(type))
            continue;
        compensate(&reference, type, odd);
        compensate(rig, type, odd);
        if (memcmp(rig->slot->output, reference.slot->output, ROWS * gk_row_bytes(type, COLS)) != 0) {
            diag("%s differs", type->name);
            are_same = false;
        }
    }
    ok(are_same, "%s: every type has the same bytes", rig->name);
}

int main(void)
{
    uint64_t state = 7;

    for (size_t at = 0; at < WEIGHTS; at++)
        weights[at] = synth_weight(&state);
    moments = synth_moments(COLS, RANK);
    reference = rig_open("cpu");
    check_factor();
    check_gains();
    check_grids();
    for_each_rig(check_same_bytes);
    rig_close(&reference);
    free(moments.importance);
    return done_testing();
}
