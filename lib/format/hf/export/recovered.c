#include "format/hf/export/recovered.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/hf/bounds.h"
#include "format/hf/export/recovery.h"
#include "format/hf/family/computed.h"
#include "format/hf/family/match.h"
#include "format/hf/json.h"

#define FULL "full_attention"
#define SLIDING "sliding_attention"
#define PATTERN "attention.sliding_window_pattern"

static uint32_t count_of(const struct gk_recovery *recovery, const char *setting)
{
    return (uint32_t)json_integer_value(json_object_get(recovery->settings, setting));
}

static void set_count(struct gk_recovery *recovery, const char *setting, uint64_t count)
{
    gk_recover(recovery, setting, json_integer((json_int_t)count));
}

static void set_if_any(struct gk_recovery *recovery, const char *setting, const char *tensor)
{
    gk_recover(recovery, setting, json_boolean(gk_tensor_in_any(recovery, tensor)));
}

/* Full attention is in one block of every PERIOD: the last, or else the first. */
static void set_period(struct gk_recovery *recovery, uint32_t period, bool is_last)
{
    json_t *kinds = json_array();

    for (uint32_t block = 0; block < recovery->blocks; block++)
        gk_add_element(recovery, kinds, json_string((block + is_last) % period ? SLIDING : FULL));
    gk_recover(recovery, "layer_types", kinds);
}

/* As llama.cpp does, this passes over a list. */
static void set_period_by_key(struct gk_recovery *recovery, uint32_t usual, bool is_last)
{
    const struct gk_key *key = gk_own_key(recovery, PATTERN);
    uint32_t period = key && key->value.type != GK_VALUE_ARRAY ? gk_own_size(recovery, PATTERN) : usual;

    set_count(recovery, "sliding_window_pattern", period);
    set_period(recovery, period, is_last);
}

static void set_kinds(struct gk_recovery *recovery, const char *with_attention, const char *without)
{
    json_t *kinds = json_array();

    for (uint32_t block = 0; block < recovery->blocks; block++)
        gk_add_element(
            recovery, kinds,
            json_string(gk_tensor_in(recovery, block, "attn_k.weight") ? with_attention : without));
    gk_recover(recovery, "layer_types", kinds);
}

static void set_sliding_base(struct gk_recovery *recovery)
{
    gk_recover(recovery, GK_SLIDING_ROPE "rope_theta",
               json_real(gk_own_real(recovery, "rope.freq_base_swa", 1e4)));
}

/* llama.cpp knows the largest model, whose scores have another scale, by its number of blocks. */
static void set_query_scalar(struct gk_recovery *recovery, uint32_t blocks_of_largest)
{
    set_count(recovery, "query_pre_attn_scalar",
              recovery->blocks == blocks_of_largest
                  ? count_of(recovery, "hidden_size") / count_of(recovery, "num_attention_heads")
                  : count_of(recovery, "head_dim"));
}

void gk_recover_gemma2(struct gk_recovery *recovery)
{
    set_query_scalar(recovery, 46);
    set_period(recovery, 2, true);
}

void gk_recover_gemma3(struct gk_recovery *recovery)
{
    set_query_scalar(recovery, 62);
    set_period_by_key(recovery, 6, true);
    set_sliding_base(recovery);
}

static void set_gemma4_blocks(struct gk_recovery *recovery, const struct gk_key *pattern)
{
    uint64_t sizes[] = { gk_own_size(recovery, "attention.key_length"), count_of(recovery, "head_dim") };
    json_t *kinds = json_array();
    double slides = 0;

    for (uint32_t block = 0; block < recovery->blocks && gk_number_at(pattern->value, block, &slides);
         block++) {
        const struct gk_tensor *keys = gk_tensor_in(recovery, block, "attn_k.weight");

        gk_add_element(recovery, kinds, json_string(slides != 0 ? SLIDING : FULL));
        if (keys)
            set_count(recovery, slides != 0 ? "num_key_value_heads" : "num_global_key_value_heads",
                      keys->rows / sizes[slides != 0]);
        if (keys && slides == 0)
            gk_recover(recovery, "attention_k_eq_v",
                       json_boolean(!gk_tensor_in(recovery, block, "attn_v.weight")));
    }
    gk_recover(recovery, "layer_types", kinds);
    set_count(recovery, "global_head_dim", sizes[0]);
}

