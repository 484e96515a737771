#include "format/hf/family/names.h"

#include "format/hf/family/steps.h"

/* clang-format off */
/* Most rules have no step. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define OPTIONAL .is_optional = true
#define SET(name, ...) const struct gk_name_rule name[] = { __VA_ARGS__, { 0 } }

#define ENDS { "embed_tokens.", "token_embd." }, { "lm_head.", "output.", OPTIONAL }
SET(gk_top, ENDS, { "norm.", "output_norm." });

#define INPUT_NORM { "input_layernorm.", "attn_norm." }
#define POST_NORM { "post_attention_layernorm.", "post_attention_norm." }
#define POST_FFN_NORM { "post_feedforward_layernorm.", "post_ffw_norm." }
SET(gk_norms, INPUT_NORM, { "post_attention_layernorm.", "ffn_norm." });
SET(gk_post_norms, INPUT_NORM, POST_NORM);
SET(gk_gemma_norms, INPUT_NORM, POST_NORM, { "pre_feedforward_layernorm.", "ffn_norm." }, POST_FFN_NORM);
SET(gk_olmo_norms, POST_NORM, POST_FFN_NORM);
SET(gk_glm_norms,
    { "post_self_attn_layernorm.", "post_attention_norm." },
    { "post_mlp_layernorm.", "post_ffw_norm." });

#define OUTPUT { "self_attn.o_proj.", "attn_output." }
#define ATTENTION(query_step, key_step) \
    { "self_attn.q_proj.", "attn_q.", query_step }, \
    { "self_attn.k_proj.", "attn_k.", key_step }, \
    { "self_attn.v_proj.", "attn_v." }, \
    OUTPUT
#define HEAD_NORMS(query_step) \
    { "self_attn.q_norm.", "attn_q_norm.", query_step }, { "self_attn.k_norm.", "attn_k_norm." }
SET(gk_attention, ATTENTION(NULL, NULL));
SET(gk_paired_attention, ATTENTION(gk_step_pair_rows, gk_step_pair_rows));
SET(gk_normed_attention, ATTENTION(NULL, NULL), HEAD_NORMS(NULL));
SET(gk_head_norms, HEAD_NORMS(NULL));
SET(gk_gemma2_attention, ATTENTION(gk_step_gemma2_query, NULL));
SET(gk_gemma3_attention, ATTENTION(NULL, NULL), HEAD_NORMS(gk_step_gemma3_query_norm));
SET(gk_fused_attention, { "self_attn.qkv_proj.", "attn_qkv." }, OUTPUT);

SET(gk_latent_attention,
    { "self_attn.kv_a_proj_with_mqa.", "attn_kv_a_mqa.", gk_step_pair_latent_key },
    { "self_attn.kv_a_layernorm.", "attn_kv_a_norm." },
    { "self_attn.kv_b_proj.", "attn_k_b.", gk_step_latent_keys },
    { "self_attn.kv_b_proj.", "attn_v_b.", gk_step_latent_values },
    { "self_attn.q_proj.", "attn_q.", gk_step_pair_latent_query, OPTIONAL },
    OUTPUT);
SET(gk_latent_query,
    { "self_attn.q_a_proj.", "attn_q_a." },
    { "self_attn.q_a_layernorm.", "attn_q_a_norm." },
    { "self_attn.q_b_proj.", "attn_q_b.", gk_step_pair_latent_query });
SET(gk_indexer,
    { "self_attn.indexer.k_norm.", "indexer.k_norm." },
    { "self_attn.indexer.weights_proj.", "indexer.proj." },
    { "self_attn.indexer.wk.", "indexer.attn_k." },
    { "self_attn.indexer.wq_b.", "indexer.attn_q_b." });

#define DOWN { "mlp.down_proj.", "ffn_down." }
SET(gk_dense, { "mlp.gate_proj.", "ffn_gate." }, { "mlp.up_proj.", "ffn_up." }, DOWN);
SET(gk_fused_dense, { "mlp.gate_up_proj.", "ffn_up." }, DOWN);

#define EXPERTS \
    { "mlp.gate.", "ffn_gate_inp." }, \
    { "mlp.experts.#.gate_proj.", "ffn_gate_exps." }, \
    { "mlp.experts.#.up_proj.", "ffn_up_exps." }, \
    { "mlp.experts.#.down_proj.", "ffn_down_exps." }, \
    { "mlp.experts.gate_up_proj", "ffn_gate_exps.weight", gk_step_fused_gate }, \
    { "mlp.experts.gate_up_proj", "ffn_up_exps.weight", gk_step_fused_up }, \
    { "mlp.experts.down_proj", "ffn_down_exps.weight", gk_step_fused_down }
#define SHARED_EXPERT \
    { "mlp.shared_expert.gate_proj.", "ffn_gate_shexp." }, \
    { "mlp.shared_expert.up_proj.", "ffn_up_shexp." }, \
    { "mlp.shared_expert.down_proj.", "ffn_down_shexp." }
SET(gk_experts, EXPERTS);
SET(gk_biased_experts, EXPERTS,
    { "mlp.gate.e_score_correction_bias", "exp_probs_b.bias" },
    { "mlp.e_score_correction_bias", "exp_probs_b.bias" },
    { "mlp.expert_bias", "exp_probs_b.bias" });
SET(gk_shared_expert, SHARED_EXPERT);
SET(gk_gated_shared_expert, SHARED_EXPERT, { "mlp.shared_expert_gate.", "ffn_gate_inp_shexp." });

SET(gk_gpt_oss_block,
    { "self_attn.sinks", "attn_sinks.weight" },
    { "mlp.router.", "ffn_gate_inp." },
    { "mlp.experts.gate_up_proj", "ffn_gate_exps.weight", gk_step_even_columns },
    { "mlp.experts.gate_up_proj", "ffn_up_exps.weight", gk_step_odd_columns },
    { "mlp.experts.gate_up_proj_bias", "ffn_gate_exps.bias", gk_step_even_columns },
    { "mlp.experts.gate_up_proj_bias", "ffn_up_exps.bias", gk_step_odd_columns },
    { "mlp.experts.down_proj", "ffn_down_exps.weight", gk_step_transpose },
    { "mlp.experts.down_proj_bias", "ffn_down_exps.bias" });

SET(gk_granite_experts,
    { "mlp.router.layer.", "ffn_gate_inp." },
    { "mlp.input_linear.", "ffn_gate_exps.", gk_step_first_half },
    { "mlp.input_linear.", "ffn_up_exps.", gk_step_second_half },
    { "mlp.output_linear.", "ffn_down_exps." });
#define SHARED_MLP(suffix) \
    { "shared_mlp.input_linear.", "ffn_gate" suffix, gk_step_first_half }, \
    { "shared_mlp.input_linear.", "ffn_up" suffix, gk_step_second_half }, \
    { "shared_mlp.output_linear.", "ffn_down" suffix }
SET(gk_granite_shared_expert, SHARED_MLP("_shexp."));
SET(gk_granite_dense, SHARED_MLP("."));

SET(gk_mtp,
    { "mtp.fc.", "nextn.eh_proj." },
    { "mtp.pre_fc_norm_embedding.", "nextn.enorm." },
    { "mtp.pre_fc_norm_hidden.", "nextn.hnorm." },
    { "mtp.norm.", "nextn.shared_head_norm.", OPTIONAL },
    { "eh_proj.", "nextn.eh_proj." },
    { "enorm.", "nextn.enorm." },
    { "hnorm.", "nextn.hnorm." },
    { "shared_head.norm.", "nextn.shared_head_norm.", OPTIONAL },
    { "shared_head.head.", "nextn.shared_head_head.", OPTIONAL },
    { "embed_tokens.", "nextn.embed_tokens.", OPTIONAL });

SET(gk_qwen35_delta,
    { "linear_attn.in_proj_qkv.", "attn_qkv.", gk_step_tile_qkv },
    { "linear_attn.in_proj_z.", "attn_gate.", gk_step_tile_gate },
    { "linear_attn.in_proj_a.", "ssm_alpha.", gk_step_tile_heads },
    { "linear_attn.in_proj_b.", "ssm_beta.", gk_step_tile_heads },
    { "linear_attn.conv1d.", "ssm_conv1d.", gk_step_tile_kernel },
    { "linear_attn.A_log", "ssm_a", gk_step_tile_decay },
    { "linear_attn.dt_bias", "ssm_dt.bias", gk_step_tile_heads },
    { "linear_attn.norm.", "ssm_norm." },
    { "linear_attn.out_proj.", "ssm_out.", gk_step_tile_columns });
SET(gk_qwen3next_delta,
    { "linear_attn.in_proj_qkvz.", "attn_qkv.", gk_step_qkv_of_qkvz },
    { "linear_attn.in_proj_qkvz.", "attn_gate.", gk_step_z_of_qkvz },
    { "linear_attn.in_proj_ba.", "ssm_ba." },
    { "linear_attn.conv1d.", "ssm_conv1d.", gk_step_flatten_kernel },
    { "linear_attn.A_log", "ssm_a", gk_step_decay },
    { "linear_attn.dt_bias", "ssm_dt.bias" },
    { "linear_attn.norm.", "ssm_norm." },
    { "linear_attn.out_proj.", "ssm_out." });

#define MAMBA(module) \
    { module "in_proj.", "ssm_in." }, \
    { module "conv1d.", "ssm_conv1d.", gk_step_flatten_kernel }, \
    { module "A_log", "ssm_a", gk_step_decay_column }, \
    { module "D", "ssm_d", gk_step_column }, \
    { module "dt_bias", "ssm_dt.bias" }, \
    { module "norm.", "ssm_norm.", gk_step_group_norm }, \
    { module "out_proj.", "ssm_out." }
SET(gk_mamba, MAMBA("mamba."));

SET(gk_nemotron_top, ENDS, { "embeddings.", "token_embd." }, { "norm_f.", "output_norm." });
SET(gk_nemotron_norm, { "norm.", "attn_norm." });
SET(gk_nemotron_mamba, MAMBA("mixer."));
SET(gk_nemotron_attention,
    { "mixer.q_proj.", "attn_q." }, { "mixer.k_proj.", "attn_k." }, { "mixer.v_proj.", "attn_v." },
    { "mixer.o_proj.", "attn_output." });
SET(gk_nemotron_dense, { "mixer.up_proj.", "ffn_up." }, { "mixer.down_proj.", "ffn_down." });
SET(gk_nemotron_experts,
    { "mixer.gate.", "ffn_gate_inp." },
    { "mixer.gate.e_score_correction_bias", "exp_probs_b.bias" },
    { "mixer.experts.#.up_proj.", "ffn_up_exps." },
    { "mixer.experts.#.down_proj.", "ffn_down_exps." },
    { "mixer.shared_expert.up_proj.", "ffn_up_shexp." },
    { "mixer.shared_expert.down_proj.", "ffn_down_shexp." },
    { "mixer.fc1_latent_proj.", "ffn_latent_down.", OPTIONAL },
    { "mixer.fc2_latent_proj.", "ffn_latent_up.", OPTIONAL });

SET(gk_lfm2_top, ENDS, { "embedding_norm.", "token_embd_norm." });
SET(gk_lfm2_norms, { "operator_norm.", "attn_norm." }, { "ffn_norm.", "ffn_norm." });
SET(gk_lfm2_attention, ATTENTION(NULL, NULL),
    { "self_attn.out_proj.", "attn_output." },
    { "self_attn.q_layernorm.", "attn_q_norm." },
    { "self_attn.k_layernorm.", "attn_k_norm." });
SET(gk_lfm2_convolution,
    { "conv.conv.", "shortconv.conv.", gk_step_flatten_kernel },
    { "conv.in_proj.", "shortconv.in_proj." },
    { "conv.out_proj.", "shortconv.out_proj." });

SET(gk_gemma4_top, ENDS,
    { "norm.", "output_norm." },
    { "embed_tokens_per_layer.", "per_layer_token_embd.", OPTIONAL },
    { "per_layer_model_projection.", "per_layer_model_proj.", OPTIONAL },
    { "per_layer_projection_norm.", "per_layer_proj_norm.", OPTIONAL });
SET(gk_gemma4_attention,
    { "self_attn.q_proj.", "attn_q." },
    { "self_attn.q_norm.", "attn_q_norm." },
    { "self_attn.k_proj.", "attn_k.", OPTIONAL },
    { "self_attn.k_norm.", "attn_k_norm.", OPTIONAL },
    { "self_attn.v_proj.", "attn_v.", OPTIONAL },
    OUTPUT,
    { "layer_scalar", "layer_output_scale.weight", OPTIONAL });
SET(gk_gemma4_inputs,
    { "per_layer_input_gate.", "inp_gate." },
    { "per_layer_projection.", "proj." },
    { "post_per_layer_input_norm.", "post_norm." });
SET(gk_gemma4_experts,
    { "router.proj.", "ffn_gate_inp." },
    { "router.scale", "ffn_gate_inp.scale" },
    { "router.per_expert_scale", "ffn_down_exps.scale" },
    { "experts.gate_up_proj", "ffn_gate_up_exps.weight", OPTIONAL },
    { "experts.down_proj", "ffn_down_exps.weight" },
    /* Quantizers take the experts apart. */
    { "experts.#.gate_proj.", "ffn_gate_exps.", OPTIONAL },
    { "experts.#.up_proj.", "ffn_up_exps.", OPTIONAL },
    { "experts.#.down_proj.", "ffn_down_exps." },
    { "pre_feedforward_layernorm_2.", "pre_ffw_norm_2." },
    { "post_feedforward_layernorm_1.", "post_ffw_norm_1." },
    { "post_feedforward_layernorm_2.", "post_ffw_norm_2." });

