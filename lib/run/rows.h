/* Jobs see every tensor as rows in the GGUF layout. This is where tiles turn into those. */
#ifndef GK_RUN_ROWS_H
#define GK_RUN_ROWS_H

#include "run/pipeline.h"

/* Of a window within one matrix. */
static inline struct gk_repacking gk_repacking_of(const struct gk_type *type, struct gk_window window,
                                                  enum gk_layout to)
{
    return (struct gk_repacking){ type, window.rows, window.cols, 1, to };
}

/* A window of a tiled tensor must be within one matrix. */
int gk_read_rows(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                 struct gk_reader *reader, uint8_t *out, struct gk_error *err);

/* The same into the worker's slot's input, where the back end may help. The slot's output is lost. */
int gk_read_rows_to_slot(const struct gk_model *model, const struct gk_tensor *tensor,
                         struct gk_window window, struct gk_worker *worker, struct gk_error *err);

#endif