void gk_recover_gemma4(struct gk_recovery *recovery)
{
    const struct gk_key *pattern = gk_own_key(recovery, PATTERN);
    const struct gk_tensor *last = gk_tensor_in(recovery, recovery->blocks - 1, "ffn_down.weight");

    if (!pattern || pattern->value.type != GK_VALUE_ARRAY) {
        gk_ask_for_base(recovery, "key %s." PATTERN " is not a list", recovery->architecture);
        return;
    }
    set_gemma4_blocks(recovery, pattern);
    set_sliding_base(recovery);
    set_if_any(recovery, "enable_moe_block", "ffn_gate_inp.weight");
    set_count(recovery, "vocab_size_per_layer_input", count_of(recovery, "vocab_size"));
    set_count(recovery, "hidden_size_per_layer_input", count_of(recovery, "hidden_size_per_layer_input"));
    gk_recover(recovery, "use_double_wide_mlp",
               json_boolean(last && last->shape[0] != count_of(recovery, "intermediate_size")));
}

/* The published models do not round the range of YaRN, for which older converters have no key. */
void gk_recover_gpt_oss(struct gk_recovery *recovery)
{
    if (gk_json_is(recovery->settings, GK_ROPE "rope_type", "yarn") &&
        !gk_own_key(recovery, "rope.scaling.yarn_truncate"))
        gk_ask_for_base(recovery, "does not say whether rope_scaling has truncate");
    set_period(recovery, 2, true);
}

void gk_recover_olmo(struct gk_recovery *recovery)
{
    set_period(recovery, 4, true);
    gk_recover(recovery, GK_SLIDING_ROPE "rope_theta",
               json_incref(json_object_get(recovery->settings, GK_ROPE "rope_theta")));
}

void gk_recover_modern_bert(struct gk_recovery *recovery)
{
    set_period_by_key(recovery, 3, false);
    set_sliding_base(recovery);
    gk_recover(recovery, "cls_token_id", json_incref(json_object_get(recovery->settings, "bos_token_id")));
    gk_recover(recovery, "sep_token_id", json_incref(json_object_get(recovery->settings, "eos_token_id")));
}

/* The class computes with both, though a model without the scaling has neither. */
void gk_recover_ministral(struct gk_recovery *recovery)
{
    if (!gk_json_get(recovery->settings, GK_ROPE "llama_4_scaling_beta"))
        gk_recover(recovery, GK_ROPE "llama_4_scaling_beta", json_real(0));
    if (!gk_json_get(recovery->settings, GK_ROPE "original_max_position_embeddings"))
        set_count(recovery, GK_ROPE "original_max_position_embeddings",
                  count_of(recovery, "max_position_embeddings"));
}

void gk_recover_delta(struct gk_recovery *recovery)
{
    gk_recover_keys(recovery, gk_delta_keys);
    set_count(recovery, "linear_value_head_dim",
              gk_own_size(recovery, "ssm.inner_size") / gk_own_size(recovery, "ssm.time_step_rank"));
    set_kinds(recovery, FULL, "linear_attention");
    if (gk_is_spelt(recovery->family, "mtp."))
        set_count(recovery, "mtp_num_hidden_layers", gk_own_count(recovery, "nextn_predict_layers", 0));
}

static void set_dense_blocks(struct gk_recovery *recovery)
{
    uint32_t block = 0;

    while (block < recovery->blocks && !gk_tensor_in(recovery, block, "ffn_down_exps.weight"))
        block++;
    set_count(recovery, "first_k_dense_replace", block);
}

