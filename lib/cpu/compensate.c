/* Takes a step's worth of rows through all the steps of compensated rounding. Its rounding is in encode.c,
 * which has the one copy of the codebooks' searches. */
#include "base/util.h"
#include "codec/encode/recode.h"
#include "cpu/kernels.h"

GK_CODEC void gather_as(enum gk_search search, const struct gk_encoding *encoding,
                        const struct gk_encode_batch *batch, const uint32_t *cols, struct gk_step *step)
{
    for (int r = 0; r < (int)batch->rows; r++) {
        struct gk_row row = gk_batch_row(batch, (uint32_t)r);

        for (int j = 0; j < GK_STEP; j++)
            gk_gather(gk_shape_of(search), encoding, row, cols[j], step, j, r);
    }
}

static void gather(struct gk_encoding encoding, struct gk_encode_batch batch, const uint32_t *cols,
                   struct gk_step *step)
{
    switch (encoding.search) {
#define GATHER(name, ...)                                           \
    case GK_SEARCH_##name:                                          \
        gather_as(GK_SEARCH_##name, &encoding, &batch, cols, step); \
        break;
        GK_SEARCHES(GATHER)
        GATHER(FLAT_ROW, )
    }
}

void GK_FOR_THIS_ISA(gk_compensate)(const struct gk_task *task, const struct gk_encode_batch *batch,
                                    const float *decoded, struct gk_square *state)
{
    const struct gk_compensation *compensation = task->compensation;
    size_t squares = compensation->rank / GK_STEP;
    gk_add_product_fn *add_product = GK_FOR_THIS_ISA(gk_add_product);
    float entries[2 * GK_HALF_STEPS];
    _Alignas(64) struct gk_step step = { 0 };

    gk_fill_entries(gk_shape_of(task->encoding->search), task->encoding, 0, 1, entries);
    for (size_t at = 0; at < (size_t)batch->rows * batch->cols; at += GK_STEP)
        gk_prepare_groups(batch->weights + at, decoded + at, task->encoding->reach,
                          batch->groups + at / GK_GROUP_WEIGHTS);
    memset(state, 0, squares * sizeof *state);
    for (size_t n = 0; n < batch->cols / GK_STEP; n++) {
        const uint32_t *cols = compensation->order + n * GK_STEP;

        gather(*task->encoding, *batch, cols, &step);
        for (int j = 0; j < GK_STEP; j++)
            step.importance[j] = compensation->importance[cols[j]];
        step.targets = step.weights;
        for (size_t t = 0; n && t < squares; t++) {
            add_product(&state[t], &compensation->vectors[(n - 1) * squares + t], false, &step.values);
            add_product(&step.targets, &compensation->gains[n * squares + t], true, &state[t]);
        }
        GK_FOR_THIS_ISA(gk_recode)(task, entries, &compensation->carries[n], &step);
        for (uint32_t r = 0; r < batch->rows; r++)
            for (int j = 0; j < GK_STEP; j++)
                gk_scatter(&step, j, (int)r, &batch->codes[r * batch->cols + cols[j]]);
    }
    for (uint32_t r = 0; r < batch->rows; r++)
        gk_end_recoding(task->encoding, gk_batch_row(batch, r));
}
