#include "format/hf/family/match.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "base/util.h"
#include "format/hf/projector/towers.h"
#include "format/hf/quantized/fold.h"
#include "model/bounds.h"

/* Spellings that mean the same in every family. */
static const char *const respellings[][2] = {
    { "language_model.", "" },
    { "block_sparse_moe.", "mlp." },
    { "feed_forward.", "mlp." },
    { ".w1.", ".gate_proj." },
    { ".w2.", ".down_proj." },
    { ".w3.", ".up_proj." },
    { "Norm.gamma", "Norm.weight" },
    { "Norm.beta", "Norm.bias" },
    { ".shared_experts.", ".shared_expert." },
};

#define ROOTS GK_WORDS("model.", "transformer.", "gpt_neox.", "backbone.", "bert.", "roberta.")
#define BLOCKS GK_WORDS("layers.", "h.", "encoder.layer.", "encoder.block.")
#define TOWERS                                                                                      \
    GK_WORDS("visual.", "vision_tower.", "vision_model.", "audio_tower.", "multi_modal_projector.", \
             "mm_projector.", "embed_vision.", "embed_audio.")

/* Older versions of transformers saved these, which it computes. */
#define BUFFERS                                                                                       \
    GK_WORDS("rotary_emb.inv_freq", ".attn.bias", ".attention.bias", ".masked_bias", ".position_ids", \
             ".token_type_ids")

/* A name, taken apart. */
struct parts {
    char text[GK_MAX_NAME_BYTES + 128];
    char *rest; /* after the root and the block */
    enum gk_stack stack;
    uint64_t block, expert;
};

static void replace(char *at, size_t size, const char *with)
{
    memmove(at + strlen(with), at + size, strlen(at + size) + 1);
    for (; *with; with++)
        *at++ = *with;
}

static bool skip_any(char **at, const char *const *starts)
{
    for (; *starts; starts++) {
        if (strncmp(*at, *starts, strlen(*starts)) == 0) {
            *at += strlen(*starts);
            return true;
        }
    }
    return false;
}

static bool skip_numbered(char **at, const char *const *starts, uint64_t *number)
{
    char *digits = *at;
    const char *end = skip_any(&digits, starts) ? gk_scan_unsigned(digits, number) : NULL;

    if (!end || *end != '.' || *number > UINT32_MAX)
        return false;
    *at = (char *)end + 1;
    return true;
}

static void take_apart(const struct gk_draft *draft, const char *name, struct parts *parts)
{
    uint64_t number;
    char *at;

    snprintf(parts->text, GK_MAX_NAME_BYTES + 1, "%s", name);
    for (size_t i = 0; i < GK_COUNT(respellings); i++)
        if ((at = strstr(parts->text, respellings[i][0])))
            replace(at, strlen(respellings[i][0]), respellings[i][1]);
    parts->rest = parts->text;
    skip_any(&parts->rest, ROOTS);

    parts->stack = GK_IN_BLOCK;
    if (skip_numbered(&parts->rest, BLOCKS, &number))
        parts->block = number;
    else if (skip_numbered(&parts->rest, GK_WORDS("mtp.layers."), &number))
        parts->block = draft->blocks + number;
    else if (gk_text_starts_with(gk_text_of(parts->rest), "mtp."))
        parts->block = draft->blocks;
    else if (skip_numbered(&parts->rest, GK_WORDS("decoder.block."), &number))
        parts->block = number, parts->stack = GK_IN_DECODER;
    else
        parts->block = 0, parts->stack = GK_AT_TOP;

    char *experts = at = strstr(parts->rest, "experts.");
    parts->expert = GK_NO_EXPERT;
    if (experts && skip_numbered(&at, GK_WORDS("experts."), &number)) {
        parts->expert = number;
        replace(experts, (size_t)(at - experts), "experts.#.");
    }
}

uint32_t gk_blocks_in(struct gk_draft *draft, enum gk_stack stack)
{
    if (stack == GK_IN_DECODER)
        return gk_setting_count(draft, "num_decoder_layers", draft->blocks);
    return stack == GK_AT_TOP ? 1 : draft->blocks + draft->mtp_blocks;
}

