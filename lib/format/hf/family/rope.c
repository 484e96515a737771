#include "format/hf/family/rope.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/hf/family/family.h"
#include "format/hf/json.h"

#define ORIGINAL "original_max_position_embeddings"
#define SHARE GK_ROPE "partial_rotary_factor"
#define SECTIONS 4

/* Divided by this, a frequency no longer turns anything. */
#define STILL 1e30f

static uint32_t original_context(struct gk_draft *draft)
{
    uint32_t context = gk_setting_count(draft, "max_position_embeddings", 0);

    context = gk_setting_count(draft, ORIGINAL, gk_setting_count(draft, GK_ROPE ORIGINAL, context));
    if (context < 2)
        gk_refuse_value(draft, GK_ROPE ORIGINAL);
    return GK_MAX(context, 2);
}

static double scaling_factor(struct gk_draft *draft)
{
    if (gk_setting(draft, GK_ROPE "factor"))
        return gk_setting_positive(draft, GK_ROPE "factor");
    return gk_setting_count(draft, "max_position_embeddings", 0) / (double)original_context(draft);
}

static double magnitude(double factor, double mscale)
{
    return factor > 1 ? 1 + 0.1 * mscale * log(factor) : 1;
}

static void put_yarn(struct gk_draft *draft)
{
    double factor = scaling_factor(draft), mscale = gk_setting_real(draft, GK_ROPE "mscale", 0);
    double all = gk_setting_real(draft, GK_ROPE "mscale_all_dim", 0);
    double fast = gk_setting_real(draft, GK_ROPE "beta_fast", 32),
           slow = gk_setting_real(draft, GK_ROPE "beta_slow", 1);

    gk_put_text(draft, "rope.scaling.type", "yarn");
    gk_put_real(draft, "rope.scaling.factor", factor);
    gk_put_count(draft, "rope.scaling.original_context_length", original_context(draft));

    /* Our factor multiplies the one that llama.cpp works out for itself. */
    double wanted =
        mscale != 0 && all != 0 ? magnitude(factor, mscale) / magnitude(factor, all) : magnitude(factor, 1);
    double assumed = magnitude(factor, 1);
    wanted = gk_setting_real(draft, GK_ROPE "attention_factor", wanted);
    if (gk_setting(draft, "kv_lora_rank")) {
        if (all == 0 || wanted != 1 || !(draft->family->traits & GK_YARN_BY_MSCALE))
            gk_refuse_value(draft, GK_ROPE "mscale_all_dim");
        gk_put_real(draft, "rope.scaling.yarn_log_multiplier", 0.1 * all);
        assumed = 1;
    } else if (all != 0 && draft->family->traits & GK_YARN_BY_MSCALE) {
        gk_put_real(draft, "rope.scaling.yarn_log_multiplier", all);
        assumed /= magnitude(factor, all);
    }
    if (fabs(wanted / assumed - 1) > 1e-7)
        gk_put_real(draft, "rope.scaling.attn_factor", wanted / assumed);
    if (fast != 32 || slow != 1) {
        gk_put_real(draft, "rope.scaling.yarn_beta_fast", fast);
        gk_put_real(draft, "rope.scaling.yarn_beta_slow", slow);
        gk_warn_of_setting(draft,
                           "llama.cpp may ignore beta_fast and beta_slow; run it with "
                           "--yarn-beta-fast %g --yarn-beta-slow %g",
                           fast, slow);
    }
    if (gk_setting(draft, GK_ROPE "truncate"))
        gk_put_flag(draft, "rope.scaling.yarn_truncate", gk_setting_flag(draft, GK_ROPE "truncate", true));
    if (!gk_setting_flag(draft, GK_ROPE "truncate", true))
        gk_warn_of_setting(draft, "truncate is false, but llama.cpp rounds the range of YaRN, which slightly "
                                  "changes a few frequencies");
}

/* Long waves are slowed by the whole factor and short ones not at all, with a blend between. */
static void add_llama3_factors(struct gk_draft *draft, uint32_t pairs)
{
    double base = gk_setting_positive(draft, GK_ROPE "rope_theta"),
           factor = gk_setting_positive(draft, GK_ROPE "factor");
    double low = gk_setting_real(draft, GK_ROPE "low_freq_factor", 1);
    double high = gk_setting_real(draft, GK_ROPE "high_freq_factor", 4), context = original_context(draft);
    float *factors = gk_add_vector(draft, "rope_freqs.weight", pairs);

    for (uint32_t i = 0; factors && i < pairs; i++) {
        double turns = context / (2 * M_PI * pow(base, (double)i / pairs));
        double blend = turns <= low ? 0 : turns >= high ? 1 : (turns - low) / (high - low);

        factors[i] = (float)(1 / ((1 - blend) / factor + blend));
    }
}

static void add_listed_factors(struct gk_draft *draft, const char *name, const char *setting, uint32_t pairs)
{
    const json_t *list = gk_setting(draft, setting);
    float *factors = gk_add_vector(draft, name, pairs);

    for (uint32_t i = 0; factors && i < pairs; i++) {
        double factor = json_number_value(json_array_get(list, i));

        if (json_array_size(list) != pairs || factor <= 0 || factor > STILL)
            gk_refuse_setting(draft, GK_EFORMAT, "%s is not a list of %" PRIu32 " factors; mend it", setting,
                              pairs);
        else
            factors[i] = (float)factor;
    }
}

