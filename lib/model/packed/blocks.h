/* Packed matrices that a GGUF type holds exactly. Reading them as its blocks only rearranges bits, which
 * leaves decoding to the device, and lets a conversion copy them. */
#ifndef GK_MODEL_PACKED_BLOCKS_H
#define GK_MODEL_PACKED_BLOCKS_H

#include "model/packed/packing.h"

/* *OUT is NULL unless TENSOR is made of packed matrices that one type holds, by views that keep its blocks
 * whole. It reads a few scales. */
int gk_find_exact_type(const struct gk_model *model, const struct gk_tensor *tensor,
                       const struct gk_type **out, struct gk_error *err);

/* Gives it that type. In NVFP4 its weights then lack their factors. */
void gk_view_as_blocks(struct gk_tensor *tensor, const struct gk_type *type);

/* Whether every matrix of TENSOR has one such factor of its own. The second makes *OUT their F32 vector.
 * TIMES is NULL, or another of as many to multiply them by, and is copied. */
bool gk_has_factors(const struct gk_tensor *tensor, enum gk_packed_part part);
int gk_view_factors(struct gk_model *model, const struct gk_tensor *tensor, enum gk_packed_part part,
                    const struct gk_tensor *times, struct gk_tensor *out, struct gk_error *err);

#endif
