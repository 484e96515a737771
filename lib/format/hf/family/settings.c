#include "format/hf/family/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "format/hf/bounds.h"
#include "format/hf/family/family.h"
#include "format/hf/json.h"

/* The first name takes the value of the first of the others that has one, unless it has its own. */
static const char *const spellings[][5] = {
    { "num_hidden_layers", "n_layer", "num_layers" },
    { "max_position_embeddings", "n_positions", "n_ctx" },
    { "hidden_size", "n_embd", "d_model" },
    { "intermediate_size", "n_inner", "d_ff" },
    { "num_attention_heads", "n_head", "num_heads" },
    { "head_dim", "d_kv", "attention_head_dim" },
    { "rms_norm_eps", "norm_eps", "layer_norm_epsilon" },
    { "layer_norm_eps", "layer_norm_epsilon", "norm_eps" },
    { "tie_word_embeddings", "tie_embedding" },
    { "layer_types", "layers_block_type" },
    { "sliding_window_pattern", "_sliding_window_pattern", "global_attn_every_n_layers" },
    { "num_experts", "num_local_experts", "n_routed_experts" },
    { "num_experts_per_tok", "top_k_experts" },
    { "shared_intermediate_size", "shared_expert_intermediate_size", "moe_shared_expert_intermediate_size" },
    { "first_k_dense_replace", "num_dense_layers" },
    { "mamba_d_conv", "conv_kernel" },
    { "mamba_d_state", "ssm_state_size" },
    { "mamba_n_groups", "n_groups" },
    { "mamba_n_heads", "mamba_num_heads" },
    { "mamba_d_head", "mamba_head_dim" },
    { GK_ROPE "rope_type", GK_ROPE "type" },
    { GK_ROPE "rope_theta", "rope_theta", "global_rope_theta", "rotary_emb_base" },
    { GK_ROPE "partial_rotary_factor", "partial_rotary_factor", "rotary_pct" },
    { GK_SLIDING_ROPE "rope_theta", "rope_local_base_freq", "local_rope_theta" },
};

const char *const *gk_spellings_of(const char *name)
{
    for (size_t i = 0; i < GK_COUNT(spellings); i++)
        if (strcmp(*spellings[i], name) == 0)
            return spellings[i];
    return NULL;
}

static void lay_over(struct gk_draft *draft, const char *prefix, json_t *object)
{
    const char *name;
    json_t *value;

    json_object_foreach(object, name, value)
    {
        char whole[128];

        if ((size_t)snprintf(whole, sizeof whole, "%s%s", prefix, name) < sizeof whole &&
            !(json_is_null(value) && gk_setting(draft, whole)))
            gk_set_setting(draft, whole, json_incref(value));
    }
}

static void flatten_rope(struct gk_draft *draft, const char *name)
{
    json_t *rope = gk_setting(draft, name);

    if (rope && !json_is_object(rope))
        gk_refuse_value(draft, name);
    lay_over(draft, GK_ROPE, rope);
    lay_over(draft, GK_ROPE, gk_json_get(rope, "full_attention"));
    lay_over(draft, GK_SLIDING_ROPE, gk_json_get(rope, "sliding_attention"));
}

static void respell_layer_types(struct gk_draft *draft)
{
    static const char letters[] = "M*-E";
    static const char *const kinds[][2] = {
        { "mamba", "linear_attention" }, { "attention", "full_attention" }, { "mlp", "mlp" }, { "moe", "moe" }
    };
    const char *pattern = gk_json_text(draft->settings, "hybrid_override_pattern");
    json_t *given = gk_setting(draft, "layer_types");
    size_t count = given ? json_array_size(given) : strlen(pattern);

    if (given && !count)
        gk_refuse_value(draft, "layer_types");
    if (!count)
        return;

    json_t *types = json_array();
    for (size_t i = 0; i < count && i <= GK_MAX_BLOCKS; i++) {
        const char *kind = json_string_value(json_array_get(given, i));

        for (size_t k = 0; k < GK_COUNT(kinds); k++)
            if (given ? kind && strcmp(kind, kinds[k][0]) == 0 : pattern[i] == letters[k])
                kind = kinds[k][1];
        if (!kind)
            gk_refuse_value(draft, given ? "layer_types" : "hybrid_override_pattern");
        else if (json_array_append_new(types, json_string(kind)))
            gk_draft_try(draft, gk_fail_memory(draft->err));
    }
    gk_set_setting(draft, "layer_types", types);
    if (!gk_setting(draft, "num_hidden_layers"))
        gk_set_setting(draft, "num_hidden_layers", json_real((double)count));
}

