/* Giving a quantized folder's tensors the GGUF types that hold them exactly. */
#ifndef GK_FORMAT_HF_QUANTIZED_EXACT_H
#define GK_FORMAT_HF_QUANTIZED_EXACT_H

#include "format/hf/family/draft.h"

/* For the drafted tensors. The others stay F32. Those that become NVFP4 get their scale tensors. */
void gk_give_exact_types(struct gk_draft *draft);

#endif
