/* What an adapter needs to know of the model that it is for, which may be a folder or a GGUF file. */
#ifndef GK_FORMAT_ADAPTER_BASE_H
#define GK_FORMAT_ADAPTER_BASE_H

#include "format/hf/family/family.h"

/* The families of BASE's architecture; NULL past the last one. */
const struct gk_family *gk_family_of_base(const struct gk_model *base, size_t index);

/* Gives the draft the base's depth, and the settings that the steps of its matrices read. */
void gk_draft_base(struct gk_draft *draft, const struct gk_model *base);

/* Whether its embedding is also its head. */
bool gk_is_tied(const struct gk_model *base);

#endif
