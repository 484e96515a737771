/* That the tensors are those of the model that config.json describes. */
#ifndef GK_FORMAT_HF_FAMILY_CHECK_H
#define GK_FORMAT_HF_FAMILY_CHECK_H

#include "format/hf/family/draft.h"

/* After this, later steps may count on the tensors of the sets that a family always has. */
void gk_check_complete(struct gk_draft *draft);

/* Once the keys are there. */
void gk_check_shapes(struct gk_draft *draft);

#endif
