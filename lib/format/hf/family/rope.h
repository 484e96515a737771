/* Rotary position embedding, and the ways of scaling it. */
#ifndef GK_FORMAT_HF_FAMILY_ROPE_H
#define GK_FORMAT_HF_FAMILY_ROPE_H

#include "format/hf/family/draft.h"

/* Sets the rope.* keys, and adds the tensors of factors that some kinds of scaling have. */
void gk_draft_rope(struct gk_draft *draft);

#endif
