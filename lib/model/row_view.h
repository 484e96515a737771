/* A tensor whose rows are picked from others of its type and row length. That is how one is permuted, split
 * from a fused tensor, or stacked from a tensor for each expert. */
#ifndef GK_MODEL_ROW_VIEW_H
#define GK_MODEL_ROW_VIEW_H

#include "model/tensor.h"

/* ROWS rows of one source, which follow each other in the view too. */
struct gk_row_run {
    size_t source;
    uint64_t row, rows;
};

/* The run that starts at the view's row ROW, which is at least one row long. */
typedef struct gk_row_run gk_pick_rows_fn(const struct gk_tensor *tensor, uint64_t parameter, uint64_t row);

/* Makes TENSOR, which has its name and shape, such a view. The sources are copied, and their names must last
 * as long as the model. */
int gk_make_row_view(struct gk_model *model, struct gk_tensor *tensor, const struct gk_tensor *sources,
                     size_t count, gk_pick_rows_fn *pick, uint64_t parameter, struct gk_error *err);

/* The sources one after another. */
gk_pick_rows_fn gk_pick_stacked;

/* The one source from its row PARAMETER on. */
gk_pick_rows_fn gk_pick_from;

/* The one source, in heads of PARAMETER rows, with the two halves of each head interleaved. */
gk_pick_rows_fn gk_pick_interleaved;

#endif
