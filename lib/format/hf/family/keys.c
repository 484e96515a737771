#include "format/hf/family/keys.h"

#include "base/error.h"
#include "format/hf/family/rope.h"
#include "format/hf/json.h"

static const struct gk_key_rule common_keys[] = {
    { "context_length", "max_position_embeddings", GK_COUNT_KEY },
    { "embedding_length", "hidden_size", GK_SIZE_KEY },
    { "feed_forward_length", "intermediate_size", GK_COUNT_KEY },
    { "attention.head_count", "num_attention_heads", GK_SIZE_KEY },
    { "attention.head_count_kv", "num_key_value_heads", GK_SIZE_KEY },
    { "attention.key_length", "head_dim", GK_SIZE_KEY },
    { "attention.value_length", "head_dim", GK_SIZE_KEY },
    { 0 },
};

const struct gk_key_rule gk_expert_keys[] = {
    { "expert_count", "num_experts", GK_SIZE_KEY },
    { "expert_used_count", "num_experts_per_tok", GK_SIZE_KEY },
    { "expert_shared_count", "n_shared_experts", GK_COUNT_KEY },
    { "expert_group_count", "n_group", GK_COUNT_KEY },
    { "expert_group_used_count", "topk_group", GK_COUNT_KEY },
    { "expert_weights_scale", "routed_scaling_factor", GK_REAL_KEY },
    { "expert_weights_norm", "norm_topk_prob", GK_FLAG_KEY },
    { 0 },
};

void gk_put_keys(struct gk_draft *draft, const struct gk_key_rule *rules)
{
    for (const struct gk_key_rule *rule = rules; rule && rule->key; rule++) {
        if (rule->kind == GK_SIZE_KEY)
            gk_put_count(draft, rule->key, gk_setting_size(draft, rule->setting));
        else if (rule->kind == GK_NEEDED_REAL_KEY)
            gk_put_real(draft, rule->key, gk_setting_positive(draft, rule->setting));
        else if (!gk_setting(draft, rule->setting))
            continue;
        else if (rule->kind == GK_COUNT_KEY)
            gk_put_count(draft, rule->key, gk_setting_count(draft, rule->setting, 0));
        else if (rule->kind == GK_REAL_KEY)
            gk_put_real(draft, rule->key, gk_setting_real(draft, rule->setting, 0));
        else
            gk_put_flag(draft, rule->key, gk_setting_flag(draft, rule->setting, false));
    }
}

/* Settings round these widths in many ways, so they are taken from the first block that has the tensor, whose
 * number is returned. */
static uint32_t put_width(struct gk_draft *draft, const char *key, const char *name)
{
    uint32_t block = 0;

    while (block < draft->blocks && !gk_drafted_in(draft, block, name))
        block++;
    if (block < draft->blocks)
        gk_put_count(draft, key, (uint32_t)gk_drafted_in(draft, block, name)->shape[0]);
    return block;
}

static void put_experts(struct gk_draft *draft)
{
    uint32_t dense_blocks = put_width(draft, "expert_feed_forward_length", "ffn_down_exps.weight");

    if (dense_blocks == draft->blocks)
        return;
    gk_put_keys(draft, gk_expert_keys);
    put_width(draft, "expert_shared_feed_forward_length", "ffn_down_shexp.weight");
    if (dense_blocks && !(draft->family->traits & GK_ONE_MIXER))
        gk_put_count(draft, "leading_dense_block_count", dense_blocks);
    if (gk_setting(draft, "scoring_func"))
        gk_put_count(draft, "expert_gating_func",
                     gk_json_is(draft->settings, "scoring_func", "sigmoid") ? 2 : 1);
    if (gk_key_count(draft, "expert_used_count") > gk_key_count(draft, "expert_count"))
        gk_refuse_value(draft, "num_experts_per_tok");
}

static void warn_of_window(struct gk_draft *draft)
{
    uint32_t window = gk_setting_count(draft, "sliding_window", 0);

    if (window && window < gk_key_count(draft, "context_length") &&
        gk_setting_flag(draft, "use_sliding_window", true)) {
        gk_put_flag(draft, GK_LOST "sliding_window", true);
        gk_warn_of_setting(
            draft,
            "llama.cpp has no sliding_window for this family, so its results differ past %" PRIu32
            " tokens; keep its context within that",
            window);
    }
}

void gk_draft_keys(struct gk_draft *draft)
{
    const struct gk_family *family = draft->family;

    gk_put_count(draft, "block_count", draft->blocks + draft->mtp_blocks);
    if (draft->mtp_blocks)
        gk_put_count(draft, "nextn_predict_layers", draft->mtp_blocks);
    gk_put_count(draft, "vocab_size", (uint32_t)gk_drafted(draft, "token_embd.weight")->rows);
    gk_put_keys(draft, common_keys);
    if (!gk_key_count(draft, "context_length"))
        gk_setting_size(draft, "max_position_embeddings");
    put_width(draft, "feed_forward_length", "ffn_down.weight");
    if (family->traits & GK_LAYER_NORM)
        gk_put_real(draft, "attention.layer_norm_epsilon", gk_setting_positive(draft, "layer_norm_eps"));
    else
        gk_put_real(draft, "attention.layer_norm_rms_epsilon", gk_setting_positive(draft, "rms_norm_eps"));
    if (family->traits & GK_ENCODER)
        gk_put_flag(draft, "attention.causal", false);
    if (family->traits & GK_NO_WINDOW)
        warn_of_window(draft);
    put_experts(draft);
    if (!(family->traits & GK_NO_ROPE))
        gk_draft_rope(draft);
    gk_put_keys(draft, family->keys);
    if (family->finish && !draft->status)
        family->finish(draft);
}