void gk_read_settings(struct gk_draft *draft)
{
    lay_over(draft, "", draft->config);
    lay_over(draft, "", gk_json_get(draft->config, "language_config"));
    lay_over(draft, "", gk_json_get(draft->config, "llm_config"));
    lay_over(draft, "", gk_json_get(gk_json_get(draft->config, "thinker_config"), "text_config"));
    lay_over(draft, "", gk_json_get(draft->config, "text_config"));
    flatten_rope(draft, "rope_parameters");
    flatten_rope(draft, "rope_scaling");
    for (size_t i = 0; i < GK_COUNT(spellings); i++)
        for (const char *const *other = spellings[i] + 1; *other; other++)
            if (!gk_setting(draft, *spellings[i]) && gk_setting(draft, *other))
                gk_set_setting(draft, *spellings[i], json_incref(gk_setting(draft, *other)));
    respell_layer_types(draft);
}

static json_t *parse_row(struct gk_draft *draft, const char *text)
{
    json_t *object = json_loads(text ? text : "{}", JSON_DECODE_INT_AS_REAL, NULL);

    if (!object)
        gk_draft_try(draft, gk_fail_memory(draft->err));
    return object;
}

/* Each need is a list of the values that will do. */
static void check_needs(struct gk_draft *draft, json_t *needs)
{
    const char *name;
    json_t *allowed;

    json_object_foreach(needs, name, allowed)
    {
        bool is_met = !gk_setting(draft, name);

        for (size_t i = 0; i < json_array_size(allowed); i++)
            is_met |= json_equal(gk_setting(draft, name), json_array_get(allowed, i));
        if (!is_met)
            gk_refuse_value(draft, name);
    }
}

/* A null stands: it turns off what the default would turn on. */
static void fill_in(struct gk_draft *draft, const char *defaults)
{
    json_t *object = parse_row(draft, defaults);

    if (object && json_object_update_missing(draft->settings, object))
        gk_draft_try(draft, gk_fail_memory(draft->err));
    json_decref(object);
}

void gk_apply_row(struct gk_draft *draft, const char *defaults, const char *needs)
{
    json_t *parsed = parse_row(draft, needs);

    fill_in(draft, defaults);
    check_needs(draft, parsed);
    json_decref(parsed);
}

void gk_complete_settings(struct gk_draft *draft)
{
    json_t *needs = parse_row(draft, "{\"hidden_act\": [\"silu\", \"swish\"], \"is_causal\": [true], "
                                     "\"add_cross_attention\": [false], \"per_layer_config\": [{}], "
                                     "\"rope_parameters.sliding_attention.rope_type\": [\"default\"]}");
    json_t *own = parse_row(draft, draft->family->needs);

    fill_in(draft, draft->family->defaults);
    fill_in(draft, "{\"rms_norm_eps\": 1e-6, \"layer_norm_eps\": 1e-5, \"rope_parameters.rope_theta\": 1e4}");
    if (json_object_update(needs, own))
        gk_draft_try(draft, gk_fail_memory(draft->err));
    if (draft->family->traits & GK_PROPORTIONAL_ROPE)
        json_object_del(needs, "per_layer_config");
    check_needs(draft, needs);
    json_decref(needs);
    json_decref(own);

    uint32_t heads = gk_setting_size(draft, "num_attention_heads");
    if (!gk_setting(draft, "num_key_value_heads"))
        gk_set_setting(draft, "num_key_value_heads", json_integer(heads));
    if (!gk_setting(draft, "head_dim"))
        gk_set_setting(draft, "head_dim", json_integer(gk_setting_size(draft, "hidden_size") / heads));

    draft->blocks = gk_setting_size(draft, "num_hidden_layers");
    if (draft->blocks > GK_MAX_BLOCKS)
        gk_refuse_setting(draft, GK_ELIMIT, "num_hidden_layers exceeds the limit of %d", GK_MAX_BLOCKS);
    if (gk_setting(draft, "layer_types") &&
        json_array_size(gk_setting(draft, "layer_types")) != draft->blocks)
        gk_refuse_setting(draft, GK_EFORMAT, "layer_types does not have num_hidden_layers entries; mend it");
}
