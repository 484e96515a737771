#include "arch/architectures.h"

#include "base/text.h"
#include "base/util.h"

/* clang-format off */
#define FLUX_ENDS "img_in.", "txt_in.", "time_in.", "vector_in.", "guidance_in.", "final_layer."
#define UNET_ENDS "conv_in.", "conv_out.", "time_embed.", "time_embedding.", "add_embedding.", "class_embedding.", \
                  "label_emb."

static const struct gk_architecture architectures[] = {
    { "deci", .layers_of_70b = 80 },
    { "falcon", .has_falcon_mix = true },
    { "jais2", .layers_of_70b = 68 },
    { "llama", .layers_of_70b = 80, .only_with_shared_heads = true },
    { "llama-embed", .layers_of_70b = 80, .only_with_shared_heads = true },
    { "olmo", .layers_of_70b = 80 },
    { "qwen2", .layers_of_70b = 80 },

    { "clip", .kind = GK_PROJECTOR },

    /* A diffusion model keeps its first and last layers, which are small, and ruinous when coarse. */
    { "aura", GK_DIFFUSION_MODEL,
      .kept_names = { "cond_seq_linear.weight", "modF.1.weight", "final_linear.weight" },
      .kept_parts = { "init_x_linear.", "t_embedder." } },
    { "cosmos", GK_DIFFUSION_MODEL,
      .kept_parts = { "x_embedder.", "t_embedder.", "p_embedder.", "pos_embedder.", "t_embedding_norm.",
                      "final_layer." } },
    { "flux", GK_DIFFUSION_MODEL, .kept_parts = { FLUX_ENDS } },
    { "hidream", GK_DIFFUSION_MODEL,
      .kept_parts = { "x_embedder.", "t_embedder.", "p_embedder.", "caption_projection.", ".ff_i.gate.weight",
                      "final_layer." } },
    { "hyvid", GK_DIFFUSION_MODEL, .kept_parts = { FLUX_ENDS } },
    { "ltxv", GK_DIFFUSION_MODEL,
      .kept_parts = { "patchify_proj.", "caption_projection.", "adaln_single.", "scale_shift_table", "proj_out." } },
    { "lumina2", GK_DIFFUSION_MODEL,
      .kept_parts = { "x_embedder.", "t_embedder.", "cap_embedder.", "context_refiner.", "noise_refiner.",
                      "final_layer." } },
    { "sd1", GK_DIFFUSION_MODEL,
      .kept_names = { "input_blocks.0.0.weight", "out.2.weight" }, .kept_parts = { UNET_ENDS } },
    { "sd3", GK_DIFFUSION_MODEL,
      .kept_names = { "proj_out.weight" },
      .kept_parts = { "x_embedder.", "y_embedder.", "t_embedder.", "context_embedder.", "time_text_embed.",
                      "final_layer." } },
    { "sdxl", GK_DIFFUSION_MODEL,
      .kept_names = { "input_blocks.0.0.weight", "out.2.weight" }, .kept_parts = { UNET_ENDS } },
    { "wan", GK_DIFFUSION_MODEL,
      .kept_parts = { "patch_embedding.", "text_embedding.", "time_embedding.", "time_projection.", "img_emb.",
                      "modulation.", "head." } },
};
/* clang-format on */

const struct gk_architecture *gk_architecture_named(struct gk_text name)
{
    static const struct gk_architecture unknown = { .kind = GK_LANGUAGE_MODEL };

    for (size_t i = 0; i < GK_COUNT(architectures); i++)
        if (gk_text_is(name, architectures[i].name))
            return &architectures[i];
    return &unknown;
}