#define BERT_TOP(position_step) \
    { "embeddings.word_embeddings.", "token_embd." }, \
    { "embeddings.position_embeddings.", "position_embd.", position_step }, \
    { "embeddings.token_type_embeddings.", "token_types." }, \
    { "embeddings.LayerNorm.", "token_embd_norm." }, \
    { "cls." }, { "lm_head." }
SET(gk_bert_top, BERT_TOP(NULL), { "pooler." });
SET(gk_bert_classifier_top, BERT_TOP(NULL), { "pooler.dense.", "cls." }, { "classifier.", "cls.output." });
SET(gk_roberta_top, BERT_TOP(gk_step_cut_positions), { "pooler." });
SET(gk_roberta_classifier_top, BERT_TOP(gk_step_cut_positions), { "pooler." },
    { "classifier.dense.", "cls." }, { "classifier.out_proj.", "cls.output." });
SET(gk_bert_block,
    { "attention.self.query.", "attn_q." },
    { "attention.self.key.", "attn_k." },
    { "attention.self.value.", "attn_v." },
    { "attention.output.dense.", "attn_output." },
    { "attention.output.LayerNorm.", "attn_output_norm." },
    { "intermediate.dense.", "ffn_up." },
    { "output.dense.", "ffn_down." },
    { "output.LayerNorm.", "layer_output_norm." });

