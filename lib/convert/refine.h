/* Refining: rounding an output's matrices while the model runs, before the output is written. */
#ifndef GK_CONVERT_REFINE_H
#define GK_CONVERT_REFINE_H

#include "convert/convert.h"

/* For the plans that ask for it and have a delivery to write. Their tensors' work then has the bytes. */
gk_prepare_fn gk_refine;

/* Frees those bytes. */
void gk_forget_refined(struct gk_plan *plan);

#endif
