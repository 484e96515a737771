#include "arch/architectures.h"

#include "base/text.h"
#include "base/util.h"

/* clang-format off */
#define LIST(...) (const char *const[]){ __VA_ARGS__, NULL }
#define PLAIN(called) { .name = (called) }

#define FLUX_ENDS "img_in.", "txt_in.", "time_in.", "vector_in.", "guidance_in.", "final_layer."
#define DIFFUSERS_BLOCKS "transformer_blocks.", "single_transformer_blocks."
#define UNET .folds_rows = true, .kept_names = LIST("input_blocks.0.0.weight", "out.2.weight"), \
             .kept_parts = LIST("conv_in.", "conv_out.", "time_embed.", "time_embedding.", "add_embedding.", \
                                "class_embedding.", "label_emb.")

static const struct gk_architecture architectures[] = {
    { "deci", .layers_of_70b = 80 },
    { "falcon", .has_falcon_mix = true },
    { "jais2", .layers_of_70b = 68 },
    { "llama", .layers_of_70b = 80, .only_with_shared_heads = true, .applies_scales = true },
    { "llama-embed", .layers_of_70b = 80, .only_with_shared_heads = true },
    { "olmo", .layers_of_70b = 80 },
    { "qwen2", .layers_of_70b = 80 },

    { "afmoe", .full_attention = { 4 } },
    { "cohere2", .full_attention = { 4 } },
    { "exaone-moe", .full_attention = { 4 } },
    { "exaone4", .full_attention = { 4 }, .only_with_window = true },
    { "gemma-embedding", .full_attention = { 6 } },
    { "gemma2", .full_attention = { 2 } },
    { "gemma3", .full_attention = { 6 }, .only_with_window = true },
    { "gemma3n", .full_attention = { 5 } },
    { "gpt-oss", .full_attention = { 2 } },
    { "llama4", .full_attention = { 4 } },
    { "modern-bert", .full_attention = { 3, true }, .only_with_window = true },
    { "olmo2", .full_attention = { 4 }, .only_with_window = true },
    { "plamo3", .full_attention = { 8 }, .only_with_window = true },
    { "qwen35", .full_attention = { 4 }, .applies_scales = true },
    { "qwen35moe", .full_attention = { 4 }, .applies_scales = true },
    { "qwen3next", .full_attention = { 4 } },
    { "smallthinker", .full_attention = { 4, true }, .only_with_window = true },
    { "smollm3", .full_attention = { 4 } }, /* there it is the layers without rotation */

    { "gemma4", .applies_scales = true },
    { "nemotron_h", .applies_scales = true },
    { "nemotron_h_moe", .applies_scales = true },
    { "qwen3", .applies_scales = true },
    { "qwen3moe", .applies_scales = true },

    { "glm5-next",
      .kept_parts = LIST("hc_", "indexer.attn_q_b", "indexer.attn_k", "indexer.proj", "indexer_compressor_",
                         "ssm_f_a.", "ssm_f_b.", "ssm_g_a.", "ssm_g_b.", "ssm_beta.", "attn_kv_a_mqa.",
                         "attn_k_b.", "attn_v_b."),
      .precise_parts = LIST("attn_q_a", "attn_q_b", "nextn.eh_proj") },

    /* The rules for every model are enough for these. */
    PLAIN("apertus"), PLAIN("arcee"), PLAIN("arctic"), PLAIN("arwkv7"), PLAIN("baichuan"),
    PLAIN("bailingmoe"), PLAIN("bailingmoe2"), PLAIN("bert"), PLAIN("bitnet"), PLAIN("bloom"),
    PLAIN("chameleon"), PLAIN("chatglm"), PLAIN("codeshell"), PLAIN("cogvlm"), PLAIN("command-r"),
    PLAIN("dbrx"), PLAIN("deepseek"), PLAIN("deepseek2"), PLAIN("deepseek2-ocr"), PLAIN("dots1"),
    PLAIN("dream"), PLAIN("ernie4_5"), PLAIN("ernie4_5-moe"), PLAIN("eurobert"), PLAIN("exaone"),
    PLAIN("falcon-h1"), PLAIN("gemma"), PLAIN("glm-dsa"), PLAIN("glm4"), PLAIN("glm4moe"),
    PLAIN("gpt2"), PLAIN("gptj"), PLAIN("gptneox"), PLAIN("granite"), PLAIN("granitehybrid"),
    PLAIN("granitemoe"), PLAIN("grok"), PLAIN("grovemoe"), PLAIN("hunyuan-dense"), PLAIN("hunyuan-moe"),
    PLAIN("hunyuan_vl"), PLAIN("internlm2"), PLAIN("jais"), PLAIN("jamba"), PLAIN("jina-bert-v2"),
    PLAIN("jina-bert-v3"), PLAIN("kimi-linear"), PLAIN("lfm2"), PLAIN("lfm2moe"), PLAIN("llada"),
    PLAIN("llada-moe"), PLAIN("maincoder"), PLAIN("mamba"), PLAIN("mamba2"), PLAIN("mimo2"), PLAIN("minicpm"),
    PLAIN("minicpm3"), PLAIN("minimax-m2"), PLAIN("mistral3"), PLAIN("mistral4"), PLAIN("mpt"),
    PLAIN("nemotron"), PLAIN("neo-bert"), PLAIN("nomic-bert"),
    PLAIN("nomic-bert-moe"), PLAIN("olmoe"), PLAIN("openelm"), PLAIN("orion"), PLAIN("paddleocr"),
    PLAIN("pangu-embedded"), PLAIN("phi2"), PLAIN("phi3"), PLAIN("phimoe"), PLAIN("plamo"), PLAIN("plamo2"),
    PLAIN("plm"), PLAIN("qwen"), PLAIN("qwen2moe"), PLAIN("qwen2vl"),
    PLAIN("qwen3vl"), PLAIN("qwen3vlmoe"), PLAIN("refact"), PLAIN("rnd1"), PLAIN("rwkv6"),
    PLAIN("rwkv6qwen2"), PLAIN("rwkv7"), PLAIN("seed_oss"), PLAIN("stablelm"), PLAIN("starcoder"),
    PLAIN("starcoder2"), PLAIN("step35"), PLAIN("t5"), PLAIN("t5encoder"), PLAIN("wavtokenizer-dec"),
    PLAIN("xverse"),

    /* Kernels, and tables that are added, resized or looked up. */
    { "clip", GK_PROJECTOR,
      .kept_parts = LIST("conv_dw", "dw_conv", "depthwise", ".pos_h.", ".pos_w.", "pos_emb", "pos_bias",
                         "embedding.") },

    /* A diffusion model keeps its first and last layers, which are small, and ruinous when coarse. */
    { "aura", GK_DIFFUSION_MODEL,
      .marks = { { "double_layers." }, { "joint_transformer_blocks." } },
      .diffusers_starts = LIST("joint_transformer_blocks."),
      .kept_names = LIST("cond_seq_linear.weight", "modF.1.weight", "final_linear.weight"),
      .kept_parts = LIST("init_x_linear.", "t_embedder.") },
    { "cosmos", GK_DIFFUSION_MODEL,
      .marks = { { "blocks.0.mlp.layer1." }, { "blocks.0.adaln_modulation_cross_attn." } },
      .training_parts = LIST("_extra_state", "accum_"),
      .kept_parts = LIST("x_embedder.", "t_embedder.", "p_embedder.", "pos_embedder.", "t_embedding_norm.",
                         "final_layer.") },
    { "hidream", GK_DIFFUSION_MODEL,
      .marks = { { "double_stream_blocks.0.block." } },
      .kept_parts = LIST("x_embedder.", "t_embedder.", "p_embedder.", "caption_projection.", ".ff_i.gate.weight",
                         "final_layer.") },
    { "hyvid", GK_DIFFUSION_MODEL,
      .marks = { { "txt_in.individual_token_refiner." }, { "double_blocks.0.img_attn_proj." },
                 { "context_embedder.token_refiner." } },
      .diffusers_starts = LIST(DIFFUSERS_BLOCKS), .kept_parts = LIST(FLUX_ENDS) },
    { "qwen_image", GK_DIFFUSION_MODEL,
      .marks = { { "transformer_blocks.0.img_mlp." }, { "transformer_blocks.0.img_mod." },
                 { "transformer_blocks.0.", "img_in." } },
      .kept_names = LIST("proj_out.weight"),
      .kept_parts = LIST("img_in.", "txt_in.", "time_text_embed.", "norm_out.") },
    { "flux", GK_DIFFUSION_MODEL,
      .marks = { { "double_blocks.0.img_attn." }, { "single_transformer_blocks.", "transformer_blocks." },
                 { "single_transformer_blocks.", "context_embedder." } },
      .diffusers_starts = LIST(DIFFUSERS_BLOCKS), .kept_parts = LIST(FLUX_ENDS) },
    { "ltxv", GK_DIFFUSION_MODEL,
      .marks = { { "adaln_single.", "patchify_proj." }, { "adaln_single.", "caption_projection." } },
      .kept_parts = LIST("patchify_proj.", "caption_projection.", "adaln_single.", "scale_shift_table",
                         "proj_out.") },
    { "lumina2", GK_DIFFUSION_MODEL,
      .marks = { { "cap_embedder.", "context_refiner." } },
      .kept_parts = LIST("x_embedder.", "t_embedder.", "cap_embedder.", "context_refiner.", "noise_refiner.",
                         "final_layer.") },
    { "sd3", GK_DIFFUSION_MODEL,
      .marks = { { "joint_blocks." }, { "transformer_blocks.0.attn.add_q_proj.", "pos_embed." } },
      .diffusers_starts = LIST(DIFFUSERS_BLOCKS),
      .kept_names = LIST("proj_out.weight"),
      .kept_parts = LIST("x_embedder.", "y_embedder.", "t_embedder.", "context_embedder.", "time_text_embed.",
                         "final_layer.") },
    { "sdxl", GK_DIFFUSION_MODEL, UNET,
      .marks = { { "label_emb.0.0." }, { "down_blocks.", "add_embedding." }, { "output_blocks.2.2.conv." } } },
    { "sd1", GK_DIFFUSION_MODEL, UNET,
      .marks = { { "input_blocks.9.0.op." }, { "down_blocks.0.downsamplers." },
                 { "input_blocks.1.1.transformer_blocks." } } },
    { "wan", GK_DIFFUSION_MODEL,
      .marks = { { "head.modulation" }, { "blocks.0.self_attn.norm_q.", "text_embedding." },
                 { "condition_embedder.", "patch_embedding." } },
      .diffusers_starts = LIST("condition_embedder."),
      .kept_parts = LIST("patch_embedding.", "text_embedding.", "time_embedding.", "time_projection.", "img_emb.",
                         "modulation.", "head.") },
};
/* clang-format on */

const struct gk_architecture *gk_architecture_at(size_t index)
{
    return index < GK_COUNT(architectures) ? &architectures[index] : NULL;
}

const struct gk_architecture *gk_architecture_named(struct gk_text name)
{
    static const struct gk_architecture unknown = { .kind = GK_LANGUAGE_MODEL };

    for (size_t i = 0; i < GK_COUNT(architectures); i++)
        if (gk_text_is(name, architectures[i].name))
            return &architectures[i];
    return &unknown;
}

bool gk_matches_any(bool (*test)(struct gk_text, const char *), struct gk_text text, const char *const *list)
{
    for (; list && *list; list++)
        if (test(text, *list))
            return true;
    return false;
}
