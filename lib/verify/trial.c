#include "verify/trial.h"

#include <stdlib.h>

#include "base/error.h"

static int open_trial(struct gk_trial *trial, struct gk_error *err)
{
    if (!trial->backend)
        GK_TRY(gk_cpu_open(NULL, 1, &trial->backend, err));
    return trial->slot ? 0 : trial->backend->open_slot(trial->backend, &trial->slot, err);
}

static void skew(const struct gk_task *task, bool for_small, const uint8_t *row, float *importance)
{
    struct gk_task decoding = gk_f32_task(task->from, 1, task->cols, 1);

    gk_cpu_decode(&decoding, row, importance);

    double mean_square = gk_cpu_distance(importance, importance, NULL, 1, task->cols).norm / task->cols;
    for (uint32_t col = 0; col < task->cols; col++)
        importance[col] =
            ((double)importance[col] * importance[col] < mean_square / 4) == for_small ? 1.0f : 0.0f;
}

int gk_trial_run(struct gk_trial *trial, enum gk_trial_kind kind, struct gk_comparison comparison,
                 const uint8_t *row, const struct gk_row_findings **out, struct gk_error *err)
{
    struct gk_encoding encoding = gk_encoding_of(gk_id_of(comparison.type), GK_EFFORT_DEFAULT);
    struct gk_task task = { .from = comparison.reference_type,
                            .to = comparison.type,
                            .rows = 1,
                            .cols = comparison.cols,
                            .factor = comparison.reference_factor / comparison.factor,
                            .encoding = &encoding,
                            .has_importance = kind != GK_TRIAL_PLAIN };
    size_t row_bytes = gk_row_bytes(task.from, task.cols);
    struct gk_outcome outcome;
    struct gk_findings *findings;

    *out = NULL;
    GK_TRY(open_trial(trial, err));
    memcpy(trial->slot->input, row, row_bytes);
    if (task.has_importance)
        skew(&task, kind == GK_TRIAL_FOR_SMALL, row, trial->slot->importance);
    GK_TRY(trial->backend->convert(trial->slot, &task, &outcome, err));
    if (outcome.refused)
        return 0;
    memcpy(trial->slot->input, trial->slot->output, gk_row_bytes(task.to, task.cols));
    memcpy(trial->slot->output, row, row_bytes);
    comparison.rows = 1;
    comparison.kernels = 0;
    comparison.has_importance = false;
    GK_TRY(trial->backend->compare(trial->slot, &comparison, &findings, err));
    *out = findings ? findings->rows : NULL;
    return 0;
}

void gk_trial_close(struct gk_trial *trial)
{
    if (trial->slot)
        trial->backend->close_slot(trial->slot);
    free(trial->backend);
}
