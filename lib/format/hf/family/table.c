#include "format/hf/family/table.h"

#include "base/text.h"
#include "base/util.h"
#include "format/hf/export/recovered.h"
#include "format/hf/family/computed.h"
#include "format/hf/family/names.h"
#include "format/hf/json.h"

static bool has_block(const struct gk_draft *draft, const char *kind)
{
    for (size_t block = 0; block < json_array_size(gk_setting(draft, "layer_types")); block++)
        if (gk_block_is(draft, block, kind))
            return true;
    return false;
}

static bool has_expert_block(struct gk_draft *draft)
{
    return has_block(draft, "moe");
}

static bool has_experts(struct gk_draft *draft)
{
    return gk_setting_count(draft, "num_experts", 1) > 0;
}

static bool has_mamba(struct gk_draft *draft)
{
    return !gk_setting(draft, "layer_types") || has_block(draft, "linear_attention");
}

static bool has_mamba_and_experts(struct gk_draft *draft)
{
    return has_mamba(draft) && has_experts(draft);
}

static bool is_mistral(struct gk_draft *draft)
{
    return !gk_json_is(draft->settings, "model_type", "mistral4");
}

static bool is_gated(struct gk_draft *draft)
{
    return gk_json_is(draft->settings, "feed_forward_proj", "gated-gelu");
}

/* clang-format off */
#define JSON(...) "{" #__VA_ARGS__ "}"
#define KEYS(...) (const struct gk_key_rule[]){ __VA_ARGS__, { 0 } }
#define LM(name) name "ForCausalLM"
#define VL(name) name "ForConditionalGeneration"
#define SAVED(...) .saved = { .model_type = __VA_ARGS__ }
#define SPELT(...) .spellings = GK_WORDS(__VA_ARGS__)

#define QKV_BIASES "attn_q.", "attn_k.", "attn_v."
#define LLAMA_BIASES GK_WORDS(QKV_BIASES, "attn_output.", "ffn_gate.", "ffn_up.", "ffn_down.")
#define WINDOW { "attention.sliding_window", "sliding_window", GK_SIZE_KEY }
#define SOFT_CAP { "final_logit_softcapping", "final_logit_softcapping", GK_REAL_KEY }

/* What several rows have in common. */
#define LLAMA .traits = GK_LLAMA3_ROPE | GK_NO_WINDOW, .top = gk_top, .biases = LLAMA_BIASES
#define QWEN35_DEFAULTS JSON("head_dim": 256, "full_attention_interval": 4, \
    "rope_parameters.partial_rotary_factor": 0.25, "rope_parameters.mrope_section": [11, 11, 10])
#define DELTA(more) .traits = GK_NORMS_FROM_ZERO | GK_PARTIAL_ROPE | (more), .top = gk_top, \
    .needs = JSON("norm_topk_prob": [true]), .finish = gk_finish_delta
#define LATENT .traits = GK_YARN_BY_MSCALE | GK_DROPS_MTP, .top = gk_top, \
    .needs = JSON("scoring_func": ["sigmoid", "softmax"], "moe_layer_freq": [1], \
                  "topk_method": ["greedy", "group_limited_greedy", "noaux_tc"]), \
    .always = { gk_norms, gk_latent_attention }, .finish = gk_finish_latent
#define GEMMA_NEEDS JSON("hidden_act": ["gelu", "gelu_new", "gelu_pytorch_tanh"], \
    "hidden_activation": ["gelu_new", "gelu_pytorch_tanh"], "use_bidirectional_attention": [false])
#define BERT .traits = GK_ENCODER | GK_LAYER_NORM | GK_NO_ROPE, .defaults = JSON("layer_norm_eps": 1e-12), \
    .needs = JSON("hidden_act": ["gelu", "gelu_new", "gelu_pytorch_tanh"], "is_causal": [false], \
                  "position_embedding_type": ["absolute"], "is_decoder": [false]), \
    .always = { gk_bert_block }, .biases = GK_WORDS("*"), .finish = gk_finish_bert
