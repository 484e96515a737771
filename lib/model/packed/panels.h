/* GPTQ and AWQ store their codes transposed, so a chunk's rows lie in thousands of short pieces. The threads
 * that read neighbouring chunks therefore transpose a panel of many rows together, in long reads, and each
 * copies its own rows from that. */
#ifndef GK_MODEL_PACKED_PANELS_H
#define GK_MODEL_PACKED_PANELS_H

#include "model/tensor.h"

struct gk_panels;

/* They belong to the model, and serve all its matrices. NULL if memory ran out. */
struct gk_panels *gk_make_panels(struct gk_model *model);

/* As gk_tensor_read, for whole rows of a view from gk_view_transpose. */
int gk_read_by_panels(struct gk_panels *panels, const struct gk_model *model, const struct gk_tensor *tensor,
                      struct gk_window window, struct gk_reader *reader, uint8_t *out, struct gk_error *err);

#endif
