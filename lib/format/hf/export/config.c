#include "format/hf/export/config.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/hf/export/rope.h"
#include "format/hf/family/keys.h"
#include "format/hf/family/match.h"
#include "format/hf/family/settings.h"
#include "format/hf/family/table.h"
#include "format/hf/json.h"
#include "format/hf/vocab/keys.h"

static bool has_sign(const struct gk_recovery *recovery, const char *sign)
{
    return gk_own_key(recovery, sign) || gk_model_find_tensor(recovery->model, sign) ||
           gk_tensor_in_any(recovery, sign);
}

static void choose_family(struct gk_recovery *recovery)
{
    const struct gk_family *family, *chosen = NULL;

    for (size_t i = 0; (family = gk_family_at(i)); i++)
        if (strcmp(family->architecture, recovery->architecture) == 0 && family->saved.model_type &&
            (family->saved.sign ? has_sign(recovery, family->saved.sign) : !chosen))
            chosen = family;
    if (chosen)
        recovery->family = chosen;
    else
        gk_ask_for_base(recovery, "has no vision tower, which every class of the family %s needs",
                        recovery->architecture);
}

/* Where a key may be absent, this is what llama.cpp takes for it. */
static void recover_sizes(struct gk_recovery *recovery)
{
    const struct gk_tensor *embedding = gk_model_find_tensor(recovery->model, "token_embd.weight");
    uint32_t width = gk_own_size(recovery, "embedding_length"),
             heads = gk_own_size(recovery, "attention.head_count");
    uint32_t size = gk_own_count(recovery, "attention.key_length", width / heads);

    gk_recover(recovery, "vocab_size", json_integer((json_int_t)embedding->rows));
    gk_recover(recovery, "num_hidden_layers", json_integer(recovery->blocks));
    gk_recover(recovery, "max_position_embeddings", json_integer(gk_own_size(recovery, "context_length")));
    gk_recover(recovery, "hidden_size", json_integer(width));
    gk_recover(recovery, "num_attention_heads", json_integer(heads));
    gk_recover(recovery, "num_key_value_heads",
               json_integer(gk_own_count(recovery, "attention.head_count_kv", heads)));
    gk_recover(recovery, "head_dim", json_integer(GK_MAX(size, 1)));
}

static void recover_width(struct gk_recovery *recovery, const char *setting, const char *name)
{
    const struct gk_tensor *down = gk_tensor_in_any(recovery, name);

    if (down)
        gk_recover(recovery, setting, json_integer((json_int_t)down->shape[0]));
}

/* Classes with experts in every block give their width the usual name. */
static void recover_networks(struct gk_recovery *recovery)
{
    recover_width(recovery, "intermediate_size", "ffn_down_exps.weight");
    recover_width(recovery, "intermediate_size", "ffn_down.weight");
    if (!gk_tensor_in_any(recovery, "ffn_down_exps.weight"))
        return;
    gk_recover_keys(recovery, gk_expert_keys);
    recover_width(recovery, "moe_intermediate_size", "ffn_down_exps.weight");
    recover_width(recovery, "shared_intermediate_size", "ffn_down_shexp.weight");
}

/* A family has one, which some converters put under the other kind of norm. */
static void recover_epsilon(struct gk_recovery *recovery)
{
    static const char *const keys[] = { "attention.layer_norm_rms_epsilon", "attention.layer_norm_epsilon" };
    bool is_layer_norm = recovery->family->traits & GK_LAYER_NORM;
    bool is_misplaced =
        !gk_own_key(recovery, keys[is_layer_norm]) && gk_own_key(recovery, keys[!is_layer_norm]);
    struct gk_key_rule rules[2] = { { keys[is_layer_norm != is_misplaced],
                                      is_layer_norm ? "layer_norm_eps" : "rms_norm_eps",
                                      GK_NEEDED_REAL_KEY } };

    gk_recover_keys(recovery, rules);
}

static void recover_biases(struct gk_recovery *recovery)
{
    const char *const *biases = recovery->family->biases;

    if (biases && gk_is_one_of("attn_q.", biases))
        gk_recover(recovery, "attention_bias", json_boolean(gk_tensor_in_any(recovery, "attn_q.bias")));
    if (biases && gk_is_one_of("ffn_up.", biases))
        gk_recover(recovery, "mlp_bias", json_boolean(gk_tensor_in_any(recovery, "ffn_up.bias")));
}

/* A class's own default may be past the end of this vocabulary. */
static void recover_token(struct gk_recovery *recovery, const char *setting, enum gk_token_role role)
{
    uint64_t id, count = gk_model_find_tensor(recovery->model, "token_embd.weight")->rows;
    bool has_id =
        gk_metadata_unsigned(gk_model_metadata(recovery->model), gk_role_keys[role], &id) && id < count;

    gk_recover(recovery, setting, has_id ? json_integer((json_int_t)id) : json_null());
}

