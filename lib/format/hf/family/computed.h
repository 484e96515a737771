/* The keys that a family's row cannot give as a list. */
#ifndef GK_FORMAT_HF_FAMILY_COMPUTED_H
#define GK_FORMAT_HF_FAMILY_COMPUTED_H

#include "format/hf/family/family.h"

/* A key for the way back alone: T5's last norm has the scale of the logits in it, if they have one. */
#define GK_FOLDED_SCALE "logit_scale_in_norm"

extern const struct gk_key_rule gk_delta_keys[], gk_mamba_keys[];

/* For those where llama.cpp has every second or fourth block full, whatever the file says. */
void gk_finish_alternating(struct gk_draft *draft);
void gk_finish_olmo(struct gk_draft *draft);

void gk_finish_bert(struct gk_draft *draft);
void gk_finish_delta(struct gk_draft *draft);
void gk_finish_gemma3(struct gk_draft *draft);
void gk_finish_gemma4(struct gk_draft *draft);
void gk_finish_granite_hybrid(struct gk_draft *draft);
void gk_finish_indexed(struct gk_draft *draft);
void gk_finish_latent(struct gk_draft *draft);
void gk_finish_lfm2(struct gk_draft *draft);
void gk_finish_modern_bert(struct gk_draft *draft);
void gk_finish_nemotron(struct gk_draft *draft);
void gk_finish_qwen3_vl(struct gk_draft *draft);
void gk_finish_smollm3(struct gk_draft *draft);
void gk_finish_t5(struct gk_draft *draft);

#endif