void gk_our_name(const struct gk_draft *draft, enum gk_stack stack, uint64_t block,
                 const struct gk_name_rule *rule, const char *suffix, char name[GK_OUR_NAME_BYTES])
{
    const char *prefix = stack == GK_IN_DECODER ? "dec." : draft->family->decoder ? "enc." : "";

    if (!gk_text_ends_with(gk_text_of(rule->ours), "."))
        suffix = "";
    if (stack == GK_AT_TOP)
        snprintf(name, GK_OUR_NAME_BYTES, "%s%s", rule->ours, suffix);
    else
        snprintf(name, GK_OUR_NAME_BYTES, "%sblk.%" PRIu64 ".%s%s", prefix, block, rule->ours, suffix);
}

bool gk_is_spelt(const struct gk_family *family, const char *word)
{
    return family->saved.spellings && gk_is_one_of(word, family->saved.spellings);
}

const char *gk_spelt(const struct gk_family *family, const char *const *words, const char *otherwise)
{
    while (words && *words && !gk_is_spelt(family, *words))
        words++;
    return words && *words ? *words : otherwise;
}

/* A head lies outside the model's root, but within the part for language of one that also sees. */
static const char *root_for(const struct gk_family *family, const char *root, const struct gk_name_rule *rule)
{
    if (!root)
        root = family->decoder ? "" : gk_spelt(family, ROOTS, "model.");
    if (strcmp(rule->ours, "output.") != 0 && !gk_text_starts_with(gk_text_of(rule->theirs), "classifier."))
        return root;
    return gk_text_starts_with(gk_text_of(root), "language_model.") ? "language_model." : "";
}

void gk_their_name(const struct gk_draft *draft, const char *root, enum gk_stack stack, uint64_t block,
                   uint64_t expert, const struct gk_name_rule *rule, const char *suffix,
                   char name[GK_THEIR_NAME_BYTES])
{
    const struct gk_family *family = draft->family;
    const char *blocks = stack == GK_IN_DECODER ? "decoder.block." : gk_spelt(family, BLOCKS, "layers.");
    char rest[GK_THEIR_NAME_BYTES / 2], number[24], *at;

    snprintf(rest, sizeof rest, "%s%s", rule->theirs, suffix);
    snprintf(number, sizeof number, "%" PRIu64, expert);
    if ((at = strchr(rest, '#')))
        replace(at, 1, number);
    for (size_t i = 0; i < GK_COUNT(respellings); i++)
        if (gk_is_spelt(family, respellings[i][0]) && (at = strstr(rest, respellings[i][1])) &&
            (at == rest || *at == '.'))
            replace(at, strlen(respellings[i][1]), respellings[i][0]);

    root = root_for(family, root, rule);
    if (stack == GK_IN_BLOCK && block >= draft->blocks && gk_is_spelt(family, "mtp."))
        root = "", blocks = "mtp.layers.", block -= draft->blocks;
    if (stack == GK_AT_TOP || gk_text_starts_with(gk_text_of(rest), "mtp."))
        snprintf(name, GK_THEIR_NAME_BYTES, "%.64s%s", root, rest);
    else
        snprintf(name, GK_THEIR_NAME_BYTES, "%.64s%.32s%" PRIu64 ".%s", root, blocks, block, rest);
}

/* What follows the rule's name in NAME, or NULL if the rule is not for it. */
static const char *suffix_under(const struct gk_family *family, const struct gk_name_rule *rule,
                                const char *name)
{
    size_t size = strlen(rule->theirs);
    const char *const *biases = family->biases;

    if (strncmp(name, rule->theirs, size) != 0)
        return NULL;
    if (!rule->ours)
        return "";
    if (rule->theirs[size - 1] != '.')
        return name[size] ? NULL : "";
    if (strcmp(name + size, "bias") == 0)
        return biases && (**biases == '*' || gk_is_one_of(rule->ours, biases)) ? "bias" : NULL;
    return strcmp(name + size, "weight") == 0 ? "weight" : NULL;
}

