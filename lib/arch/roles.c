#include "arch/roles.h"

#include "base/text.h"
#include "base/util.h"

/* The first row that matches counts. */
struct role_name {
    enum gk_role role;
    const char *is, *has, *also_has;
};

static const struct role_name language_roles[] = {
    { GK_ROLE_HEAD, .is = "output.weight" },
    { GK_ROLE_EMBEDDING, .is = "token_embd.weight" },
    { GK_ROLE_EMBEDDING, .is = "per_layer_token_embd.weight" },
    { GK_ROLE_VALUE, .has = "attn_v.weight" },
    { GK_ROLE_VALUE, .has = "attn_qkv.weight" },
    { GK_ROLE_VALUE, .has = "attn_kv_b.weight" },
    { GK_ROLE_KEY, .has = "attn_k.weight" },
    { GK_ROLE_QUERY, .has = "attn_q.weight" },
    { GK_ROLE_ATTENTION_OUT, .has = "attn_output.weight" },
    { GK_ROLE_UP, .has = "ffn_up" },
    { GK_ROLE_GATE, .has = "ffn_gate" },
    { GK_ROLE_DOWN, .has = "ffn_down" },
};

static const struct role_name diffusion_roles[] = {
    { GK_ROLE_VALUE, .has = "attn_v.weight" },
    { GK_ROLE_VALUE, .has = ".to_v.weight" },
    { GK_ROLE_VALUE, .has = ".v.weight" },
    { GK_ROLE_VALUE, .has = ".attn.w1v.weight" },
    { GK_ROLE_VALUE, .has = ".attn.w2v.weight" },
    { GK_ROLE_VALUE, .has = "_attn.v_proj.weight" },
    { GK_ROLE_FUSED_QKV, .has = "attn_qkv.weight" },
    { GK_ROLE_FUSED_QKV, .has = "attn.qkv.weight" },
    { GK_ROLE_FUSED_QKV, .has = "attention.qkv.weight" },
    { GK_ROLE_DOWN, .has = "ffn_down" },
    { GK_ROLE_DOWN, .has = ".ffn.2.weight" },
    { GK_ROLE_DOWN, .has = ".ff.net.2.weight" },
    { GK_ROLE_DOWN, .has = ".mlp.layer2.weight" },
    { GK_ROLE_DOWN, .has = ".feed_forward.w2.weight" },
    { GK_ROLE_DOWN, .has = ".adaln_modulation_mlp.2.weight" },
    { GK_ROLE_DOWN, .has = "experts.", .also_has = ".w2.weight" },
};

static enum gk_role find_role(const struct role_name *rows, size_t count, struct gk_text name)
{
    for (const struct role_name *row = rows; row < rows + count; row++)
        if ((row->is ? gk_text_is(name, row->is) : gk_text_contains(name, row->has)) &&
            (!row->also_has || gk_text_contains(name, row->also_has)))
            return row->role;
    return GK_ROLE_OTHER;
}

enum gk_role gk_role_of(const struct gk_facts *facts, struct gk_text name)
{
    return gk_is_diffusion(facts) ? find_role(diffusion_roles, GK_COUNT(diffusion_roles), name)
                                  : find_role(language_roles, GK_COUNT(language_roles), name);
}

bool gk_is_table(const struct gk_facts *facts, struct gk_text name)
{
    static const char *const endings[] = { "_embd.weight", "token_types.weight", "embed_tokens.weight" };

    for (size_t i = 0; i < GK_COUNT(endings); i++)
        if (gk_text_ends_with(name, endings[i]))
            return true;
    return gk_role_of(facts, name) == GK_ROLE_EMBEDDING;
}