SET(gk_modern_bert_top,
    { "embeddings.tok_embeddings.", "token_embd." },
    { "embeddings.norm.", "token_embd_norm." },
    { "final_norm.", "output_norm." },
    { "head." }, { "decoder." });
SET(gk_modern_bert_block,
    { "attn_norm.", "attn_norm.", OPTIONAL },
    { "attn.Wqkv.", "attn_qkv." }, { "attn.Wo.", "attn_output." },
    { "mlp_norm.", "ffn_norm." }, { "mlp.Wi.", "ffn_up." }, { "mlp.Wo.", "ffn_down." });

SET(gk_gpt2_top, ENDS, { "wte.", "token_embd." }, { "wpe.", "position_embd." }, { "ln_f.", "output_norm." });
SET(gk_gpt2_block,
    { "ln_1.", "attn_norm." },
    { "attn.c_attn.", "attn_qkv.", gk_step_transpose },
    { "attn.c_proj.", "attn_output.", gk_step_transpose },
    { "ln_2.", "ffn_norm." },
    { "mlp.c_fc.", "ffn_up.", gk_step_transpose },
    { "mlp.c_proj.", "ffn_down.", gk_step_transpose });

SET(gk_neox_top, ENDS,
    { "embed_in.", "token_embd." }, { "embed_out.", "output.", OPTIONAL }, { "final_layer_norm.", "output_norm." });
