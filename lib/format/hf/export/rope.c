#include "format/hf/export/rope.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "format/hf/family/match.h"

#define ORIGINAL "original_max_position_embeddings"
#define SECTIONS 3

static void set_real(struct gk_recovery *recovery, const char *setting, double real)
{
    if (!isfinite(real))
        gk_recovery_fail(recovery, GK_EFORMAT, "its keys give no finite %s; mend them with --set", setting);
    gk_recover(recovery, setting, json_real(real));
}

static void set_type(struct gk_recovery *recovery, const char *type)
{
    gk_recover(recovery, GK_ROPE "rope_type", json_string(type));
}

static uint32_t original_context(struct gk_recovery *recovery)
{
    return gk_own_count(recovery, "rope.scaling.original_context_length",
                        gk_own_size(recovery, "context_length"));
}

static double magnitude(double factor, double mscale)
{
    return factor > 1 ? 1 + 0.1 * mscale * log(factor) : 1;
}

static void recover_yarn(struct gk_recovery *recovery, double factor)
{
    double all = gk_own_real(recovery, "rope.scaling.yarn_log_multiplier", 0);
    double own = gk_own_real(recovery, "rope.scaling.attn_factor", 1);
    bool is_latent = gk_own_key(recovery, "attention.kv_lora_rank");

    gk_recover(recovery, GK_ROPE ORIGINAL, json_integer(original_context(recovery)));
    set_real(recovery, GK_ROPE "beta_fast", gk_own_real(recovery, "rope.scaling.yarn_beta_fast", 32));
    set_real(recovery, GK_ROPE "beta_slow", gk_own_real(recovery, "rope.scaling.yarn_beta_slow", 1));
    if (gk_own_key(recovery, "rope.scaling.yarn_truncate"))
        gk_recover(recovery, GK_ROPE "truncate",
                   json_boolean(gk_own_count(recovery, "rope.scaling.yarn_truncate", 1)));
    if (all != 0) {
        set_real(recovery, GK_ROPE "mscale", is_latent ? 10 * all : 1);
        set_real(recovery, GK_ROPE "mscale_all_dim", is_latent ? 10 * all : all);
    }

    /* llama.cpp's converter keeps the setting itself in the first key, and ours a ratio in the second. */
    if (gk_own_key(recovery, "rope.scaling.yarn_attn_factor"))
        set_real(recovery, GK_ROPE "attention_factor",
                 gk_own_real(recovery, "rope.scaling.yarn_attn_factor", 1));
    else if (own != 1)
        set_real(recovery, GK_ROPE "attention_factor", own * magnitude(factor, 1) / magnitude(factor, all));
}

/* The last factor is the whole one. With the usual limits, any factor of the blend gives the context. Other
 * limits give other factors, which reading the folder back finds. */
static void recover_llama3(struct gk_recovery *recovery, double base, const float *factors, size_t pairs)
{
    double factor = gk_shortest(factors[pairs - 1]), low = 1, high = 4, context = 8192;

    for (size_t i = pairs; i--;) {
        double blend = (1.0 / factors[i] - 1 / factor) / (1 - 1 / factor);

        if (blend > 1e-4 && blend < 1 - 1e-4)
            context = (low + blend * (high - low)) * 2 * M_PI * pow(base, (double)i / (double)pairs);
    }
    set_type(recovery, "llama3");
    set_real(recovery, GK_ROPE "factor", factor);
    set_real(recovery, GK_ROPE "low_freq_factor", low);
    set_real(recovery, GK_ROPE "high_freq_factor", high);
    gk_recover(recovery, GK_ROPE ORIGINAL, json_integer(llround(fmin(context, UINT32_MAX))));
}

static void recover_proportional(struct gk_recovery *recovery, const float *factors, size_t pairs)
{
    size_t turned = 0;

    while (turned < pairs && factors[turned] == 1)
        turned++;
    set_type(recovery, "proportional");
    set_real(recovery, GK_ROPE "partial_rotary_factor", (double)turned / (double)pairs);
}