static bool match_set(struct gk_draft *draft, const struct gk_name_rule *set, const struct parts *parts,
                      const struct gk_tensor *source, struct gk_buffer *matches)
{
    bool found = false;

    for (const struct gk_name_rule *rule = set; rule && rule->theirs; rule++) {
        const char *suffix = suffix_under(draft->family, rule, parts->rest);

        found |= suffix != NULL;
        if (suffix && rule->ours) {
            struct gk_match match = { .expert = parts->expert, .source = source, .rule = rule };

            gk_our_name(draft, parts->stack, parts->block, rule, suffix, match.name);
            gk_buffer_append(matches, &match, sizeof match);
        }
    }
    return found;
}

static bool match_any(struct gk_draft *draft, const struct parts *parts, const struct gk_tensor *source,
                      struct gk_buffer *matches)
{
    const struct gk_family *family = draft->family;

    if (parts->stack != GK_IN_BLOCK)
        return match_set(draft, parts->stack == GK_AT_TOP ? family->top : family->decoder, parts, source,
                         matches);
    for (size_t i = 0; i < GK_MOST_SETS; i++)
        if (match_set(draft, family->always[i], parts, source, matches) ||
            match_set(draft, family->sometimes[i], parts, source, matches))
            return true;
    return false;
}

bool gk_is_buffer(const struct gk_tensor *tensor)
{
    for (const char *const *end = BUFFERS; *end; end++)
        if (gk_text_ends_with(tensor->name, *end))
            return true;
    return false;
}

/* A block after the last is for multi-token prediction only if it projects the two inputs that such a one
 * has. */
static bool has_mtp_block(const struct gk_draft *draft)
{
    struct parts parts;

    for (size_t i = 0; i < draft->model->tensor_count; i++) {
        struct gk_text name = draft->model->tensors[i]->name;

        if (!gk_text_ends_with(name, "eh_proj.weight") && !gk_text_ends_with(name, "mtp.fc.weight"))
            continue;
        take_apart(draft, name.bytes, &parts);
        if (parts.stack == GK_IN_BLOCK && parts.block == draft->blocks)
            return true;
    }
    return false;
}

void gk_match_tensors(struct gk_draft *draft, struct gk_buffer *matches)
{
    bool has_mtp = draft->family->traits & (GK_KEEPS_MTP | GK_DROPS_MTP) && has_mtp_block(draft);
    size_t in_towers = 0, in_mtp = 0;
    struct parts parts;

    if (draft->family->decoder && gk_setting_count(draft, "num_decoder_layers", 0) > draft->blocks)
        gk_refuse_value(draft, "num_decoder_layers");
    draft->mtp_blocks = has_mtp && draft->family->traits & GK_KEEPS_MTP;
    for (size_t i = 0; i < draft->model->tensor_count && !draft->status; i++) {
        const struct gk_tensor *source = draft->model->tensors[i];

        take_apart(draft, source->name.bytes, &parts);
        if (gk_is_buffer(source))
            continue;
        if (parts.stack == GK_AT_TOP && skip_any(&parts.rest, TOWERS))
            in_towers++;
        else if (parts.block >= gk_blocks_in(draft, parts.stack) && has_mtp)
            in_mtp++;
        else if (parts.block >= gk_blocks_in(draft, parts.stack))
            gk_refuse_tensor(draft, GK_EFORMAT, source,
                             "is past the last layer in " GK_CONFIG "; one is from another model");
        else if (strchr(source->name.bytes, '#') ||
                 (!match_any(draft, &parts, source, matches) && !gk_is_empty_bias(draft, source)))
            gk_refuse_tensor(
                draft, GK_EUNSUPPORTED, source,
                "has no place in llama.cpp's %s, which would be another model without it; use an "
                "unchanged release",
                draft->family->architecture);
    }
    if (matches->failed)
        gk_draft_try(draft, gk_fail_memory(draft->err));
    if (in_towers && !draft->with_projector && !draft->status)
        gk_notify(draft->folder->options, "%s: %zu tensors are for images or sound, and are left out%s",
                  draft->folder->path, in_towers,
                  gk_tower_of(draft->config) ? "; gguf-convert --mmproj FILE writes them as a projector"
                                             : "");
    if (in_mtp && !draft->status)
        gk_notify(draft->folder->options, "%s: %zu tensors are for multi-token prediction, and are left out",
                  draft->folder->path, in_mtp);
}