SET(gk_neox_block,
    { "attention.query_key_value.", "attn_qkv.", gk_step_ungroup_qkv },
    { "attention.dense.", "attn_output." },
    { "mlp.dense_h_to_4h.", "ffn_up." },
    { "mlp.dense_4h_to_h.", "ffn_down." });

SET(gk_t5_top, ENDS,
    { "shared.", "token_embd." },
    { "encoder.embed_tokens.", "token_embd." },
    { "decoder.embed_tokens.", "token_embd." },
    { "encoder.final_layer_norm.", "enc.output_norm." },
    { "decoder.final_layer_norm.", "dec.output_norm.", gk_step_t5_output_norm });
#define T5_ATTENTION(layer, module, ours) \
    { layer "layer_norm.", ours "norm." }, \
    { layer module "q.", ours "q." }, { layer module "k.", ours "k." }, \
    { layer module "v.", ours "v." }, { layer module "o.", ours "o." }, \
    { layer module "relative_attention_bias.", ours "rel_b.", OPTIONAL }
#define T5_DENSE(layer) \
    { layer "layer_norm.", "ffn_norm." }, \
    { layer "DenseReluDense.wi.", "ffn_up." }, \
    { layer "DenseReluDense.wi_0.", "ffn_gate.", OPTIONAL }, \
    { layer "DenseReluDense.wi_1.", "ffn_up." }, \
    { layer "DenseReluDense.wo.", "ffn_down." }
SET(gk_t5_encoder, T5_ATTENTION("layer.0.", "SelfAttention.", "attn_"), T5_DENSE("layer.1."));
SET(gk_t5_decoder, T5_ATTENTION("layer.0.", "SelfAttention.", "attn_"),
    T5_ATTENTION("layer.1.", "EncDecAttention.", "cross_attn_"), T5_DENSE("layer.2."));
/* clang-format on */