static json_t *parse_row(struct gk_recovery *recovery, const char *text)
{
    json_t *object = json_loads(text ? text : "{}", 0, NULL);

    if (!object)
        gk_draft_try(recovery, gk_fail_memory(recovery->err));
    return object;
}

/* What llama.cpp has fixed comes last. A key that says otherwise is then found by reading the folder back. */
static void fix_settings(struct gk_recovery *recovery)
{
    json_t *needs = parse_row(recovery, recovery->family->needs), *value;
    json_t *fixed = parse_row(recovery, recovery->family->saved.settings);
    const char *name;

    json_object_foreach(needs, name, value)
    {
        if (json_is_boolean(json_array_get(value, 0)))
            gk_recover(recovery, name, json_incref(json_array_get(value, 0)));
    }
    json_object_foreach(fixed, name, value)
    {
        gk_recover(recovery, name, json_incref(value));
    }
    json_decref(needs);
    json_decref(fixed);

    /* In a key, 0 turns these off. */
    for (const char *const *off = GK_WORDS("sliding_window", "final_logit_softcapping", "moe_latent_size");
         *off; off++)
        if ((value = gk_json_get(recovery->settings, *off)) && json_number_value(value) == 0)
            gk_recover(recovery, *off, json_null());
}

static void recover_settings(struct gk_recovery *recovery)
{
    const struct gk_family *family = recovery->family;

    recover_sizes(recovery);
    recover_networks(recovery);
    recover_biases(recovery);
    recover_epsilon(recovery);
    if (!(family->traits & GK_NO_ROPE) || family->traits & GK_PROPORTIONAL_ROPE)
        gk_recover_rope(recovery);
    gk_recover_keys(recovery, family->keys);
    gk_recover(recovery, "tie_word_embeddings",
               json_boolean(!gk_model_find_tensor(recovery->model, "output.weight")));
    recover_token(recovery, "bos_token_id", GK_ROLE_BOS);
    recover_token(recovery, "eos_token_id", GK_ROLE_EOS);
    recover_token(recovery, "pad_token_id", GK_ROLE_PAD);
    if (family->saved.recover && !recovery->status)
        family->saved.recover(recovery);
    fix_settings(recovery);
}

/* The object NAME in PARENT, which is added if it is not there. */
static json_t *object_in(struct gk_recovery *recovery, json_t *parent, const char *name)
{
    if (!gk_json_get(parent, name))
        gk_set_member(recovery, parent, name, json_object());
    return gk_json_get(parent, name);
}

/* For the classes that only transformers 5 has, and those whose older spelling it misreads. */
static void nest_rope(struct gk_recovery *recovery, json_t *config, const char *name, json_t *value)
{
    json_t *rope = object_in(recovery, config, "rope_parameters");
    bool is_sliding = gk_text_starts_with(gk_text_of(name), GK_SLIDING_ROPE);

    if (gk_json_get(recovery->settings, GK_SLIDING_ROPE "rope_theta"))
        rope = object_in(recovery, rope, is_sliding ? "sliding_attention" : "full_attention");
    if (is_sliding)
        gk_set_member(recovery, rope, "rope_type", json_string("default"));
    gk_set_member(recovery, rope, strrchr(name, '.') + 1, value);
}

/* As transformers 4 has it, since 5 reads that too. */
static void spell_setting(struct gk_recovery *recovery, json_t *config, const char *name, json_t *value)
{
    const char *const *spellings = gk_spellings_of(name);
    bool is_rope = gk_text_starts_with(gk_text_of(name), GK_ROPE);
    bool is_lifted = is_rope && spellings && !strchr(spellings[1], '.');
    const char *spelt = gk_spelt(recovery->family, spellings, is_lifted ? spellings[1] : name);

    if (is_rope && gk_is_spelt(recovery->family, "rope_parameters")) {
        nest_rope(recovery, config, name, json_incref(value));
        if (!gk_is_spelt(recovery->family, "rope_scaling") ||
            gk_text_starts_with(gk_text_of(name), GK_SLIDING_ROPE))
            return;
    }
    if (!is_rope || is_lifted)
        gk_set_member(recovery, config, spelt, json_incref(value));
    else if (gk_json_is(recovery->settings, GK_ROPE "rope_type", "default"))
        gk_set_member(recovery, config, "rope_scaling", json_null());
    else
        gk_set_member(recovery, object_in(recovery, config, "rope_scaling"), spelt + strlen(GK_ROPE),
                      json_incref(value));
}

json_t *gk_recover_config(struct gk_recovery *recovery)
{
    const char *name;
    json_t *config, *value;

    choose_family(recovery);
    if (recovery->status)
        return NULL;
    recover_settings(recovery);
    config = json_pack("{s[s] ss}", "architectures", *recovery->family->classes, "model_type",
                       recovery->family->saved.model_type);
    json_object_foreach(recovery->settings, name, value)
    {
        spell_setting(recovery, config, name, value);
    }
    return config;
}
