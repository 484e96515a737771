/* The tensors that presets leave in their source type. */
#include "arch/facts.h"
#include "base/text.h"
#include "base/util.h"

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

/* A diffusion model's way in and way out: small, and ruinous when coarse. Each list ends at a NULL. */
struct gk_diffusion {
    const char *architectures[3];
    const char *parts[8];
    const char *names[4];
};

/* clang-format off */
static const struct gk_diffusion diffusion_families[] = {
    { { "flux", "hyvid" },
      { "img_in.", "txt_in.", "time_in.", "vector_in.", "guidance_in.", "final_layer." }, { NULL } },
    { { "sd3" },
      { "x_embedder.", "y_embedder.", "t_embedder.", "context_embedder.", "time_text_embed.", "final_layer." },
      { "proj_out.weight" } },
    { { "sd1", "sdxl" },
      { "conv_in.", "conv_out.", "time_embed.", "time_embedding.", "add_embedding.", "class_embedding.",
        "label_emb." },
      { "input_blocks.0.0.weight", "out.2.weight" } },
    { { "wan" },
      { "patch_embedding.", "text_embedding.", "time_embedding.", "time_projection.", "img_emb.", "modulation.",
        "head." }, { NULL } },
    { { "ltxv" },
      { "patchify_proj.", "caption_projection.", "adaln_single.", "scale_shift_table", "proj_out." }, { NULL } },
    { { "aura" },
      { "init_x_linear.", "t_embedder." }, { "cond_seq_linear.weight", "modF.1.weight", "final_linear.weight" } },
    { { "hidream" },
      { "x_embedder.", "t_embedder.", "p_embedder.", "caption_projection.", ".ff_i.gate.weight", "final_layer." },
      { NULL } },
    { { "cosmos" },
      { "x_embedder.", "t_embedder.", "p_embedder.", "pos_embedder.", "t_embedding_norm.", "final_layer." },
      { NULL } },
    { { "lumina2" },
      { "x_embedder.", "t_embedder.", "cap_embedder.", "context_refiner.", "noise_refiner.", "final_layer." },
      { NULL } },
};
/* clang-format on */

static bool any(bool (*test)(struct gk_text, const char *), struct gk_text text, const char *const *strings)
{
    for (; *strings; strings++)
        if (test(text, *strings))
            return true;
    return false;
}

const struct gk_diffusion *gk_diffusion_find(struct gk_text architecture)
{
    for (size_t i = 0; i < GK_COUNT(diffusion_families); i++)
        if (any(gk_text_is, architecture, diffusion_families[i].architectures))
            return &diffusion_families[i];
    return NULL;
}

bool gk_stays_f32(const struct gk_facts *facts, const struct gk_tensor *tensor)
{
    static const char *const precise[] = { ".modulation",     "scale_shift_table", ".ff_i.gate.weight",
                                           "img_emb.emb_pos", "pos_embedder",      NULL };

    return facts->diffusion &&
           (tensor->rank < 2 || tensor->rank > 4 || tensor->weights <= MOST_SMALL_WEIGHTS ||
            any(gk_text_contains, tensor->name, precise));
}

bool gk_is_kept(const struct gk_facts *facts, const struct gk_tensor *tensor)
{
    const struct gk_diffusion *diffusion = facts->diffusion;
    struct gk_text name = tensor->name;

    if (tensor->rows == 1 || !gk_text_ends_with(name, "weight"))
        return true;
    /* Image and sound models have no stacked experts: a third dimension means a convolution. */
    if ((diffusion || gk_text_is(facts->architecture, "clip")) && tensor->rows != tensor->shape[1])
        return true;
    if (diffusion &&
        (any(gk_text_is, name, diffusion->names) || any(gk_text_contains, name, diffusion->parts)))
        return true;
    return any(gk_text_is, name, kept_names) || any(gk_text_contains, name, kept_parts);
}