/* Without a key, llama.cpp does none of these, where the classes have defaults that do. */
static void set_routing(struct gk_recovery *recovery)
{
    const struct gk_tensor *shared = gk_tensor_in_any(recovery, "ffn_down_shexp.weight");
    double scale = gk_own_real(recovery, "expert_weights_scale", 0);

    set_count(recovery, "n_group", GK_MAX(count_of(recovery, "n_group"), 1));
    set_count(recovery, "topk_group", GK_MAX(count_of(recovery, "topk_group"), 1));
    gk_recover(recovery, "routed_scaling_factor", json_real(scale != 0 ? scale : 1));
    gk_recover(recovery, "norm_topk_prob", json_boolean(gk_own_count(recovery, "expert_weights_norm", 0)));
    set_count(recovery, "num_nextn_predict_layers",
              recovery->family->traits & GK_KEEPS_MTP ? gk_own_count(recovery, "nextn_predict_layers", 0)
                                                      : 0);
    if (recovery->family->traits & GK_ONE_MIXER)
        return;
    set_dense_blocks(recovery);
    set_count(recovery, "n_shared_experts",
              shared ? shared->shape[0] / GK_MAX(count_of(recovery, "moe_intermediate_size"), 1) : 0);
    json_object_del(recovery->settings, "shared_intermediate_size");
}

void gk_recover_glm(struct gk_recovery *recovery)
{
    set_routing(recovery);
    set_if_any(recovery, "use_qk_norm", "attn_q_norm.weight");
}

/* DeepSeek-V2-Lite has 64, and the larger models choose among groups of theirs. */
#define MOST_UNGROUPED_EXPERTS 64

void gk_recover_latent(struct gk_recovery *recovery)
{
    const struct gk_tensor *query = gk_tensor_in(recovery, 0, "attn_q_a.weight");
    bool is_whole = gk_has_whole_latent(recovery);
    uint32_t rotated = gk_own_size(recovery, "rope.dimension_count");
    uint32_t keys = gk_own_size(recovery, is_whole ? "attention.key_length" : "attention.key_length_mla");

    if (count_of(recovery, "num_experts") > MOST_UNGROUPED_EXPERTS &&
        !gk_own_key(recovery, "expert_group_count"))
        gk_ask_for_base(recovery, "has no key %s.expert_group_count, for n_group", recovery->architecture);
    set_routing(recovery);
    gk_recover(recovery, "topk_method",
               json_string(gk_tensor_in_any(recovery, "exp_probs_b.bias") ? "noaux_tc"
                           : count_of(recovery, "n_group") > 1            ? "group_limited_greedy"
                                                                          : "greedy"));
    gk_recover(recovery, "q_lora_rank", query ? json_integer((json_int_t)query->rows) : json_null());
    set_count(recovery, "kv_lora_rank", gk_own_size(recovery, "attention.kv_lora_rank"));
    set_count(recovery, "qk_rope_head_dim", rotated);
    set_count(recovery, "qk_nope_head_dim", keys - GK_MIN(keys, rotated));
    set_count(recovery, "v_head_dim",
              gk_own_size(recovery, is_whole ? "attention.value_length" : "attention.value_length_mla"));
    set_count(recovery, "num_key_value_heads", count_of(recovery, "num_attention_heads"));
    json_object_del(recovery->settings, "head_dim");
}

void gk_recover_lfm2(struct gk_recovery *recovery)
{
    set_kinds(recovery, FULL, "conv");
    set_count(recovery, "conv_L_cache", gk_own_size(recovery, "shortconv.l_cache"));
    if (count_of(recovery, "num_experts"))
        set_dense_blocks(recovery);
    else
        gk_recover(recovery, "block_auto_adjust_ff_dim", json_false());
}

