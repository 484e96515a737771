#include "format/hf/family/check.h"

#include "base/error.h"
#include "base/text.h"
#include "format/hf/family/match.h"

static void refuse_missing(struct gk_draft *draft, const char *ours, const char *theirs)
{
    gk_draft_fail(draft, GK_EFORMAT,
                  "%s: has no tensor for %s, such as one named *%s*; download the model again",
                  draft->folder->path, ours, theirs);
}

static void check_set(struct gk_draft *draft, const struct gk_name_rule *set, enum gk_stack stack,
                      uint32_t block, bool is_needed)
{
    const struct gk_name_rule *missing = NULL;
    char name[GK_OUR_NAME_BYTES];

    for (const struct gk_name_rule *rule = set; rule && rule->theirs; rule++) {
        if (!rule->ours)
            continue;
        gk_our_name(draft, stack, block, rule, "weight", name);
        if (gk_drafted(draft, name))
            is_needed = true;
        else if (!rule->is_optional && !missing)
            missing = rule;
    }
    if (missing && is_needed) {
        gk_our_name(draft, stack, block, missing, "weight", name);
        refuse_missing(draft, name, missing->theirs);
    }
}

static bool has_any(const struct gk_draft *draft, uint32_t block, const char *const *names)
{
    while (*names && !gk_drafted_in(draft, block, *names))
        names++;
    return *names;
}

static void check_mixers(struct gk_draft *draft, uint32_t block)
{
    bool mixes =
        has_any(draft, block, GK_WORDS("attn_output.weight", "ssm_out.weight", "shortconv.out_proj.weight"));
    bool feeds = has_any(draft, block, GK_WORDS("ffn_down.weight", "ffn_down_exps.weight"));

    if (draft->family->traits & GK_ONE_MIXER ? !mixes && !feeds : !mixes || !feeds)
        gk_draft_fail(draft, GK_EFORMAT, "%s: layer %" PRIu32 " has no %s; download the model again",
                      draft->folder->path, block, mixes ? "feed-forward network" : "attention");
}

/* Where the experts' gate may be fused with the next matrix, their set cannot say which are needed. */
static void check_gates(struct gk_draft *draft, uint32_t block)
{
    bool has_gate = gk_drafted_in(draft, block, "ffn_gate_exps.weight"),
         has_up = gk_drafted_in(draft, block, "ffn_up_exps.weight");

    if (gk_drafted_in(draft, block, "ffn_down_exps.weight") &&
        !gk_drafted_in(draft, block, "ffn_gate_up_exps.weight") && !(has_gate && has_up))
        refuse_missing(draft, "the experts' gate", "experts.gate_up_proj");
}

void gk_check_complete(struct gk_draft *draft)
{
    const struct gk_family *family = draft->family;

    check_set(draft, family->top, GK_AT_TOP, 0, true);
    for (uint32_t block = 0; block < gk_blocks_in(draft, GK_IN_BLOCK); block++) {
        for (size_t i = 0; i < GK_MOST_SETS; i++) {
            check_set(draft, family->always[i], GK_IN_BLOCK, block, true);
            check_set(draft, family->sometimes[i], GK_IN_BLOCK, block, false);
        }
        if (!family->decoder)
            check_mixers(draft, block);
        if (!(family->traits & GK_ONE_MIXER))
            check_gates(draft, block);
    }
    for (uint32_t block = 0; family->decoder && block < gk_blocks_in(draft, GK_IN_DECODER); block++)
        check_set(draft, family->decoder, GK_IN_DECODER, block, true);
}

/* WANTED is 0 where the keys give a size for each block, which came from the tensors. */
static void check_axis(struct gk_draft *draft, const struct gk_tensor *tensor, int axis, uint64_t wanted,
                       const char *settings)
{
    if (tensor && wanted && tensor->shape[axis] != wanted)
        gk_refuse_tensor(draft, GK_EFORMAT, tensor,
                         "has a size of %" PRIu64 " where %s in " GK_CONFIG " gives %" PRIu64
                         "; one is from another model",
                         tensor->shape[axis], settings, wanted);
}

static void check_block(struct gk_draft *draft, uint32_t block)
{
    uint64_t width = gk_key_count(draft, "embedding_length"), experts = gk_key_count(draft, "expert_count");
    uint64_t size = gk_key_count(draft, "attention.value_length_mla");

    if (!size && !gk_key_count(draft, "attention.value_length_swa"))
        size = gk_key_count(draft, "attention.value_length");
    check_axis(draft, gk_drafted_in(draft, block, "attn_output.weight"), 0,
               size * gk_key_count(draft, "attention.head_count"), "num_attention_heads times head_dim");
    check_axis(draft, gk_drafted_in(draft, block, "attn_k.weight"), 1,
               size * gk_setting_size(draft, "num_key_value_heads"), "num_key_value_heads times head_dim");
    check_axis(draft, gk_drafted_in(draft, block, "attn_output.weight"), 1, width, "hidden_size");
    check_axis(draft, gk_drafted_in(draft, block, "ffn_down.weight"), 1, width, "hidden_size");
    check_axis(draft, gk_drafted_in(draft, block, "ffn_down.weight"), 0,
               gk_key_count(draft, "feed_forward_length"), "intermediate_size");
    for (const char *const *name =
             GK_WORDS("ffn_gate_exps.weight", "ffn_up_exps.weight", "ffn_down_exps.weight");
         *name; name++)
        check_axis(draft, gk_drafted_in(draft, block, *name), 2, experts, "the number of experts");
}

void gk_check_shapes(struct gk_draft *draft)
{
    const struct gk_tensor *embedding = gk_drafted(draft, "token_embd.weight");

    check_axis(draft, embedding, 0, gk_key_count(draft, "embedding_length"), "hidden_size");
    check_axis(draft, gk_drafted(draft, "output.weight"), 1, embedding->rows, "vocab_size");
    check_axis(draft, gk_drafted(draft, "per_layer_token_embd.weight"), 1, embedding->rows, "vocab_size");
    check_axis(draft, gk_drafted(draft, "position_embd.weight"), 1, gk_key_count(draft, "context_length"),
               "n_positions");
    for (uint32_t block = 0; block < gk_blocks_in(draft, GK_IN_BLOCK); block++)
        check_block(draft, block);
}
