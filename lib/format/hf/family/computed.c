#include "format/hf/family/computed.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "format/hf/bounds.h"
#include "format/hf/family/keys.h"
#include "format/hf/family/rope.h"
#include "format/hf/json.h"

#define FULL "full_attention"
#define RANK_POOLING 4

/* llama.cpp has full attention in one block of every PERIOD: the last, or else the first. */
static void check_period(struct gk_draft *draft, uint32_t period, bool is_last)
{
    for (uint32_t block = 0; gk_setting(draft, "layer_types") && block < draft->blocks; block++)
        if (gk_block_is(draft, block, FULL) != ((block + is_last) % period == 0))
            gk_refuse_value(draft, "layer_types");
}

static void put_period(struct gk_draft *draft, const char *key, const char *setting, bool is_last)
{
    uint32_t period = 1;

    while (period <= draft->blocks && !gk_block_is(draft, period - is_last, FULL))
        period++;
    if (!gk_setting(draft, "layer_types"))
        period = gk_setting_size(draft, setting);
    check_period(draft, period, is_last);
    gk_put_count(draft, key, period);
}

void gk_finish_alternating(struct gk_draft *draft)
{
    check_period(draft, 2, true);
}

void gk_finish_olmo(struct gk_draft *draft)
{
    check_period(draft, 4, true);
}

void gk_finish_gemma3(struct gk_draft *draft)
{
    put_period(draft, "attention.sliding_window_pattern", "sliding_window_pattern", true);
}

void gk_finish_modern_bert(struct gk_draft *draft)
{
    put_period(draft, "attention.sliding_window_pattern", "sliding_window_pattern", false);
}

void gk_finish_smollm3(struct gk_draft *draft)
{
    const json_t *uses_rope = gk_setting(draft, "no_rope_layers");

    for (uint32_t block = 0; uses_rope && block < draft->blocks; block++)
        if (json_number_value(json_array_get(uses_rope, block)) != (block % 4 != 3))
            gk_refuse_value(draft, "no_rope_layers");
}

void gk_finish_t5(struct gk_draft *draft)
{
    gk_put_flag(draft, GK_FOLDED_SCALE, true);
}

void gk_finish_qwen3_vl(struct gk_draft *draft)
{
    const json_t *blocks = gk_json_get(gk_setting(draft, "vision_config"), "deepstack_visual_indexes");

    gk_put_count(draft, "n_deepstack_layers", blocks ? (uint32_t)json_array_size(blocks) : 3);
}

static void put_product(struct gk_draft *draft, const char *key, const char *first, const char *second)
{
    uint64_t product = (uint64_t)gk_setting_size(draft, first) * gk_setting_size(draft, second);

    if (product > GK_MAX_SIZE)
        gk_refuse_setting(draft, GK_ELIMIT, "%s times %s exceeds the limit of %d", first, second,
                          GK_MAX_SIZE);
    gk_put_count(draft, key, (uint32_t)product);
}

const struct gk_key_rule gk_delta_keys[] = {
    { "ssm.conv_kernel", "linear_conv_kernel_dim", GK_SIZE_KEY },
    { "ssm.state_size", "linear_key_head_dim", GK_SIZE_KEY },
    { "ssm.group_count", "linear_num_key_heads", GK_SIZE_KEY },
    { "ssm.time_step_rank", "linear_num_value_heads", GK_SIZE_KEY },
    { 0 },
};

void gk_finish_delta(struct gk_draft *draft)
{
    gk_put_keys(draft, gk_delta_keys);
    put_product(draft, "ssm.inner_size", "linear_num_value_heads", "linear_value_head_dim");
    put_period(draft, "full_attention_interval", "full_attention_interval", true);
    if (gk_setting_size(draft, "linear_key_head_dim") != gk_setting_size(draft, "linear_value_head_dim"))
        gk_refuse_value(draft, "linear_value_head_dim");
}

