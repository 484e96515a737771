#include "format/hf/projector/towers.h"

#include <math.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/hf/json.h"

/* llama.cpp wants the key, but takes images of any size. */
#define QWEN25_IMAGE_SIZE 560

/* 0 unless NUMBER is a square. */
static uint32_t root_of(uint64_t number)
{
    uint32_t root = (uint32_t)sqrt((double)number);

    return (uint64_t)root * root == number ? root : 0;
}

static void finish_qwen3(struct gk_draft *draft, uint64_t sizes[GK_TOWER_SIZES])
{
    uint32_t side = root_of(sizes[GK_POSITIONS] = gk_setting_size(draft, "num_position_embeddings"));

    if (!side)
        gk_refuse_value(draft, "num_position_embeddings");
    gk_put_count(draft, "vision.image_size", side * gk_setting_size(draft, "patch_size"));
    gk_put_count(draft, "vision.spatial_merge_size", 2);
    gk_put_flag(draft, "use_gelu", true);
}

/* Attention is within windows, but for the last block of every period. */
static void finish_qwen25(struct gk_draft *draft, uint64_t sizes[GK_TOWER_SIZES])
{
    const json_t *full = gk_setting(draft, "fullatt_block_indexes");
    uint32_t period = 0, block;
    bool is_periodic = gk_json_u32(json_array_get(full, 0), &period) && period++ < draft->blocks &&
                       json_array_size(full) == draft->blocks / period;

    (void)sizes;
    for (size_t i = 0; is_periodic && i < json_array_size(full); i++)
        is_periodic = gk_json_u32(json_array_get(full, i), &block) && block + 1 == (i + 1) * period;
    if (!is_periodic)
        gk_refuse_value(draft, "fullatt_block_indexes");
    gk_put_count(draft, "vision.n_wa_pattern", period);
    gk_put_count(draft, "vision.image_size", QWEN25_IMAGE_SIZE);
    gk_put_flag(draft, "use_silu", true);
}

/* Squares of patches are averaged into one token each. */
static void finish_gemma3(struct gk_draft *draft, uint64_t sizes[GK_TOWER_SIZES])
{
    uint32_t image = gk_setting_size(draft, "image_size"), patch = gk_setting_size(draft, "patch_size");
    uint32_t tokens = root_of(gk_setting_size(draft, "mm_tokens_per_image")), side = image / patch;

    if (!tokens || !side || side % tokens)
        gk_refuse_value(draft, "mm_tokens_per_image");
    sizes[GK_POSITIONS] = (uint64_t)side * side;
    gk_put_count(draft, "vision.image_size", image);
    gk_put_count(draft, "vision.projector.scale_factor", side / GK_MAX(tokens, 1));
    gk_put_flag(draft, "use_gelu", true);
}

