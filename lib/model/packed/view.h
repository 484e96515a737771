/* A packed matrix as a tensor. It is read as F32, or as the blocks of a type that holds it: see blocks.h. */
#ifndef GK_MODEL_PACKED_VIEW_H
#define GK_MODEL_PACKED_VIEW_H

#include "model/packed/packing.h"

/* Makes *OUT the F32 view, under the name of the codes. The caller sees to it that the parts' sizes suit the
 * numbers. They are copied. */
int gk_view_packed(struct gk_model *model, const struct gk_packing *packing, struct gk_tensor *out,
                   struct gk_error *err);

/* NULL unless the tensor is such a view itself. Its parts are then in rows, whatever their stored order. */
const struct gk_packing *gk_packing_of_view(const struct gk_tensor *tensor);

/* PART is one of the factors, which must be there. *OUT is what to multiply by. */
int gk_read_packed_factor(const struct gk_model *model, const struct gk_packing *packing,
                          enum gk_packed_part part, struct gk_reader *reader, float *out,
                          struct gk_error *err);

#endif
