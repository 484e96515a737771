/* Giving a module's two factors the names and the order that its matrix has in GGUF. */
#ifndef GK_FORMAT_ADAPTER_FACTORS_H
#define GK_FORMAT_ADAPTER_FACTORS_H

#include "format/hf/family/match.h"

/* A matrix changes by LEFT * RIGHT. */
struct gk_factors {
    struct gk_tensor module; /* named as the base model's weight is */
    struct gk_tensor left, right;
    struct gk_tensor magnitudes; /* DoRA's, with one in each row; or else without a type */
};

/* Adds them under the names that the family's rules give, and stacks those of experts. The model's own
 * tensors are then their modules. */
void gk_draft_factors(struct gk_draft *draft, const struct gk_factors *factors, size_t count);

/* transformers keeps a block's experts in two tensors, of which PEFT's names do not tell one from the other.
 * EXPERTS has PEFT's B and A. These are for such a module, and for what its shape shows it to be. */
const char *gk_fused_parameter(const struct gk_model *base, const struct gk_factors *experts);
uint64_t gk_fused_rank(const struct gk_model *base, const struct gk_factors *experts);
void gk_draft_fused_factors(struct gk_draft *draft, const struct gk_model *base, struct gk_factors experts);

/* As gpt-oss's, which are stored transposed, with the gate and up in turn. */
bool gk_has_alternating_experts(const struct gk_family *family);

#endif