/* clang-format off */
/* Most rules have no step. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define JSON(...) "{" #__VA_ARGS__ "}"
#define SET(name, ...) static const struct gk_tower_rule name[] = { __VA_ARGS__, { 0 } }
#define VL(name) name "ForConditionalGeneration"
#define WIDTH GK_TOWER_WIDTH
#define MERGED GK_MERGED_WIDTH

#define QWEN_PATCHES \
    { "visual.patch_embed.proj.weight", "v.patch_embd.weight", WIDTH, GK_PATCH_WEIGHTS, GK_FIRST_FRAME }, \
    { "visual.patch_embed.proj.weight", "v.patch_embd.weight.1", WIDTH, GK_PATCH_WEIGHTS, GK_SECOND_FRAME }

SET(qwen3_top, QWEN_PATCHES,
    { "visual.patch_embed.proj.bias", "v.patch_embd.bias", WIDTH },
    { "visual.pos_embed.weight", "v.position_embd.weight", GK_POSITIONS, WIDTH },
    { "visual.merger.norm.", "v.post_ln.", WIDTH },
    { "visual.merger.linear_fc1.", "mm.0.", MERGED, MERGED },
    { "visual.merger.linear_fc2.", "mm.2.", GK_TEXT_WIDTH, MERGED });
SET(qwen3_block,
    { "visual.blocks.#.norm1.", "v.blk.#.ln1.", WIDTH },
    { "visual.blocks.#.attn.qkv.", "v.blk.#.attn_qkv.", GK_THREE_WIDTHS, WIDTH },
    { "visual.blocks.#.attn.proj.", "v.blk.#.attn_out.", WIDTH, WIDTH },
    { "visual.blocks.#.norm2.", "v.blk.#.ln2.", WIDTH },
    { "visual.blocks.#.mlp.linear_fc1.", "v.blk.#.ffn_up.", GK_TOWER_FFN, WIDTH },
    { "visual.blocks.#.mlp.linear_fc2.", "v.blk.#.ffn_down.", WIDTH, GK_TOWER_FFN });
SET(qwen3_deepstack,
    { "visual.deepstack_merger_list.#.norm.", "v.deepstack.#.norm.", MERGED },
    { "visual.deepstack_merger_list.#.linear_fc1.", "v.deepstack.#.fc1.", MERGED, MERGED },
    { "visual.deepstack_merger_list.#.linear_fc2.", "v.deepstack.#.fc2.", GK_TEXT_WIDTH, MERGED });

SET(qwen25_top, QWEN_PATCHES,
    { "visual.merger.ln_q.weight", "v.post_ln.weight", WIDTH },
    { "visual.merger.mlp.0.", "mm.0.", MERGED, MERGED },
    { "visual.merger.mlp.2.", "mm.2.", GK_TEXT_WIDTH, MERGED });
SET(qwen25_block,
    { "visual.blocks.#.norm1.weight", "v.blk.#.ln1.weight", WIDTH },
    { "visual.blocks.#.attn.qkv.", "v.blk.#.attn_q.", GK_THREE_WIDTHS, WIDTH, GK_FIRST_THIRD },
    { "visual.blocks.#.attn.qkv.", "v.blk.#.attn_k.", GK_THREE_WIDTHS, WIDTH, GK_SECOND_THIRD },
    { "visual.blocks.#.attn.qkv.", "v.blk.#.attn_v.", GK_THREE_WIDTHS, WIDTH, GK_LAST_THIRD },
    { "visual.blocks.#.attn.proj.", "v.blk.#.attn_out.", WIDTH, WIDTH },
    { "visual.blocks.#.norm2.weight", "v.blk.#.ln2.weight", WIDTH },
    { "visual.blocks.#.mlp.gate_proj.", "v.blk.#.ffn_gate.", GK_TOWER_FFN, WIDTH },
    { "visual.blocks.#.mlp.up_proj.", "v.blk.#.ffn_up.", GK_TOWER_FFN, WIDTH },
    { "visual.blocks.#.mlp.down_proj.", "v.blk.#.ffn_down.", WIDTH, GK_TOWER_FFN });

SET(gemma3_top,
    { "vision_tower.embeddings.patch_embedding.", "v.patch_embd.", WIDTH, GK_PATCH_WEIGHTS },
    { "vision_tower.embeddings.position_embedding.weight", "v.position_embd.weight", GK_POSITIONS, WIDTH },
    { "vision_tower.post_layernorm.", "v.post_ln.", WIDTH },
    { "multi_modal_projector.mm_soft_emb_norm.weight", "mm.soft_emb_norm.weight", WIDTH, GK_NO_AXIS, GK_PLUS_ONE },
    { "multi_modal_projector.mm_input_projection_weight", "mm.input_projection.weight", WIDTH, GK_TEXT_WIDTH });
#define SIGLIP "vision_tower.encoder.layers.#."
SET(gemma3_block,
    { SIGLIP "layer_norm1.", "v.blk.#.ln1.", WIDTH },
    { SIGLIP "self_attn.q_proj.", "v.blk.#.attn_q.", WIDTH, WIDTH },
    { SIGLIP "self_attn.k_proj.", "v.blk.#.attn_k.", WIDTH, WIDTH },
    { SIGLIP "self_attn.v_proj.", "v.blk.#.attn_v.", WIDTH, WIDTH },
    { SIGLIP "self_attn.out_proj.", "v.blk.#.attn_out.", WIDTH, WIDTH },
    { SIGLIP "layer_norm2.", "v.blk.#.ln2.", WIDTH },
    { SIGLIP "mlp.fc1.", "v.blk.#.ffn_up.", GK_TOWER_FFN, WIDTH },
    { SIGLIP "mlp.fc2.", "v.blk.#.ffn_down.", WIDTH, GK_TOWER_FFN });

#define QWEN_NEEDS(activation) JSON("hidden_act": [activation], "spatial_merge_size": [2], "window_size": [112], \
    "rope_parameters.rope_theta": [1e4], "rope_parameters.rope_type": ["axial"], "layer_norm_eps": [1e-6])
#define QWEN3 .defaults = JSON("depth": 27, "hidden_size": 1152, "intermediate_size": 4304, "num_heads": 16, \
    "patch_size": 16, "num_position_embeddings": 2304, "deepstack_visual_indexes": [8, 16, 24]), \
    .needs = QWEN_NEEDS("gelu_pytorch_tanh"), .frames = 2, .top = qwen3_top, .block = qwen3_block, .finish = finish_qwen3

static const struct gk_tower towers[] = {
    { "qwen3vl_merger", GK_WORDS(VL("Qwen3VL"), VL("Qwen3VLMoe")), QWEN3, .deepstack = qwen3_deepstack },
    { "qwen3vl_merger", GK_WORDS(VL("Qwen3_5"), VL("Qwen3_5Moe")), QWEN3 },
    { "qwen2.5vl_merger", GK_WORDS(VL("Qwen2_5_VL")),
      .defaults = JSON("depth": 32, "hidden_size": 3584, "intermediate_size": 3420, "num_heads": 16, "patch_size": 14,
                       "fullatt_block_indexes": [7, 15, 23, 31]),
      .needs = QWEN_NEEDS("silu"), .frames = 2, .top = qwen25_top, .block = qwen25_block, .finish = finish_qwen25 },
    { "gemma3", GK_WORDS(VL("Gemma3")),
      .defaults = JSON("depth": 12, "hidden_size": 768, "intermediate_size": 3072, "num_heads": 12, "patch_size": 16,
                       "image_size": 224, "mm_tokens_per_image": 256),
      .needs = JSON("hidden_act": ["gelu_pytorch_tanh"]),
      .frames = 1, .top = gemma3_top, .block = gemma3_block, .finish = finish_gemma3 },
};
/* clang-format on */

const struct gk_tower *gk_tower_of(const json_t *config)
{
    const char *name = json_string_value(gk_json_item(gk_json_get(config, "architectures"), 0));

    for (size_t i = 0; name && i < GK_COUNT(towers); i++)
        if (gk_is_one_of(name, towers[i].classes))
            return &towers[i];
    return NULL;
}
