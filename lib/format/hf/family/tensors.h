/* The model's tensors, as views of those that are stored. */
#ifndef GK_FORMAT_HF_FAMILY_TENSORS_H
#define GK_FORMAT_HF_FAMILY_TENSORS_H

#include "format/hf/family/match.h"

/* By our name, and then by expert. */
void gk_sort_matches(struct gk_match *matches, size_t count);

/* Adds what these matches make. The second does so for a whole model, and settles its head. */
void gk_make_tensors(struct gk_draft *draft, struct gk_match *matches, size_t count);
void gk_draft_tensors(struct gk_draft *draft);

/* By our NAME. llama.cpp has only F32 for what it does not multiply as a matrix, and wants it for routers. */
bool gk_needs_f32(struct gk_text name, const struct gk_tensor *tensor);

#endif
