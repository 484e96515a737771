/* The tensors of a quantized folder, as those of a float one. */
#ifndef GK_FORMAT_HF_QUANTIZED_FOLD_H
#define GK_FORMAT_HF_QUANTIZED_FOLD_H

#include "format/hf/quantized/scheme.h"

/* Puts one F32 view, under the float matrix's name, in place of each matrix's codes, scales and zero points.
 * What only concerns activations is left out. */
void gk_fold_quantized(struct gk_draft *draft, const struct gk_scheme *scheme);

/* Whether TENSOR is a bias of zeros beside such a view. AutoGPTQ gives one to every layer that had none. */
bool gk_is_empty_bias(struct gk_draft *draft, const struct gk_tensor *tensor);

#endif
