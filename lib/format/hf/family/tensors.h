/* The model's tensors, as views of those that are stored. */
#ifndef GK_FORMAT_HF_FAMILY_TENSORS_H
#define GK_FORMAT_HF_FAMILY_TENSORS_H

#include "format/hf/family/draft.h"

void gk_draft_tensors(struct gk_draft *draft);

#endif
