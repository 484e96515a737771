#include "arch/keys.h"

#include <fnmatch.h>
#include <string.h>

#include "arch/diffusion.h"
#include "base/text.h"
#include "base/util.h"

#define U32 GK_VALUE_U32
#define F32 GK_VALUE_F32
#define BOOL GK_VALUE_BOOL
#define TEXT GK_VALUE_STRING
#define ARRAY GK_VALUE_ARRAY
#define NEEDED GK_KEY_NEEDED
#define PER_LAYER GK_KEY_PER_LAYER

/* The first row that matches counts. */
static const struct gk_known_key known_keys[] = {
    { GK_KEY_ARCHITECTURE, TEXT, NEEDED },
    { GK_KEY_ALIGNMENT, U32, 0 },
    { GK_KEY_FILE_TYPE, U32, 0 },
    { GK_KEY_NAME, TEXT, 0 },
    { GK_KEY_QUANTIZATION_VERSION, U32, 0 },
    { GK_KEY_ORIGINAL_SHAPE "*", ARRAY, NEEDED },
    { "general.type", TEXT, 0 },
    { "adapter.type", TEXT, NEEDED },
    { "adapter.lora.alpha", F32, NEEDED },

    { GK_KEY_TOKENIZER, TEXT, NEEDED },
    { GK_KEY_TOKENS, ARRAY, NEEDED },
    { "tokenizer.ggml.merges", ARRAY, NEEDED },
    { "tokenizer.ggml.scores", ARRAY, NEEDED },
    { "tokenizer.ggml.token_type", ARRAY, NEEDED },
    { "tokenizer.ggml.token_type_count", U32, NEEDED },
    { "tokenizer.ggml.pre", TEXT, 0 },
    { "tokenizer.ggml.*_token_id", U32, GK_KEY_TOKEN_ID },
    { "tokenizer.ggml.add_*", BOOL, 0 },
    { "tokenizer.ggml.remove_extra_whitespaces", BOOL, 0 },
    { "tokenizer.chat_template", TEXT, 0 },
    { "tokenizer.chat_template.*", TEXT, 0 },

    { "clip.*projector_type", TEXT, NEEDED },
    { "clip.has_*_encoder", BOOL, NEEDED },
    { "clip.use_*", BOOL, NEEDED },
    { "clip.*.image_mean", ARRAY, NEEDED },
    { "clip.*.image_std", ARRAY, NEEDED },
    { "clip.*_epsilon", F32, NEEDED },
    { "clip.*_length", U32, NEEDED },
    { "clip.*_count", U32, NEEDED },
    { "clip.*.image_size", U32, NEEDED },
    { "clip.*.patch_size", U32, NEEDED },
    { "clip.*.projection_dim", U32, NEEDED },
    { "clip.*.num_mel_bins", U32, NEEDED },

    { ".block_count", U32, NEEDED },
    { ".context_length", U32, NEEDED },
    { ".embedding_length", U32, NEEDED },
    { ".embedding_length_per_layer_input", U32, NEEDED },
    { ".feed_forward_length", U32, NEEDED | PER_LAYER },
    { ".vocab_size", U32, 0 },
    { ".leading_dense_block_count", U32, NEEDED },
    { ".nextn_predict_layers", U32, 0 },
    { ".full_attention_interval", U32, NEEDED },
    { ".interleave_moe_layer_step", U32, NEEDED },
    { ".moe_every_n_layers", U32, NEEDED },
    { ".pooling_type", U32, 0 },
    { ".use_parallel_residual", BOOL, NEEDED },
    { ".*_softcapping", F32, 0 },
    { ".logit_scale", F32, NEEDED },
    { ".residual_scale", F32, NEEDED },
    { ".embedding_scale", F32, NEEDED },

    { ".expert_count", U32, NEEDED },
    { ".expert_used_count", U32, NEEDED | PER_LAYER },
    { ".expert_*_length", U32, NEEDED | PER_LAYER },
    { ".expert_*_count", U32, NEEDED },
    { ".expert_gating_func", U32, NEEDED },
    { ".expert_*_scale", F32, NEEDED },
    { ".expert_weights_norm", BOOL, NEEDED },

    { ".attention.head_count", U32, NEEDED | PER_LAYER },
    { ".attention.head_count_kv", U32, NEEDED | PER_LAYER },
    { ".attention.key_length*", U32, NEEDED },
    { ".attention.value_length*", U32, NEEDED },
    { ".attention.*_lora_rank", U32, NEEDED },
    { ".attention.*_epsilon", F32, NEEDED },
    { ".attention.relative_buckets_count", U32, NEEDED },
    { ".attention.indexer.head_count", U32, NEEDED },
    { ".attention.indexer.key_length", U32, NEEDED },
    { ".attention.indexer.top_k", U32, NEEDED },
    { ".attention.sliding_window", U32, NEEDED },
    { ".attention.sliding_window_pattern", U32, NEEDED | PER_LAYER },
    { ".attention.causal", BOOL, 0 },
    { ".attention.*scale", F32, 0 },
    { ".attention.max_alibi_bias", F32, 0 },
    { ".attention.clamp_kqv", F32, 0 },

    { ".rope.dimension_count*", U32, PER_LAYER },
    { ".rope.dimension_sections", ARRAY, NEEDED },
    { ".rope.freq_base*", F32, PER_LAYER },
    { ".rope.scale_linear", F32, 0 },
    { ".rope.scaling.type", TEXT, 0 },
    { ".rope.scaling.original_context_length", U32, 0 },
    { ".rope.scaling.finetuned", BOOL, 0 },
    { ".rope.scaling.factor", F32, 0 },
    { ".rope.scaling.attn_factor", F32, 0 },
    { ".rope.scaling.alpha", F32, 0 },
    { ".rope.scaling.yarn_truncate", BOOL, 0 },
    { ".rope.scaling.yarn_*", F32, 0 },

    { ".ssm.dt_b_c_rms", BOOL, 0 },
    { ".ssm.conv_kernel", U32, NEEDED },
    { ".ssm.*_size", U32, NEEDED },
    { ".ssm.time_step_rank", U32, NEEDED },
    { ".ssm.group_count", U32, NEEDED },
    { ".kda.head_dim", U32, NEEDED },
    { ".shortconv.l_cache", U32, NEEDED },
    { ".wkv.head_size", U32, NEEDED },
    { ".time_*_extra_dim", U32, NEEDED },
};

