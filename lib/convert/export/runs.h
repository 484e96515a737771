/* The order in which a folder's weights are made. The model's tensors are read as they lie, so that the
 * device decodes them all, and their weights are then put where opening the folder would find them. */
#ifndef GK_CONVERT_EXPORT_RUNS_H
#define GK_CONVERT_EXPORT_RUNS_H

#include "format/hf/export/contents.h"

/* A part of one of the folder's tensors whose weights come in another order than whole rows, as in a
 * transposed matrix. It is put together in memory. */
struct gk_stage {
    size_t tensor;
    uint64_t first, end; /* weights */
    size_t width;        /* of a weight */
    uint64_t stride;     /* if it is simply transposed, the length of its rows; otherwise 0 */

    uint8_t *bytes;
    uint64_t awaited;      /* weights */
    size_t taken, written; /* bytes */
};

#define GK_NO_STAGE SIZE_MAX

/* Some rows of a transfer. The runs of a stage follow each other, and the stages are in order. */
struct gk_run {
    const struct gk_transfer *transfer;
    uint64_t first_row, rows;
    size_t stage;
    struct gk_stage span; /* that its own weights reach over */
};

struct gk_runs {
    struct gk_buffer runs, stages;
};

/* *OUT is zeroed, and its buffers need freeing even on failure. */
int gk_plan_runs(const struct gk_contents *contents, struct gk_runs *out, struct gk_error *err);

/* How far from a row's first weight the one in COL goes. It is the same in every row. */
int64_t gk_column_step(const struct gk_tensor *view, uint64_t col);

#endif