#define GRANITE .traits = GK_LLAMA3_ROPE, .top = gk_top, .keys = granite_keys, \
    .defaults = JSON("attention_multiplier": 1, "embedding_multiplier": 1, "residual_multiplier": 1, \
                     "logits_scaling": 1)
#define GRANITE_HYBRID .classes = GK_WORDS(LM("GraniteMoeHybrid")), GRANITE, \
    .biases = GK_WORDS("ssm_conv1d."), .finish = gk_finish_granite_hybrid
#define NEMOTRON .classes = GK_WORDS(LM("NemotronH")), .traits = GK_ONE_MIXER | GK_NO_ROPE | GK_DROPS_MTP, \
    .defaults = JSON("rms_norm_eps": 1e-5, "head_dim": 128, "norm_topk_prob": true), \
    .needs = JSON("mlp_hidden_act": ["relu2"], "mamba_hidden_act": ["silu"]), .top = gk_nemotron_top, \
    .always = { gk_nemotron_norm }, .biases = GK_WORDS("ssm_conv1d."), .finish = gk_finish_nemotron
#define LFM2 .top = gk_lfm2_top, .finish = gk_finish_lfm2, \
    .needs = JSON("norm_topk_prob": [true], "scoring_func": ["sigmoid"], "routed_scaling_factor": [1]), \
    .defaults = JSON("rms_norm_eps": 1e-5, "rope_parameters.rope_theta": 1e6, "conv_L_cache": 3, \
                     "scoring_func": "sigmoid", "tie_word_embeddings": true)
#define T5 .classes = GK_WORDS(VL("T5"), "T5WithLMHeadModel"), .traits = GK_NO_ROPE, \
    .defaults = JSON("max_position_embeddings": 512, "head_dim": 64, "layer_norm_eps": 1e-6, \
                     "relative_attention_num_buckets": 32, "decoder_start_token_id": 0, \
                     "tie_word_embeddings": true), \
    .needs = JSON("feed_forward_proj": ["relu", "gated-gelu"], "relative_attention_max_distance": [128]), \
    .top = gk_t5_top, .always = { gk_t5_encoder }, .decoder = gk_t5_decoder, .finish = gk_finish_t5, \
    .keys = KEYS({ "attention.layer_norm_epsilon", "layer_norm_eps", GK_NEEDED_REAL_KEY }, \
                 { "attention.relative_buckets_count", "relative_attention_num_buckets", GK_SIZE_KEY }, \
                 { "decoder_start_token_id", "decoder_start_token_id", GK_COUNT_KEY }, \
                 { "decoder_block_count", "num_decoder_layers", GK_COUNT_KEY })

/* What several classes spell alike. */
#define NUMBERED ".w1.", ".w2.", ".w3."
#define SPARSE "block_sparse_moe.", "num_local_experts"
#define ROUTED ".shared_experts.", "n_routed_experts"
#define SAVED_LATENT(type, ...) SAVED(type, SPELT(ROUTED), .recover = gk_recover_latent, __VA_ARGS__)
#define SAVED_QWEN35(type) SAVED(type, SPELT("mtp.", "rope_parameters", "shared_expert_intermediate_size"), \
    .settings = JSON("rope_parameters.mrope_interleaved": true), .recover = gk_recover_delta)
#define SAVED_HYBRID(mark) SAVED("granitemoehybrid", SPELT(SPARSE), mark, .recover = gk_recover_granite_hybrid)
#define SAVED_NEMOTRON SAVED("nemotron_h", SPELT("backbone.", "embeddings.", ROUTED, "layer_norm_epsilon", \
    "moe_shared_expert_intermediate_size", "conv_kernel", "ssm_state_size", "n_groups", "mamba_num_heads", \
    "mamba_head_dim"), .recover = gk_recover_nemotron)
#define SAVED_LFM2(type) SAVED(type, SPELT("feed_forward.", NUMBERED, "self_attn.out_proj.", "mlp.expert_bias", \
    "norm_eps", "num_dense_layers"), .recover = gk_recover_lfm2)
#define T5_SPELLINGS "shared.", "encoder.block.", "num_layers", "n_positions", "d_model", "d_ff", "num_heads", \
    "d_kv", "layer_norm_epsilon"