static void set_list(struct gk_recovery *recovery, const char *setting, const char *name)
{
    size_t count;
    const float *factors = gk_read_vector(recovery, name, &count);
    json_t *list = json_array();

    for (size_t i = 0; factors && i < count; i++)
        gk_add_element(recovery, list, json_real(gk_shortest(factors[i])));
    gk_recover(recovery, setting, list);
}

/* transformers 4 takes only the two lists, so the factor is given only if it is not the usual one. */
static void recover_longrope(struct gk_recovery *recovery)
{
    double original = original_context(recovery), factor = gk_own_size(recovery, "context_length") / original;
    double usual = factor > 1 ? sqrt(1 + log(factor) / log(original)) : 1;
    double own = gk_own_real(recovery, "rope.scaling.attn_factor", usual);

    set_type(recovery, "longrope");
    set_list(recovery, GK_ROPE "long_factor", "rope_factors_long.weight");
    set_list(recovery, GK_ROPE "short_factor", "rope_factors_short.weight");
    if (fabs(own / usual - 1) > 1e-6)
        set_real(recovery, GK_ROPE "attention_factor", own);
}

static void recover_scaling(struct gk_recovery *recovery, double base)
{
    const struct gk_key *key = gk_own_key(recovery, "rope.scaling.type");
    double factor =
        gk_own_real(recovery, "rope.scaling.factor", gk_own_real(recovery, "rope.scale_linear", 0));
    unsigned traits = recovery->family->traits;
    struct gk_text type = gk_text_of("linear");
    size_t pairs;
    const float *factors = gk_read_vector(recovery, "rope_freqs.weight", &pairs);

    if (key)
        gk_value_text(key->value, &type);
    if (traits & GK_LONG_ROPE)
        gk_recover(recovery, ORIGINAL, json_integer(original_context(recovery)));
    if (factors && traits & GK_PROPORTIONAL_ROPE) {
        recover_proportional(recovery, factors, pairs);
    } else if (factors && traits & GK_LLAMA3_ROPE) {
        recover_llama3(recovery, base, factors, pairs);
    } else if (traits & GK_LONG_ROPE && gk_model_find_tensor(recovery->model, "rope_factors_long.weight")) {
        recover_longrope(recovery);
    } else if (factor != 0 && gk_text_is(type, "yarn")) {
        set_type(recovery, "yarn");
        set_real(recovery, GK_ROPE "factor", factor);
        recover_yarn(recovery, factor);
    } else if (factor != 0 && gk_text_is(type, "linear")) {
        set_type(recovery, "linear");
        set_real(recovery, GK_ROPE "factor", factor);
    } else {
        set_type(recovery, "default");
    }
}

static void recover_share(struct gk_recovery *recovery)
{
    double size = json_number_value(json_object_get(recovery->settings, "head_dim"));
    uint32_t rotated = gk_own_count(recovery, "rope.dimension_count", (uint32_t)size);
    double share = rotated / size;

    /* transformers rounds the product down, so a fraction that is cut short must not fall below it. */
    set_real(recovery, GK_ROPE "partial_rotary_factor",
             share * 1024 == floor(share * 1024) ? share : share + 1e-9);
    if (gk_is_spelt(recovery->family, "rotary_dim"))
        gk_recover(recovery, "rotary_dim", json_integer(rotated));
}

static void recover_sections(struct gk_recovery *recovery, const struct gk_key *key)
{
    json_t *sections = json_array();
    double section;

    for (uint64_t i = 0; i < SECTIONS && gk_number_at(key->value, i, &section); i++)
        gk_add_element(recovery, sections, json_integer(llround(section)));
    gk_recover(recovery, GK_ROPE "mrope_section", sections);
}

void gk_recover_rope(struct gk_recovery *recovery)
{
    const struct gk_key *sections = gk_own_key(recovery, "rope.dimension_sections");
    const char *defaults = recovery->family->defaults;
    double base = gk_own_real(recovery, "rope.freq_base", 1e4);

    set_real(recovery, GK_ROPE "rope_theta", base);
    if (recovery->family->traits & GK_PARTIAL_ROPE)
        recover_share(recovery);
    if (sections && defaults && strstr(defaults, "mrope_section"))
        recover_sections(recovery, sections);
    recover_scaling(recovery, base);
}
