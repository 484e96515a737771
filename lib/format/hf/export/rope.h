/* The settings of rope, from the keys and the factors that family/rope.h makes of them. */
#ifndef GK_FORMAT_HF_EXPORT_ROPE_H
#define GK_FORMAT_HF_EXPORT_ROPE_H

#include "format/hf/export/recovery.h"

/* Once head_dim is known. */
void gk_recover_rope(struct gk_recovery *recovery);

#endif
