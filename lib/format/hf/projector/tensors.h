/* A projector's tensors, as views of those of a vision tower. */
#ifndef GK_FORMAT_HF_PROJECTOR_TENSORS_H
#define GK_FORMAT_HF_PROJECTOR_TENSORS_H

#include "format/hf/projector/towers.h"

/* Refuses a tower that lacks one, or has one more. It also sets the key that lists the deepstack's blocks. */
void gk_draft_tower(struct gk_draft *draft, const struct gk_tower *tower,
                    const uint64_t sizes[GK_TOWER_SIZES]);

#endif
