/* Where each preset departs from its base type. In every table the first row that matches counts. */
#include "base/util.h"
#include "plan/mix.h"

#define LOW "IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ2_S IQ2_M"
#define IK_LOW "IQ1_KT IQ2_KT IQ2_KS IQ2_K IQ2_KL"
#define IK_3 "IQ3_KT IQ3_KS IQ3_K"
#define IK_4 "IQ4_KT IQ4_KSS IQ4_KS IQ4_K"
#define BASE GK_TYPE_NONE
#define ANY_ROLE (~0u)

static const struct gk_role_name language_roles[] = {
    { HEAD, .is = "output.weight" },
    { EMBEDDING, .is = "token_embd.weight" },
    { EMBEDDING, .is = "per_layer_token_embd.weight" },
    { VALUE, .has = "attn_v.weight" },
    { VALUE, .has = "attn_qkv.weight" },
    { VALUE, .has = "attn_kv_b.weight" },
    { KEY, .has = "attn_k.weight" },
    { QUERY, .has = "attn_q.weight" },
    { ATTENTION_OUT, .has = "attn_output.weight" },
    { UP, .has = "ffn_up" },
    { GATE, .has = "ffn_gate" },
    { DOWN, .has = "ffn_down" },
};

static const struct gk_mix_rule language_rules[] = {
    { HEAD, "Q8_0 Q8_KV MXFP4_MOE", 0, GK_TYPE_Q8_0 },
    { HEAD, NULL, FALCON, GK_TYPE_Q8_0 },
    { HEAD, NULL, RAGGED, GK_TYPE_Q8_0 },
    { HEAD, LOW " IQ3_XXS", 0, GK_TYPE_Q5_K },
    { HEAD, IK_LOW " " IK_3, 0, GK_TYPE_IQ5_K },
    { HEAD, "IQ6_K", 0, BASE },
    { HEAD, NULL, 0, GK_TYPE_Q6_K },

    { ANY_ROLE, "MXFP4_MOE", STACKED, GK_TYPE_MXFP4 },
    { ANY_ROLE, "MXFP4_MOE", 0, GK_TYPE_Q8_0 },

    { EMBEDDING, "IQ2_S IQ2_M IQ3_XXS", 0, GK_TYPE_IQ3_S },
    { EMBEDDING, LOW, 0, GK_TYPE_Q2_K },
    { EMBEDDING, "TQ1_0 TQ2_0 Q2_0", 0, GK_TYPE_Q4_K },
    { EMBEDDING, IK_LOW " IQ3_KT", 0, GK_TYPE_IQ3_K },
    { EMBEDDING, "IQ4_KT IQ1_BN IQ2_BN", 0, GK_TYPE_IQ4_K },
    { EMBEDDING, "Q8_KV", 0, GK_TYPE_Q8_0 },

    { VALUE | KEY, "IQ1_BN IQ2_BN", 0, BASE },
    { VALUE, IK_LOW " " IK_3, GROUPED, GK_TYPE_IQ4_K },
    { VALUE, IK_4, GROUPED, GK_TYPE_IQ5_K },
    { VALUE, LOW, GROUPED, GK_TYPE_Q4_K },
    { VALUE, LOW, EXPERTS_4_UP, GK_TYPE_Q4_K },
    { VALUE, "IQ2_S IQ2_M", 0, GK_TYPE_IQ3_S },
    { VALUE, LOW, 0, GK_TYPE_Q2_K },
    { VALUE, NULL, EXPERTS_8, GK_TYPE_Q8_0 },
    { VALUE, "Q4_K_M Q5_K_M", SPREAD, GK_TYPE_Q6_K },
    { VALUE, "Q2_K Q3_K_S Q3_K_M IQ3_M Q4_K_S Q4_K_M", LIKE_70B, GK_TYPE_Q5_K },
    { VALUE, "Q2_K_S IQ3_XXS IQ3_XS IQ3_S", LIKE_70B | GROUPED, GK_TYPE_Q5_K },
    { VALUE, "Q2_K Q2_K_S IQ3_XXS IQ3_XS IQ3_S", GROUPED, GK_TYPE_Q4_K },
    { VALUE, "Q2_K", 0, GK_TYPE_Q3_K },
    { VALUE, "IQ3_XXS", NOT(IMATRIX), GK_TYPE_IQ3_S },
    { VALUE, "Q3_K_M", FIRST_TWO, GK_TYPE_Q5_K },
    { VALUE, "Q3_K_M IQ3_M", 0, GK_TYPE_Q4_K },
    { VALUE, "Q3_K_L", 0, GK_TYPE_Q5_K },
    { VALUE, "IQ4_NL IQ4_XS", GROUPED, GK_TYPE_Q5_K },
    { VALUE, "Q4_K_S", FIRST_FOUR, GK_TYPE_Q5_K },

    { KEY, LOW, EXPERTS_8, GK_TYPE_Q4_K },
    { KEY, NULL, EXPERTS_8, GK_TYPE_Q8_0 },
    { KEY | QUERY, "IQ3_XS", 0, GK_TYPE_IQ3_XXS },
    { KEY | QUERY, "IQ3_XXS", 0, GK_TYPE_IQ2_S },

    { ATTENTION_OUT, LOW, EXPERTS_8, GK_TYPE_Q5_K },
    { ATTENTION_OUT, "IQ1_S IQ1_M", 0, GK_TYPE_IQ2_XXS },
    { ATTENTION_OUT, "IQ2_S IQ2_M", 0, GK_TYPE_IQ3_S },
    { ATTENTION_OUT, "Q3_K_L", FALCON, GK_TYPE_Q4_K },
    { ATTENTION_OUT, NULL, FALCON, BASE },
    { ATTENTION_OUT, "Q2_K Q3_K_S Q3_K_M IQ3_XXS IQ3_XS IQ3_S IQ3_M IQ4_NL IQ4_XS Q4_K_S Q4_K_M", EXPERTS_8,
      GK_TYPE_Q5_K },
    { ATTENTION_OUT, NULL, EXPERTS_8, BASE },
    { ATTENTION_OUT, "Q2_K", 0, GK_TYPE_Q3_K },
    { ATTENTION_OUT, "IQ3_XXS", 0, GK_TYPE_IQ3_S },
    { ATTENTION_OUT, "Q3_K_M IQ3_M", 0, GK_TYPE_Q4_K },
    { ATTENTION_OUT, "Q3_K_L", 0, GK_TYPE_Q5_K },

    { DOWN, "IQ2_S IQ2_M", FIRST_8TH, GK_TYPE_IQ3_S },
    { DOWN, LOW, FIRST_8TH, GK_TYPE_Q2_K },
    { DOWN, "Q2_K", 0, GK_TYPE_Q3_K },
    { DOWN, "Q2_K_S IQ3_M", FIRST_8TH, GK_TYPE_Q4_K },
    { DOWN, "IQ3_M", EXPERTS_8 | SPREAD, GK_TYPE_Q4_K },
    { DOWN, "IQ3_XXS", NOT(IMATRIX) | FIRST_8TH, GK_TYPE_Q4_K },
    { DOWN, "IQ3_XXS", NOT(IMATRIX), GK_TYPE_Q3_K },
    { DOWN, "Q3_K_M", FIRST_16TH, GK_TYPE_Q5_K },
    { DOWN, "Q3_K_M", FALCON | NOT(SPREAD), BASE },
    { DOWN, "Q3_K_M", 0, GK_TYPE_Q4_K },
    { DOWN, "Q3_K_L", FALCON, GK_TYPE_Q4_K },
    { DOWN, "Q3_K_L", 0, GK_TYPE_Q5_K },
    { DOWN, "Q4_K_M", FALCON | SPREAD | NOT(FIRST_16TH), GK_TYPE_Q5_K },
    { DOWN, "Q4_K_M Q5_K_M", SPREAD, GK_TYPE_Q6_K },
    { DOWN, "Q4_K_S", NOT(FALCON) | FIRST_8TH, GK_TYPE_Q5_K },
    { DOWN, "IQ4_NL IQ4_XS", NOT(IMATRIX) | FIRST_8TH, GK_TYPE_Q5_K },
    { DOWN, "Q4_0", IMATRIX | FIRST_8TH, GK_TYPE_Q4_1 },
    { DOWN, "Q5_0", IMATRIX | FIRST_8TH, GK_TYPE_Q5_1 },

    { GATE | UP, "IQ3_XS", MIDDLE, GK_TYPE_IQ3_XXS },
};