/* llama.cpp sees the latent vector as the one key and value of all heads. */
void gk_finish_latent(struct gk_draft *draft)
{
    uint32_t rank = gk_setting_size(draft, "kv_lora_rank"),
             rotated = gk_setting_size(draft, "qk_rope_head_dim");
    const struct gk_tensor *query = gk_drafted_in(draft, 0, "attn_q_a.weight");

    gk_put_count(draft, "attention.head_count_kv", 1);
    gk_put_count(draft, "attention.key_length", rank + rotated);
    gk_put_count(draft, "attention.value_length", rank);
    gk_put_count(draft, "attention.key_length_mla", gk_setting_size(draft, "qk_nope_head_dim") + rotated);
    gk_put_count(draft, "attention.value_length_mla", gk_setting_size(draft, "v_head_dim"));
    gk_put_count(draft, "attention.q_lora_rank", query ? (uint32_t)query->rows : 0);
    gk_put_count(draft, "attention.kv_lora_rank", rank);
    if (gk_json_is(draft->settings, "topk_method", "greedy")) {
        gk_drop_key(draft, "expert_group_count");
        gk_drop_key(draft, "expert_group_used_count");
    }
    if (gk_json_is(draft->settings, "topk_method", "group_limited_greedy"))
        gk_warn_of_setting(draft,
                           "topk_method ranks a group by its best expert, but llama.cpp by its best two, so "
                           "some tokens will get other experts");
}

void gk_finish_indexed(struct gk_draft *draft)
{
    gk_finish_latent(draft);
    if (gk_setting_size(draft, "index_topk") < gk_key_count(draft, "context_length"))
        gk_warn_of_setting(draft,
                           "llama.cpp b9222 attends to all tokens, so its results differ past the %" PRIu32
                           " of index_topk",
                           gk_setting_size(draft, "index_topk"));
}

/* A block without attention has no heads. */
static void put_heads_by_block(struct gk_draft *draft)
{
    uint32_t heads[GK_MAX_BLOCKS];

    for (uint32_t block = 0; block < draft->blocks; block++)
        heads[block] =
            gk_drafted_in(draft, block, "attn_k.weight") ? gk_setting_size(draft, "num_key_value_heads") : 0;
    gk_put_array(draft, "attention.head_count_kv", GK_VALUE_U32, heads, draft->blocks);
}

static void put_widths_by_block(struct gk_draft *draft)
{
    uint32_t widths[GK_MAX_BLOCKS];

    for (uint32_t block = 0; block < draft->blocks; block++) {
        const struct gk_tensor *down = gk_drafted_in(draft, block, "ffn_down.weight");

        down = down ? down : gk_drafted_in(draft, block, "ffn_down_exps.weight");
        widths[block] = down ? (uint32_t)down->shape[0] : 0;
    }
    gk_put_array(draft, "feed_forward_length", GK_VALUE_U32, widths, draft->blocks);
}

void gk_finish_lfm2(struct gk_draft *draft)
{
    put_heads_by_block(draft);
    gk_put_count(draft, "shortconv.l_cache", gk_setting_size(draft, "conv_L_cache"));
}

const struct gk_key_rule gk_mamba_keys[] = {
    { "ssm.conv_kernel", "mamba_d_conv", GK_SIZE_KEY },
    { "ssm.state_size", "mamba_d_state", GK_SIZE_KEY },
    { "ssm.group_count", "mamba_n_groups", GK_SIZE_KEY },
    { "ssm.time_step_rank", "mamba_n_heads", GK_SIZE_KEY },
    { 0 },
};

static void put_mamba(struct gk_draft *draft)
{
    const json_t *limits = gk_setting(draft, "time_step_limit"), *most = json_array_get(limits, 1);

    /* transformers 5 writes infinity as an object. */
    if (json_number_value(json_array_get(limits, 0)) != 0 ||
        (json_is_number(most) && json_number_value(most) < 1e30))
        gk_refuse_value(draft, "time_step_limit");
    gk_put_keys(draft, gk_mamba_keys);
    if (json_is_number(gk_setting(draft, "mamba_d_head")))
        put_product(draft, "ssm.inner_size", "mamba_n_heads", "mamba_d_head");
    else
        put_product(draft, "ssm.inner_size", "mamba_expand", "hidden_size");
    put_heads_by_block(draft);
}