static void set_mamba(struct gk_recovery *recovery, const char *bias_setting)
{
    gk_recover_keys(recovery, gk_mamba_keys);
    set_count(recovery, "mamba_d_head",
              gk_own_size(recovery, "ssm.inner_size") / gk_own_size(recovery, "ssm.time_step_rank"));
    set_if_any(recovery, bias_setting, "ssm_conv1d.bias");
}

/* The class checks the sizes of Mamba even where it has no such layer. */
void gk_recover_granite_hybrid(struct gk_recovery *recovery)
{
    const struct gk_tensor *shared = gk_tensor_in_any(recovery, "ffn_down_shexp.weight");

    shared = shared ? shared : gk_tensor_in_any(recovery, "ffn_down.weight");
    set_count(recovery, "shared_intermediate_size", shared ? shared->shape[0] : 0);
    set_count(recovery, "num_experts", count_of(recovery, "num_experts"));
    set_count(recovery, "num_experts_per_tok", count_of(recovery, "num_experts_per_tok"));
    set_kinds(recovery, "attention", "mamba");
    gk_recover(recovery, "position_embedding_type",
               json_string(gk_own_count(recovery, "rope.scaling.finetuned", 1) ? "rope" : "nope"));
    if (!gk_tensor_in_any(recovery, "ssm_out.weight")) {
        set_count(recovery, "mamba_n_heads", 1);
        return;
    }
    set_mamba(recovery, "mamba_conv_bias");
    set_count(recovery, "mamba_expand",
              gk_own_size(recovery, "ssm.inner_size") / count_of(recovery, "hidden_size"));
}

void gk_recover_nemotron(struct gk_recovery *recovery)
{
    char pattern[GK_MAX_BLOCKS + 1] = { 0 };

    for (uint32_t block = 0; block < recovery->blocks; block++)
        pattern[block] = *(gk_tensor_in(recovery, block, "ssm_out.weight")    ? "M"
                           : gk_tensor_in(recovery, block, "attn_k.weight")   ? "*"
                           : gk_tensor_in(recovery, block, "ffn_down.weight") ? "-"
                                                                              : "E");
    gk_recover(recovery, "hybrid_override_pattern", json_string(pattern));
    set_mamba(recovery, "use_conv_bias");
    if (count_of(recovery, "num_experts"))
        set_routing(recovery);
}

static void set_labels(struct gk_recovery *recovery, uint64_t count)
{
    const struct gk_key *key = gk_own_key(recovery, "classifier.output_labels");
    json_t *labels = json_object();
    struct gk_array named = { 0 };

    if (key)
        gk_value_array(key->value, &named);
    for (uint64_t i = 0; i < GK_MIN(count, GK_MAX_SIZE); i++) {
        char usual[32];
        struct gk_value element;
        struct gk_text label;

        snprintf(usual, sizeof usual, "LABEL_%" PRIu64, i);
        if (!gk_array_next(&named, &element) || !gk_value_text(element, &label) || !gk_is_utf8(label))
            label = gk_text_of(usual);
        gk_set_member(recovery, labels, usual + strlen("LABEL_"), json_stringn(label.bytes, label.size));
    }
    gk_recover(recovery, "id2label", labels);
}

/* With its positions counted from 0, a RoBERTa model is a BERT model. */
void gk_recover_bert(struct gk_recovery *recovery)
{
    const struct gk_tensor *types = gk_model_find_tensor(recovery->model, "token_types.weight");
    const struct gk_tensor *positions = gk_model_find_tensor(recovery->model, "position_embd.weight");
    const struct gk_tensor *classifier = gk_model_find_tensor(recovery->model, "cls.output.weight");

    if (types && positions) {
        set_count(recovery, "type_vocab_size", types->rows);
        set_count(recovery, "max_position_embeddings", positions->rows);
    }
    if (classifier)
        set_labels(recovery, classifier->rows);
}