const struct gk_known_key *gk_known_key_at(size_t index)
{
    return index < GK_COUNT(known_keys) ? &known_keys[index] : NULL;
}

const struct gk_known_key *gk_known_key_of(const struct gk_facts *facts, const char *name)
{
    struct gk_text architecture = facts->architecture;
    bool is_own = architecture.size && strlen(name) > architecture.size &&
                  memcmp(name, architecture.bytes, architecture.size) == 0;

    for (const struct gk_known_key *key = known_keys; key < known_keys + GK_COUNT(known_keys); key++)
        if (*key->pattern == '.' ? is_own && fnmatch(key->pattern, name + architecture.size, 0) == 0
                                 : fnmatch(key->pattern, name, 0) == 0)
            return key;
    return NULL;
}

bool gk_needs_tokens(const struct gk_metadata *metadata)
{
    struct gk_text tokenizer = gk_metadata_text(metadata, GK_KEY_TOKENIZER);

    return !gk_text_is(tokenizer, "no_vocab") && !gk_text_is(tokenizer, "none");
}

/* Without the key, llama.cpp takes such layers for ordinary ones. */
static bool has_draft_layers(const struct gk_facts *facts)
{
    for (size_t i = 0; i < facts->model->tensor_count; i++)
        if (gk_text_contains(facts->model->tensors[i]->name, ".nextn."))
            return true;
    return false;
}

bool gk_is_needed_key(const struct gk_facts *facts, const struct gk_metadata *metadata, const char *name)
{
    const struct gk_known_key *known = gk_known_key_of(facts, name);

    if (!known)
        return false;
    if (strcmp(known->pattern, "general.type") == 0)
        return facts->is_adapter;
    if (strcmp(known->pattern, ".vocab_size") == 0)
        return !gk_metadata_find(metadata, GK_KEY_TOKENS);
    if (strcmp(known->pattern, ".nextn_predict_layers") == 0)
        return has_draft_layers(facts);
    if (gk_text_starts_with(gk_text_of(name), "tokenizer.") && !gk_needs_tokens(metadata))
        return false;
    return known->traits & GK_KEY_NEEDED;
}

uint64_t gk_vocabulary_size(const struct gk_facts *facts, const struct gk_metadata *metadata)
{
    const struct gk_key *tokens = gk_metadata_find(metadata, GK_KEY_TOKENS);
    struct gk_array array;
    uint64_t size = 0;

    if (tokens && gk_value_array(tokens->value, &array))
        return array.count;
    gk_metadata_unsigned(metadata, gk_architecture_key(facts, "vocab_size").text, &size);
    return size;
}
