/* The settings that a family's lists of keys do not give. They undo what family/computed.h does. */
#ifndef GK_FORMAT_HF_EXPORT_RECOVERED_H
#define GK_FORMAT_HF_EXPORT_RECOVERED_H

struct gk_recovery;

void gk_recover_bert(struct gk_recovery *recovery);
void gk_recover_delta(struct gk_recovery *recovery);
void gk_recover_gemma2(struct gk_recovery *recovery);
void gk_recover_gemma3(struct gk_recovery *recovery);
void gk_recover_gemma4(struct gk_recovery *recovery);
void gk_recover_glm(struct gk_recovery *recovery);
void gk_recover_gpt_oss(struct gk_recovery *recovery);
void gk_recover_granite_hybrid(struct gk_recovery *recovery);
void gk_recover_latent(struct gk_recovery *recovery);
void gk_recover_lfm2(struct gk_recovery *recovery);
void gk_recover_ministral(struct gk_recovery *recovery);
void gk_recover_modern_bert(struct gk_recovery *recovery);
void gk_recover_nemotron(struct gk_recovery *recovery);
void gk_recover_olmo(struct gk_recovery *recovery);

#endif