/* For these two families, llama.cpp's switch for rope is called "finetuned". */
void gk_finish_granite_hybrid(struct gk_draft *draft)
{
    gk_put_flag(draft, "rope.scaling.finetuned",
                gk_json_is(draft->settings, "position_embedding_type", "rope"));
    if (strcmp(draft->family->architecture, "granitehybrid") != 0)
        return;
    put_mamba(draft);
    if (gk_setting_size(draft, "mamba_n_groups") != 1)
        gk_refuse_value(draft, "mamba_n_groups");
}

void gk_finish_nemotron(struct gk_draft *draft)
{
    gk_put_flag(draft, "rope.scaling.finetuned", false);
    put_mamba(draft);
    put_widths_by_block(draft);
}

/* transformers 5 gives by block what was global_* before. */
static void check_overrides(struct gk_draft *draft)
{
    const char *block, *name;
    json_t *overrides, *value;

    json_object_foreach(gk_setting(draft, "per_layer_config"), block, overrides)
    {
        json_object_foreach(overrides, name, value)
        {
            if (strcmp(name, "head_dim") != 0 && strcmp(name, "num_key_value_heads") != 0)
                gk_refuse_value(draft, "per_layer_config");
        }
    }
}

/* The blocks' own tensors say how wide their heads are, and how many, in every spelling. */
void gk_finish_gemma4(struct gk_draft *draft)
{
    uint32_t size = gk_setting_size(draft, "head_dim"), full_size = size;
    uint32_t heads[GK_MAX_BLOCKS], last_heads[2] = { 0 };
    uint8_t is_sliding[GK_MAX_BLOCKS];

    check_overrides(draft);
    for (uint32_t block = 0; block < draft->blocks; block++) {
        const struct gk_tensor *norm = gk_drafted_in(draft, block, "attn_q_norm.weight");
        const struct gk_tensor *keys = gk_drafted_in(draft, block, "attn_k.weight");
        bool slides = gk_setting(draft, "layer_types") ? !gk_block_is(draft, block, FULL) : block % 6 != 5;

        is_sliding[block] = slides && block + 1 < draft->blocks;
        if (!is_sliding[block])
            full_size = (uint32_t)norm->weights;
        else if (norm->weights != size)
            gk_refuse_value(draft, "head_dim");
        if (keys)
            last_heads[is_sliding[block]] = (uint32_t)(keys->rows / norm->weights);
        heads[block] = last_heads[is_sliding[block]];
    }
    gk_set_setting(draft, "global_head_dim", json_integer(full_size));
    gk_draft_rope(draft);
    gk_put_count(draft, "rope.dimension_count", full_size);
    gk_put_count(draft, "attention.key_length", full_size);
    gk_put_count(draft, "attention.value_length", full_size);
    gk_put_array(draft, "attention.head_count_kv", GK_VALUE_U32, heads, draft->blocks);
    gk_put_array(draft, "attention.sliding_window_pattern", GK_VALUE_BOOL, is_sliding, draft->blocks);
    put_widths_by_block(draft);
}

static void put_labels(struct gk_draft *draft, uint64_t count)
{
    struct gk_buffer labels = { 0 };

    for (uint64_t i = 0; i < count && !draft->status; i++) {
        char usual[32];

        snprintf(usual, sizeof usual, "LABEL_%" PRIu64, i);

        const char *label = gk_json_text(gk_setting(draft, "id2label"), usual + strlen("LABEL_"));
        draft->status = gk_keep_string(&labels, strdup(*label ? label : usual), draft->err);
    }
    gk_put_texts(draft, "classifier.output_labels", &labels);
    gk_put_count(draft, "pooling_type", RANK_POOLING);
    gk_free_strings(&labels);
}

void gk_finish_bert(struct gk_draft *draft)
{
    const struct gk_tensor *classifier = gk_drafted(draft, "cls.output.weight");
    uint32_t types = (uint32_t)gk_drafted(draft, "token_types.weight")->rows;

    gk_put_count(draft, "context_length", (uint32_t)gk_drafted(draft, "position_embd.weight")->rows);
    gk_draft_try(draft,
                 gk_metadata_set_u32(&draft->metadata, "tokenizer.ggml.token_type_count", types, draft->err));
    if (classifier)
        put_labels(draft, classifier->rows);
}
