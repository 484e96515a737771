#include "arch/kept.h"

#include "base/text.h"

#define MOST_SMALL_WEIGHTS 1024

/* llama.cpp's operations want these as they are: norms, routers, position tables, short convolutions. */
static const char *const kept_names[] = { "position_embd.weight", "token_types.weight", NULL };
static const char *const kept_parts[] = {
    "_norm.weight",
    "ffn_gate_inp.weight",
    "attn_rel_b.weight",
    "ssm_conv1d",
    "shortconv.conv.weight",
    "altup",
    "laurel",
    "per_layer_model_proj",
    "time_mix_first.weight",
    "time_mix_lerp_fused.weight",
    "time_mix_decay_w1.weight",
    "time_mix_decay_w2.weight",
    "time_mix_g1.weight",
    "time_mix_g2.weight",
    "time_mix_a0.weight",
    "time_mix_a1.weight",
    "time_mix_a2.weight",
    "time_mix_v0.weight",
    "time_mix_v1.weight",
    "time_mix_v2.weight",
    "time_mix_w0.weight",
    "time_mix_w1.weight",
    "time_mix_w2.weight",
    ".patch_embd",
    ".patch_merger",
    ".position_embd",
    ".rel_pos",
    "sam.neck.",
    "sam.net_",
    "sam.pos_embd",
    "ffn_gate_tid2eid.weight",
    "indexer.k_proj.weight",
    "indexer.q_proj.weight",
    "a.rvq.codebook",
    "mm.a.code_embd",
    NULL,
};

static bool any(bool (*test)(struct gk_text, const char *), struct gk_text text, const char *const *strings)
{
    for (; *strings; strings++)
        if (test(text, *strings))
            return true;
    return false;
}

bool gk_stays_f32(const struct gk_facts *facts, const struct gk_tensor *tensor)
{
    static const char *const precise[] = { ".modulation",     "scale_shift_table", ".ff_i.gate.weight",
                                           "img_emb.emb_pos", "pos_embedder",      NULL };

    return gk_is_diffusion(facts) &&
           (tensor->rank < 2 || tensor->rank > 4 || tensor->weights <= MOST_SMALL_WEIGHTS ||
            any(gk_text_contains, tensor->name, precise));
}

bool gk_is_kept(const struct gk_facts *facts, const struct gk_tensor *tensor)
{
    const struct gk_architecture *known = facts->known;
    struct gk_text name = tensor->name;

    if (tensor->rows == 1 || !gk_text_ends_with(name, "weight"))
        return true;
    /* Image and sound models have no stacked experts: a third dimension means a convolution. */
    if (known->kind != GK_LANGUAGE_MODEL && tensor->rows != tensor->shape[1])
        return true;
    if (any(gk_text_is, name, known->kept_names) || any(gk_text_contains, name, known->kept_parts))
        return true;
    return any(gk_text_is, name, kept_names) || any(gk_text_contains, name, kept_parts);
}
