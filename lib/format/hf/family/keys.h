/* The keys that describe a model's structure. */
#ifndef GK_FORMAT_HF_FAMILY_KEYS_H
#define GK_FORMAT_HF_FAMILY_KEYS_H

#include "format/hf/family/family.h"

extern const struct gk_key_rule gk_expert_keys[];

/* Once the tensors are there: the keys that all families have, and then the family's own over them. */
void gk_draft_keys(struct gk_draft *draft);

void gk_put_keys(struct gk_draft *draft, const struct gk_key_rule *rules);

#endif