static const struct gk_key_rule granite_keys[] = {
    { "attention.scale", "attention_multiplier", GK_NEEDED_REAL_KEY },
    { "embedding_scale", "embedding_multiplier", GK_NEEDED_REAL_KEY },
    { "residual_scale", "residual_multiplier", GK_NEEDED_REAL_KEY },
    { "logit_scale", "logits_scaling", GK_NEEDED_REAL_KEY },
    { 0 },
};

/* --arch takes the first row of an architecture that fits. */
static const struct gk_family families[] = {
    { "llama", GK_WORDS(LM("Llama"), LM("LLaMA"), "LlamaModel", LM("Mistral"), "MistralModel"), LLAMA,
      .always = { gk_norms, gk_paired_attention }, .sometimes = { gk_dense, gk_experts }, SAVED("llama") },
    { "llama", GK_WORDS(LM("Mixtral")), LLAMA,
      .defaults = JSON("rms_norm_eps": 1e-5, "rope_parameters.rope_theta": 1e6),
      .always = { gk_norms, gk_paired_attention, gk_experts },
      SAVED("mixtral", SPELT(SPARSE, NUMBERED), "ffn_gate_inp.weight") },
    { "mistral3", GK_WORDS(LM("Ministral3"), VL("Mistral3")), is_mistral, GK_YARN_BY_MSCALE | GK_NO_WINDOW,
      .top = gk_top, .always = { gk_norms, gk_paired_attention, gk_dense },
      .keys = KEYS({ "attention.temperature_scale", GK_ROPE "llama_4_scaling_beta", GK_REAL_KEY },
                   { "rope.scaling.original_context_length", GK_ROPE "original_max_position_embeddings",
                     GK_COUNT_KEY }),
      SAVED("ministral3", SPELT("rope_parameters"), .recover = gk_recover_ministral) },
    { "smollm3", GK_WORDS(LM("SmolLM3")), .traits = GK_NO_WINDOW,
      .defaults = JSON("rope_parameters.rope_theta": 2e6, "tie_word_embeddings": true,
                       "use_sliding_window": false),
      .needs = JSON("no_rope_layer_interval": [4]),
      .top = gk_top, .always = { gk_norms, gk_paired_attention, gk_dense }, .finish = gk_finish_smollm3,
      SAVED("smollm3") },
    { "seed_oss", GK_WORDS(LM("SeedOss")), .defaults = JSON("head_dim": 128),
      .top = gk_top, .always = { gk_post_norms, gk_attention, gk_dense }, .biases = GK_WORDS(QKV_BIASES),
      SAVED("seed_oss") },

    { "qwen2", GK_WORDS(LM("Qwen2"), "Qwen2Model"), .traits = GK_NO_WINDOW,
      .defaults = JSON("use_sliding_window": false),
      .top = gk_top, .always = { gk_norms, gk_attention, gk_dense }, .biases = GK_WORDS(QKV_BIASES),
      SAVED("qwen2") },
    { "qwen2moe", GK_WORDS(LM("Qwen2Moe")), .traits = GK_NO_WINDOW | GK_NEEDS_HEAD,
      .defaults = JSON("use_sliding_window": false), .needs = JSON("norm_topk_prob": [false]),
      .top = gk_top, .always = { gk_norms, gk_attention, gk_experts, gk_gated_shared_expert },
      .biases = GK_WORDS(QKV_BIASES), SAVED("qwen2_moe", SPELT("shared_expert_intermediate_size")) },
    { "qwen2vl", GK_WORDS(VL("Qwen2VL"), VL("Qwen2_5_VL")), .traits = GK_NO_WINDOW,
      .defaults = JSON("use_sliding_window": false, "rms_norm_eps": 1e-5, "rope_parameters.rope_theta": 1e6,
                       "rope_parameters.mrope_section": [16, 24, 24]),
      .top = gk_top, .always = { gk_norms, gk_attention, gk_dense }, .biases = GK_WORDS(QKV_BIASES) },
    { "qwen3", GK_WORDS(LM("Qwen3"), "Qwen3Model"), .traits = GK_NO_WINDOW | GK_MAY_RERANK,
      .defaults = JSON("head_dim": 128, "use_sliding_window": false),
      .top = gk_top, .always = { gk_norms, gk_normed_attention, gk_dense }, SAVED("qwen3") },
    { "qwen3moe", GK_WORDS(LM("Qwen3Moe")), .traits = GK_NO_WINDOW,
      .defaults = JSON("use_sliding_window": false, "norm_topk_prob": false),
      .needs = JSON("norm_topk_prob": [true]),
      .top = gk_top, .always = { gk_norms, gk_normed_attention, gk_experts }, SAVED("qwen3_moe") },
    { "qwen3vl", GK_WORDS(VL("Qwen3VL")),
      .defaults = JSON("head_dim": 128, "rope_parameters.rope_theta": 5e5,
                       "rope_parameters.mrope_section": [24, 20, 20]),
      .top = gk_top, .always = { gk_norms, gk_normed_attention, gk_dense }, .finish = gk_finish_qwen3_vl },
    { "qwen3vlmoe", GK_WORDS(VL("Qwen3VLMoe")),
      .defaults = JSON("rope_parameters.rope_theta": 5e5, "rope_parameters.mrope_section": [24, 20, 20]),
      .needs = JSON("norm_topk_prob": [true]),
      .top = gk_top, .always = { gk_norms, gk_normed_attention, gk_experts }, .finish = gk_finish_qwen3_vl },
    { "qwen3next", GK_WORDS(LM("Qwen3Next")), DELTA(GK_DROPS_MTP),
      .defaults = JSON("head_dim": 256, "full_attention_interval": 4,
                       "rope_parameters.partial_rotary_factor": 0.25),
      .always = { gk_post_norms, gk_experts, gk_gated_shared_expert },
      .sometimes = { gk_normed_attention, gk_qwen3next_delta },
      SAVED("qwen3_next", SPELT("shared_expert_intermediate_size"), .recover = gk_recover_delta) },
    { "qwen35", GK_WORDS(LM("Qwen3_5"), VL("Qwen3_5")), DELTA(GK_KEEPS_MTP), .defaults = QWEN35_DEFAULTS,
      .always = { gk_post_norms, gk_dense }, .sometimes = { gk_normed_attention, gk_qwen35_delta, gk_mtp },
      SAVED_QWEN35("qwen3_5_text") },
    { "qwen35moe", GK_WORDS(LM("Qwen3_5Moe"), VL("Qwen3_5Moe")), DELTA(GK_KEEPS_MTP),
      .defaults = QWEN35_DEFAULTS,
      .always = { gk_post_norms, gk_experts, gk_gated_shared_expert },
      .sometimes = { gk_normed_attention, gk_qwen35_delta, gk_mtp }, SAVED_QWEN35("qwen3_5_moe_text") },

    { "gemma", GK_WORDS(LM("Gemma")), .traits = GK_NORMS_FROM_ZERO | GK_REFUSES_HEAD,
      .defaults = JSON("head_dim": 256, "tie_word_embeddings": true), .needs = GEMMA_NEEDS,
      .top = gk_top, .always = { gk_norms, gk_attention, gk_dense },
      SAVED("gemma", .settings = JSON("hidden_act": "gelu_pytorch_tanh")) },
    { "gemma2", GK_WORDS(LM("Gemma2")), .traits = GK_NORMS_FROM_ZERO | GK_REFUSES_HEAD,
      .defaults = JSON("head_dim": 256, "tie_word_embeddings": true, "query_pre_attn_scalar": 256,
                       "sliding_window": 4096, "attn_logit_softcapping": 50, "final_logit_softcapping": 30),
      .needs = GEMMA_NEEDS, .top = gk_top, .always = { gk_gemma_norms, gk_gemma2_attention, gk_dense },
      .keys = KEYS(WINDOW, { "attn_logit_softcapping", "attn_logit_softcapping", GK_NEEDED_REAL_KEY },
                   { "final_logit_softcapping", "final_logit_softcapping", GK_NEEDED_REAL_KEY }),
      .finish = gk_finish_alternating, SAVED("gemma2", .recover = gk_recover_gemma2) },
    { "gemma3", GK_WORDS(LM("Gemma3"), VL("Gemma3")), .traits = GK_NORMS_FROM_ZERO,
      .defaults = JSON("head_dim": 256, "num_attention_heads": 8, "num_key_value_heads": 4,
                       "max_position_embeddings": 131072, "tie_word_embeddings": true,
                       "query_pre_attn_scalar": 256, "sliding_window": 4096, "sliding_window_pattern": 6,
                       "rope_parameters.rope_theta": 1e6, "rope_parameters.sliding_attention.rope_theta": 1e4),
      .needs = GEMMA_NEEDS, .top = gk_top, .always = { gk_gemma_norms, gk_gemma3_attention, gk_dense },
      .keys = KEYS(WINDOW, SOFT_CAP), .finish = gk_finish_gemma3,
      SAVED("gemma3_text", .recover = gk_recover_gemma3) },
    { "gemma4", GK_WORDS(LM("Gemma4"), VL("Gemma4")),
      .traits = GK_NO_ROPE | GK_PROPORTIONAL_ROPE | GK_GEMMA4_TOKENS,
      .defaults = JSON("head_dim": 256, "tie_word_embeddings": true, "sliding_window": 512,
                       "hidden_size_per_layer_input": 256, "final_logit_softcapping": 0,
                       "rope_parameters.rope_theta": 1e6, "rope_parameters.partial_rotary_factor": 0.25,
                       "rope_parameters.sliding_attention.rope_theta": 1e4),
      .needs = JSON("hidden_activation": ["gelu_pytorch_tanh"], "use_bidirectional_attention": ["vision"],
                    "rope_parameters.rope_type": ["proportional"], "rope_parameters.factor": [1]),
      .top = gk_gemma4_top, .always = { gk_gemma_norms, gk_gemma4_attention, gk_dense },
      .sometimes = { gk_gemma4_inputs, gk_gemma4_experts },
      .keys = KEYS(WINDOW, SOFT_CAP,
                   { "attention.key_length_swa", "head_dim", GK_SIZE_KEY },
                   { "attention.value_length_swa", "head_dim", GK_SIZE_KEY },
                   { "rope.dimension_count_swa", "head_dim", GK_SIZE_KEY },
                   { "attention.shared_kv_layers", "num_kv_shared_layers", GK_COUNT_KEY },
                   { "embedding_length_per_layer_input", "hidden_size_per_layer_input", GK_COUNT_KEY }),
      .finish = gk_finish_gemma4,
      SAVED("gemma4_text", SPELT("rope_parameters", "top_k_experts"), .recover = gk_recover_gemma4) },

    { "gpt-oss", GK_WORDS(LM("GptOss")), .traits = GK_NEEDS_HEAD,
      .defaults = JSON("head_dim": 64, "rms_norm_eps": 1e-5, "sliding_window": 128,
                       "rope_parameters.rope_theta": 1.5e5),
      .needs = JSON("swiglu_limit": [7]),
      .top = gk_top, .always = { gk_post_norms, gk_attention, gk_gpt_oss_block },
      .biases = GK_WORDS(QKV_BIASES, "attn_output.", "ffn_gate_inp."), .keys = KEYS(WINDOW),
      .finish = gk_finish_alternating,
      SAVED("gpt_oss", SPELT("num_local_experts"), .recover = gk_recover_gpt_oss) },
    { "phi3", GK_WORDS(LM("Phi3")), .traits = GK_PARTIAL_ROPE | GK_LONG_ROPE | GK_NO_WINDOW,
      .defaults = JSON("rms_norm_eps": 1e-5, "sliding_window": 0),
      .top = gk_top, .always = { gk_norms, gk_fused_attention, gk_fused_dense },
      .keys = KEYS({ "attention.sliding_window", "sliding_window", GK_COUNT_KEY }),
      SAVED("phi3", SPELT(GK_ROPE "type")) },
    { "minimax-m2", GK_WORDS(LM("MiniMaxM2")), .traits = GK_NEEDS_HEAD | GK_PARTIAL_ROPE,
      .defaults = JSON("head_dim": 128, "rope_parameters.rope_theta": 5e6, "scoring_func": "sigmoid"),
      .needs = JSON("scoring_func": ["sigmoid"]),
      .top = gk_top, .always = { gk_norms, gk_normed_attention, gk_biased_experts },
      SAVED("minimax_m2", SPELT(SPARSE, NUMBERED, "mlp.e_score_correction_bias", "rotary_dim")) },

    { "glm4", GK_WORDS(LM("Glm4")), .traits = GK_PARTIAL_ROPE,
      .defaults = JSON("head_dim": 128, "rms_norm_eps": 1.5625e-7, "rope_parameters.partial_rotary_factor": 0.5),
      .top = gk_top, .always = { gk_norms, gk_glm_norms, gk_attention, gk_fused_dense },
      .biases = GK_WORDS(QKV_BIASES), SAVED("glm4") },
    { "glm4moe", GK_WORDS(LM("Glm4Moe")), .traits = GK_PARTIAL_ROPE | GK_KEEPS_MTP,
      .defaults = JSON("rms_norm_eps": 1e-5, "rope_parameters.partial_rotary_factor": 0.5,
                       "scoring_func": "sigmoid", "norm_topk_prob": true),
      .needs = JSON("scoring_func": ["sigmoid"]),
      .top = gk_top, .always = { gk_post_norms, gk_attention },
      .sometimes = { gk_head_norms, gk_dense, gk_biased_experts, gk_shared_expert, gk_mtp },
      .biases = GK_WORDS(QKV_BIASES), SAVED("glm4_moe", SPELT(ROUTED), .recover = gk_recover_glm) },
    { "glm-dsa", GK_WORDS(LM("GlmMoeDsa")), .traits = GK_KEEPS_MTP,
      .defaults = JSON("rms_norm_eps": 1e-5, "scoring_func": "sigmoid", "norm_topk_prob": true,
                       "routed_scaling_factor": 2.5),
      .needs = JSON("scoring_func": ["sigmoid"]),
      .top = gk_top, .always = { gk_norms, gk_latent_attention, gk_latent_query, gk_indexer },
      .sometimes = { gk_dense, gk_biased_experts, gk_shared_expert, gk_mtp },
      .biases = GK_WORDS("indexer.k_norm."),
      .keys = KEYS({ "attention.indexer.head_count", "index_n_heads", GK_SIZE_KEY },
                   { "attention.indexer.key_length", "index_head_dim", GK_SIZE_KEY },
                   { "attention.indexer.top_k", "index_topk", GK_SIZE_KEY }),
      .finish = gk_finish_indexed, SAVED("glm_moe_dsa", SPELT(ROUTED), .recover = gk_recover_latent) },
    { "deepseek2", GK_WORDS(LM("DeepseekV3"), VL("KimiK25"), VL("Kimi_K25")), LATENT,
      .defaults = JSON("scoring_func": "sigmoid", "norm_topk_prob": true, "routed_scaling_factor": 2.5,
                       "n_group": 8, "topk_group": 4, "n_shared_experts": 1),
      .sometimes = { gk_latent_query, gk_dense, gk_biased_experts, gk_shared_expert },
      SAVED_LATENT("deepseek_v3", .settings = JSON("scoring_func": "sigmoid"),
                   .sign = "exp_probs_b.bias") },
    { "deepseek2", GK_WORDS(LM("Glm4MoeLite")), LATENT,
      .defaults = JSON("scoring_func": "sigmoid", "norm_topk_prob": true, "routed_scaling_factor": 1.8,
                       "rms_norm_eps": 1e-5, "n_shared_experts": 1),
      .sometimes = { gk_latent_query, gk_dense, gk_biased_experts, gk_shared_expert },
      SAVED(NULL, SPELT(ROUTED)) },
    { "deepseek2", GK_WORDS(LM("DeepseekV2")), LATENT,
      .defaults = JSON("scoring_func": "softmax", "topk_method": "greedy", "n_shared_experts": 2),
      .sometimes = { gk_latent_query, gk_dense, gk_experts, gk_shared_expert },
      SAVED_LATENT("deepseek_v2", .settings = JSON("scoring_func": "softmax", "norm_topk_prob": false)) },

    { "granite", GK_WORDS(LM("Granite")), GRANITE,
      .always = { gk_norms, gk_paired_attention, gk_dense }, .biases = LLAMA_BIASES, SAVED("granite") },
    { "granitemoe", GK_WORDS(LM("GraniteMoe")), GRANITE,
      .always = { gk_norms, gk_paired_attention, gk_granite_experts }, .sometimes = { gk_granite_shared_expert },
      SAVED("granitemoe", SPELT(SPARSE)) },
    { "granitemoe", GK_WORDS(LM("GraniteMoeShared")), GRANITE,
      .always = { gk_norms, gk_paired_attention, gk_granite_experts }, .sometimes = { gk_granite_shared_expert },
      SAVED("granitemoeshared", SPELT(SPARSE), "ffn_down_shexp.weight") },
    { "granitehybrid", GRANITE_HYBRID, .fits = has_mamba_and_experts,
      .always = { gk_norms, gk_granite_experts },
      .sometimes = { gk_paired_attention, gk_mamba, gk_granite_shared_expert },
      SAVED_HYBRID("ffn_gate_inp.weight") },
    { "granitehybrid", GRANITE_HYBRID, .fits = has_mamba,
      .always = { gk_norms, gk_granite_dense }, .sometimes = { gk_paired_attention, gk_mamba },
      SAVED_HYBRID(NULL) },
    { "granitemoe", GRANITE_HYBRID, .fits = has_experts,
      .always = { gk_norms, gk_paired_attention, gk_granite_experts }, .sometimes = { gk_granite_shared_expert },
      SAVED_HYBRID("rope.scaling.finetuned") },
    { "granite", GRANITE_HYBRID, .always = { gk_norms, gk_paired_attention, gk_granite_dense },
      SAVED_HYBRID("rope.scaling.finetuned") },

    { "nemotron_h_moe", NEMOTRON, .fits = has_expert_block,
      .sometimes = { gk_nemotron_mamba, gk_nemotron_attention, gk_nemotron_experts },
      .keys = KEYS({ "moe_latent_size", "moe_latent_size", GK_COUNT_KEY }), SAVED_NEMOTRON },
    { "nemotron_h", NEMOTRON, .sometimes = { gk_nemotron_mamba, gk_nemotron_attention, gk_nemotron_dense },
      SAVED_NEMOTRON },
    { "lfm2", GK_WORDS(LM("Lfm2"), LM("LFM2")), LFM2,
      .always = { gk_lfm2_norms, gk_dense }, .sometimes = { gk_lfm2_attention, gk_lfm2_convolution },
      SAVED_LFM2("lfm2") },
    { "lfm2moe", GK_WORDS(LM("Lfm2Moe")), LFM2, .always = { gk_lfm2_norms },
      .sometimes = { gk_lfm2_attention, gk_lfm2_convolution, gk_dense, gk_biased_experts },
      SAVED_LFM2("lfm2_moe") },

    { "olmo2", GK_WORDS(LM("Olmo2")), .traits = GK_NEEDS_HEAD, .defaults = JSON("rms_norm_eps": 1e-5),
      .top = gk_top, .always = { gk_olmo_norms, gk_normed_attention, gk_dense }, SAVED("olmo2") },
    { "olmo2", GK_WORDS(LM("Olmo3")), .traits = GK_NEEDS_HEAD,
      .defaults = JSON("rms_norm_eps": 1e-5, "rope_parameters.rope_theta": 5e5, "sliding_window": 4096),
      .top = gk_top, .always = { gk_olmo_norms, gk_normed_attention, gk_dense }, .keys = KEYS(WINDOW),
      .finish = gk_finish_olmo,
      SAVED("olmo3", SPELT("rope_parameters", "rope_scaling"), "attention.sliding_window", .recover = gk_recover_olmo) },
    { "olmoe", GK_WORDS(LM("Olmoe")), .traits = GK_NEEDS_HEAD, .defaults = JSON("rms_norm_eps": 1e-5),
      .needs = JSON("norm_topk_prob": [false], "clip_qkv": []),
      .top = gk_top, .always = { gk_norms, gk_normed_attention, gk_experts }, SAVED("olmoe") },

    { "bert", GK_WORDS("BertModel", "BertForMaskedLM"), BERT, .top = gk_bert_top,
      SAVED("bert", SPELT("bert.", "encoder.layer."), .recover = gk_recover_bert) },
    { "bert", GK_WORDS("BertForSequenceClassification"), BERT, .top = gk_bert_classifier_top,
      SAVED("bert", SPELT("bert.", "encoder.layer."), "cls.output.weight", .recover = gk_recover_bert) },
    { "bert", GK_WORDS("RobertaModel", "RobertaForMaskedLM", "XLMRobertaModel", "XLMRobertaForMaskedLM"), BERT,
      .top = gk_roberta_top, SAVED(NULL, SPELT("roberta.", "encoder.layer.")) },
    { "bert", GK_WORDS("RobertaForSequenceClassification", "XLMRobertaForSequenceClassification"), BERT,
      .top = gk_roberta_classifier_top, SAVED(NULL, SPELT("roberta.", "encoder.layer.")) },
    { "modern-bert", GK_WORDS("ModernBertModel", "ModernBertForMaskedLM"), .traits = GK_ENCODER | GK_LAYER_NORM,
      .defaults = JSON("local_attention": 128, "sliding_window_pattern": 3, "rope_parameters.rope_theta": 1.6e5,
                       "rope_parameters.sliding_attention.rope_theta": 1e4),
      .needs = JSON("hidden_activation": ["gelu"], "is_causal": [false]),
      .top = gk_modern_bert_top, .always = { gk_modern_bert_block },
      .keys = KEYS({ "attention.sliding_window", "local_attention", GK_SIZE_KEY }),
      .finish = gk_finish_modern_bert,
      SAVED("modernbert", SPELT("norm_eps", "global_attn_every_n_layers", "global_rope_theta", "local_rope_theta"),
            .recover = gk_recover_modern_bert) },

    { "gpt2", GK_WORDS("GPT2LMHeadModel"), .traits = GK_LAYER_NORM | GK_NO_ROPE,
      .defaults = JSON("tie_word_embeddings": true),
      .needs = JSON("activation_function": ["gelu", "gelu_new", "gelu_fast", "gelu_pytorch_tanh"],
                    "scale_attn_weights": [true], "scale_attn_by_inverse_layer_idx": [false]),
      .top = gk_gpt2_top, .always = { gk_gpt2_block }, .biases = GK_WORDS("*"),
      SAVED("gpt2", SPELT("transformer.", "h.", "wte.", "n_layer", "n_positions", "n_embd", "n_inner", "n_head",
                          "layer_norm_epsilon")) },
    { "gptneox", GK_WORDS(LM("GPTNeoX")), .traits = GK_LAYER_NORM | GK_PARTIAL_ROPE | GK_NEEDS_HEAD,
      .defaults = JSON("use_parallel_residual": true, "rope_parameters.partial_rotary_factor": 0.25),
      .needs = JSON("hidden_act": ["gelu", "gelu_new", "gelu_fast", "gelu_pytorch_tanh"], "attention_bias": [true]),
      .top = gk_neox_top, .always = { gk_norms, gk_neox_block }, .biases = GK_WORDS("*"),
      .keys = KEYS({ "use_parallel_residual", "use_parallel_residual", GK_FLAG_KEY }),
      SAVED("gpt_neox", SPELT("gpt_neox.", "embed_in.", "embed_out.", "rotary_emb_base", "rotary_pct")) },
    { "t5", T5, .fits = is_gated,
      SAVED("t5", SPELT(T5_SPELLINGS, "wi_1."), "ffn_gate.weight", JSON("feed_forward_proj": "gated-gelu")) },
    { "t5", T5, SAVED("t5", SPELT(T5_SPELLINGS)) },
};
/* clang-format on */

const struct gk_family *gk_family_at(size_t index)
{
    return index < GK_COUNT(families) ? &families[index] : NULL;
}