const struct gk_mix_tables gk_language_mix = { language_roles, GK_COUNT(language_roles), language_rules,
                                               GK_COUNT(language_rules) };

const char gk_presets_placed_by_turn[] = LOW " MXFP4_MOE";

/* Diffusion models follow the files that ComfyUI's users know. */
static const struct gk_role_name diffusion_roles[] = {
    { VALUE, .has = "attn_v.weight" },
    { VALUE, .has = ".to_v.weight" },
    { VALUE, .has = ".v.weight" },
    { VALUE, .has = ".attn.w1v.weight" },
    { VALUE, .has = ".attn.w2v.weight" },
    { VALUE, .has = "_attn.v_proj.weight" },
    { FUSED_QKV, .has = "attn_qkv.weight" },
    { FUSED_QKV, .has = "attn.qkv.weight" },
    { FUSED_QKV, .has = "attention.qkv.weight" },
    { DOWN, .has = "ffn_down" },
    { DOWN, .has = ".ffn.2.weight" },
    { DOWN, .has = ".ff.net.2.weight" },
    { DOWN, .has = ".mlp.layer2.weight" },
    { DOWN, .has = ".feed_forward.w2.weight" },
    { DOWN, .has = ".adaln_modulation_mlp.2.weight" },
    { DOWN, .has = "experts.", .also_has = ".w2.weight" },
};

static const struct gk_mix_rule diffusion_rules[] = {
    { VALUE, "Q2_K", 0, GK_TYPE_Q3_K },
    { VALUE, "Q3_K_M", FIRST_TWO, GK_TYPE_Q5_K },
    { VALUE, "Q4_K_S", FIRST_FOUR, GK_TYPE_Q5_K },
    { VALUE | DOWN, "Q3_K_L", 0, GK_TYPE_Q5_K },
    { VALUE | DOWN, "Q4_K_M Q5_K_M", 0, GK_TYPE_Q6_K },
    { VALUE | DOWN | FUSED_QKV, "Q3_K_M", 0, GK_TYPE_Q4_K },
    { FUSED_QKV, "Q3_K_L", 0, GK_TYPE_Q4_K },
    { FUSED_QKV, "Q4_K_M", 0, GK_TYPE_Q5_K },
    { FUSED_QKV, "Q5_K_M", 0, GK_TYPE_Q6_K },
    { DOWN, "Q4_K_S", 0, GK_TYPE_Q5_K },
    { DOWN, "Q4_0", 0, GK_TYPE_Q4_1 },
    { DOWN, "Q5_0", 0, GK_TYPE_Q5_1 },
};

const struct gk_mix_tables gk_diffusion_mix = { diffusion_roles, GK_COUNT(diffusion_roles), diffusion_rules,
                                                GK_COUNT(diffusion_rules) };
