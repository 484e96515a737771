/* The sets of tensors that families are put together from. */
#ifndef GK_FORMAT_HF_FAMILY_NAMES_H
#define GK_FORMAT_HF_FAMILY_NAMES_H

#include "format/hf/family/family.h"

extern const struct gk_name_rule gk_top[], gk_norms[], gk_post_norms[], gk_gemma_norms[], gk_olmo_norms[],
    gk_glm_norms[], gk_attention[], gk_paired_attention[], gk_normed_attention[], gk_head_norms[],
    gk_gemma2_attention[], gk_gemma3_attention[], gk_fused_attention[], gk_latent_attention[],
    gk_latent_query[], gk_indexer[], gk_dense[], gk_fused_dense[], gk_experts[], gk_biased_experts[],
    gk_shared_expert[], gk_gated_shared_expert[], gk_gpt_oss_block[], gk_granite_experts[],
    gk_granite_shared_expert[], gk_granite_dense[], gk_mtp[], gk_qwen35_delta[], gk_qwen3next_delta[],
    gk_mamba[], gk_nemotron_top[], gk_nemotron_norm[], gk_nemotron_mamba[], gk_nemotron_attention[],
    gk_nemotron_dense[], gk_nemotron_experts[], gk_lfm2_top[], gk_lfm2_norms[], gk_lfm2_attention[],
    gk_lfm2_convolution[], gk_gemma4_top[], gk_gemma4_attention[], gk_gemma4_inputs[], gk_gemma4_experts[],
    gk_bert_top[], gk_bert_classifier_top[], gk_roberta_top[], gk_roberta_classifier_top[], gk_bert_block[],
    gk_modern_bert_top[], gk_modern_bert_block[], gk_gpt2_top[], gk_gpt2_block[], gk_neox_top[],
    gk_neox_block[], gk_t5_top[], gk_t5_encoder[], gk_t5_decoder[];

#endif
