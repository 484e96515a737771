#include "arch/kept.h"

#include <string.h>

#include "arch/roles.h"
#include "base/text.h"
#include "base/util.h"
#include "codec/types.h"

#define MOST_SMALL_WEIGHTS 1024
#define SMALLEST_BLOCK 32
#define MOST_TABLE_ROWS 32
#define LEAST_TABLE_FLATNESS 64 /* columns to a row */

/* Of a matrix that can be told from a table or a kernel by its shape alone. */
#define LEAST_PLAIN_SIDE 128
#define LEAST_PLAIN_WEIGHTS 65536

/* llama.cpp's operations want these as they are: norms, routers, position tables, short convolutions. */
static const char *const kept_names[] = { "position_embd.weight", "token_types.weight", NULL };
static const char *const kept_parts[] = {
    "_norm.weight",
    "ffn_gate_inp.weight",
    "attn_rel_b.weight",
    "ssm_conv1d",
    "shortconv.conv.weight",
    "engram_gate.weight",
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

/* Whether LAYER.weight is an embedding: one by its name that, unlike a linear layer, has no bias. */
static bool is_embedding(const struct gk_facts *facts, struct gk_text name)
{
    struct gk_text layer = { name.bytes, name.size - strlen(".weight") };
    static const char *const endings[] = {
        "emb", "embed", "embedding", "embeddings", "table", "tokens", NULL
    };
    char bias[GK_MAX_NAME_BYTES + 1];

    if (!gk_matches_any(gk_text_ends_with, layer, endings))
        return false;
    memcpy(mempcpy(bias, layer.bytes, layer.size), ".bias", sizeof ".bias");
    return !gk_model_find_tensor(facts->model, bias);
}

/* A vector for each of a few cases. A layer with so few outputs would save nothing anyway. */
static bool is_small_table(const struct gk_tensor *tensor)
{
    return tensor->rows <= MOST_TABLE_ROWS && tensor->shape[0] >= LEAST_TABLE_FLATNESS * tensor->rows;
}

/* Parameters that ComfyUI's converter makes F32. */
static bool is_precise_parameter(struct gk_text name)
{
    static const char *const parts[] = { "scale_shift_table", ".ff_i.gate.weight", "img_emb.emb_pos",
                                         "pos_embedder", NULL };

    return gk_text_ends_with(name, ".modulation") || gk_matches_any(gk_text_contains, name, parts);
}

/* ComfyUI-GGUF decodes the weights of linear layers and of two-dimensional convolutions, and any vector. */
bool gk_is_raw_in_comfyui(const struct gk_facts *facts, const struct gk_tensor *tensor)
{
    struct gk_text name = tensor->name;

    if (!gk_is_diffusion(facts) || tensor->rank < 2)
        return false;
    if (!gk_text_ends_with(name, ".weight") || is_precise_parameter(name))
        return true;
    return tensor->rank == 2 ? is_small_table(tensor) || is_embedding(facts, name) : tensor->rank != 4;
}

bool gk_stays_f32(const struct gk_facts *facts, const struct gk_tensor *tensor)
{
    return gk_is_diffusion(facts) &&
           (tensor->rank < 2 || tensor->rank > 4 || tensor->weights <= MOST_SMALL_WEIGHTS ||
            is_precise_parameter(tensor->name));
}

/* The input projection is stored the other way round, and transposed at each use, until Gemma 4. */
static bool is_raw_in_projector(const struct gk_facts *facts, const struct gk_tensor *tensor)
{
    const struct gk_metadata *keys = gk_model_metadata(facts->model);

    if (gk_text_is(tensor->name, "mm.input_projection.weight"))
        return !gk_text_starts_with(gk_metadata_text(keys, "clip.projector_type"), "gemma4") &&
               !gk_text_starts_with(gk_metadata_text(keys, "clip.vision.projector_type"), "gemma4");
    return tensor->shape[0] < SMALLEST_BLOCK;
}

static bool is_kept_by_rule(const struct gk_facts *facts, const struct gk_tensor *tensor)
{
    const struct gk_architecture *known = facts->known;
    struct gk_text name = tensor->name;

    /* Both halves are only ever multiplied by, whatever they adapt. */
    if (facts->is_adapter && (gk_text_ends_with(name, ".lora_a") || gk_text_ends_with(name, ".lora_b")))
        return false;
    if (tensor->rows == 1 || !gk_text_ends_with(name, "weight") || gk_is_of_tower(facts, name))
        return true;
    /* Image and sound models have no stacked experts: a third dimension means a convolution. */
    if (known->kind != GK_LANGUAGE_MODEL && tensor->rows != tensor->shape[1])
        return true;
    if (gk_is_raw_in_comfyui(facts, tensor) ||
        (known->kind == GK_PROJECTOR && is_raw_in_projector(facts, tensor)))
        return true;
    return gk_matches_any(gk_text_is, name, known->kept_names) ||
           gk_matches_any(gk_text_contains, name, known->kept_parts) ||
           gk_matches_any(gk_text_is, name, kept_names) || gk_matches_any(gk_text_contains, name, kept_parts);
}

/* A converter leaves a tensor in F32 among 16-bit ones when the engine needs that. */
static bool looks_raw(const struct gk_facts *facts, const struct gk_tensor *tensor)
{
    uint64_t cols = tensor->shape[0];

    if (tensor->type_id == GK_TYPE_F32 && !facts->is_mostly_f32)
        return true;
    if (gk_role_of(facts, tensor->name) != GK_ROLE_OTHER)
        return false;
    return cols % SMALLEST_BLOCK || tensor->weights < LEAST_PLAIN_WEIGHTS ||
           GK_MIN(cols, tensor->rows) < LEAST_PLAIN_SIDE ||
           (tensor->rows != tensor->shape[1] && !gk_is_of_experts(tensor));
}

/* A file with neither layers nor a diffusion model is a bag of matrices, which no engine runs. */
bool gk_is_kept_in_doubt(const struct gk_facts *facts, const struct gk_tensor *tensor)
{
    bool is_a_model = gk_is_diffusion(facts) || (facts->architecture.size && facts->layers);

    return !facts->known->name && is_a_model && !facts->is_adapter && looks_raw(facts, tensor) &&
           !is_kept_by_rule(facts, tensor);
}

bool gk_is_kept(const struct gk_facts *facts, const struct gk_tensor *tensor)
{
    return is_kept_by_rule(facts, tensor) || gk_is_kept_in_doubt(facts, tensor);
}