static void put_longrope(struct gk_draft *draft, uint32_t pairs)
{
    double factor = scaling_factor(draft),
           usual = factor > 1 ? sqrt(1 + log(factor) / log(original_context(draft))) : 1;

    gk_put_count(draft, "rope.scaling.original_context_length", original_context(draft));
    gk_put_real(draft, "rope.scaling.attn_factor", gk_setting_real(draft, GK_ROPE "attention_factor", usual));
    add_listed_factors(draft, "rope_factors_long.weight", GK_ROPE "long_factor", pairs);
    add_listed_factors(draft, "rope_factors_short.weight", GK_ROPE "short_factor", pairs);
}

/* Gemma 4's full attention turns only the first pairs of a head. */
static void add_proportional_factors(struct gk_draft *draft)
{
    uint32_t pairs = gk_setting_size(draft, "global_head_dim") / 2;
    double turned = floor(pairs * gk_setting_real(draft, SHARE, 1));
    float *factors = gk_add_vector(draft, "rope_freqs.weight", pairs);

    for (uint32_t i = 0; factors && i < pairs; i++)
        factors[i] = i < turned ? 1 : STILL;
}

static void put_scaling(struct gk_draft *draft, uint32_t pairs)
{
    const char *type = gk_json_text(draft->settings, GK_ROPE "rope_type");
    unsigned traits = draft->family->traits;

    if (traits & GK_PROPORTIONAL_ROPE) {
        add_proportional_factors(draft);
    } else if (strcmp(type, "linear") == 0) {
        gk_put_text(draft, "rope.scaling.type", type);
        gk_put_real(draft, "rope.scaling.factor", gk_setting_positive(draft, GK_ROPE "factor"));
    } else if (strcmp(type, "yarn") == 0 && !(traits & GK_LONG_ROPE)) {
        put_yarn(draft);
    } else if (strcmp(type, "llama3") == 0 && traits & GK_LLAMA3_ROPE) {
        add_llama3_factors(draft, pairs);
    } else if (gk_is_one_of(type, GK_WORDS("longrope", "su", "yarn")) && traits & GK_LONG_ROPE) {
        put_longrope(draft, pairs);
    } else if (strcmp(type, "dynamic") == 0) {
        gk_put_flag(draft, GK_LOST "rope_scaling", true);
        gk_warn_of_setting(draft,
                           "llama.cpp has no dynamic rope_type, so keep within max_position_embeddings");
    } else if (gk_setting(draft, GK_ROPE "rope_type") && !gk_is_one_of(type, GK_WORDS("default", "mrope"))) {
        gk_refuse_value(draft, GK_ROPE "rope_type");
    }
}

static void put_sections(struct gk_draft *draft)
{
    const json_t *list = gk_setting(draft, GK_ROPE "mrope_section");
    uint32_t sections[SECTIONS] = { 0 };

    for (size_t i = 0; i < GK_MAX(json_array_size(list), 1); i++)
        if (i >= SECTIONS || !gk_json_u32(json_array_get(list, i), &sections[i]))
            gk_refuse_value(draft, GK_ROPE "mrope_section");
    gk_put_array(draft, "rope.dimension_sections", GK_VALUE_I32, sections, SECTIONS);
}

static uint32_t rotated_size(struct gk_draft *draft)
{
    uint32_t size =
        gk_setting_size(draft, gk_setting(draft, "kv_lora_rank") ? "qk_rope_head_dim" : "head_dim");
    double share = draft->family->traits & GK_PROPORTIONAL_ROPE ? 1 : gk_setting_real(draft, SHARE, 1);
    bool may_be_partial = draft->family->traits & GK_PARTIAL_ROPE;

    if (share <= 0 || share > 1 || (share < 1 && !may_be_partial)) {
        gk_refuse_value(draft, SHARE);
        return size;
    }

    uint32_t rotated =
        may_be_partial ? gk_setting_count(draft, "rotary_dim", (uint32_t)(size * share)) : size;
    if (!rotated || rotated % 2 || rotated > size)
        gk_refuse_setting(draft, GK_EFORMAT, "rope cannot turn %" PRIu32 " values of a head; mend head_dim",
                          rotated);
    return rotated;
}

void gk_draft_rope(struct gk_draft *draft)
{
    uint32_t rotated = rotated_size(draft);

    gk_put_count(draft, "rope.dimension_count", rotated);
    gk_put_real(draft, "rope.freq_base", gk_setting_positive(draft, GK_ROPE "rope_theta"));
    if (gk_setting(draft, GK_SLIDING_ROPE "rope_theta"))
        gk_put_real(draft, "rope.freq_base_swa", gk_setting_positive(draft, GK_SLIDING_ROPE "rope_theta"));
    if (gk_setting(draft, GK_ROPE "mrope_section"))
        put_sections(draft);
    put_scaling(draft, rotated / 2);
}
