#include "format/hf/export/tokenizer.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/hf/export/token_model.h"
#include "format/hf/vocab/keys.h"
#include "format/hf/vocab/splits.h"

/* Other converters do not say that text is composed first, as the published tokenizers of these do. */
#define COMPOSING GK_WORDS("qwen2", "qwen35", "deepseek-r1-qwen", "seed-coder", "olmo", "mpt", "modern-bert")
#define COMPOSING_FAMILIES GK_WORDS("gptneox", "olmoe", "modern-bert", "minimax-m2")

struct tokenizer {
    struct gk_recovery *recovery;
    struct gk_tokens *tokens;
    enum gk_vocab_kind kind;
    char pre[64];
    bool ignores_merges;
    json_t *file;
};

static void set(struct tokenizer *tokenizer, const char *name, json_t *value)
{
    gk_set_member(tokenizer->recovery, tokenizer->file, name, value);
}

static json_t *replacing(const char *old, const char *new)
{
    return json_pack("{ss s{ss} ss}", "type", "Replace", "pattern", "String", old, "content", new);
}

static void set_byte_level(struct tokenizer *tokenizer)
{
    struct gk_recovery *recovery = tokenizer->recovery;
    json_t *splits = NULL;

    gk_draft_try(recovery, gk_describe_pre_tokenizer(tokenizer->pre, &splits, &tokenizer->ignores_merges,
                                                     recovery->err));
    if (!splits)
        gk_ask_for_base(recovery, "key " GK_VOCAB_KEY "pre is '%s', whose way of cutting text is unknown",
                        tokenizer->pre);
    if (gk_tokens_flag(tokenizer->tokens, GK_VOCAB_KEY "normalizer.nfc",
                       gk_is_one_of(tokenizer->pre, COMPOSING) ||
                           gk_is_one_of(recovery->architecture, COMPOSING_FAMILIES)))
        set(tokenizer, "normalizer", json_pack("{ss}", "type", "NFC"));
    set(tokenizer, "pre_tokenizer", splits);
    set(tokenizer, "decoder",
        json_pack("{ss sb sb sb}", "type", "ByteLevel", "add_prefix_space", true, "trim_offsets", true,
                  "use_regex", true));
}

static void set_pieces(struct tokenizer *tokenizer)
{
    bool adds_space =
        gk_tokens_flag(tokenizer->tokens, GK_VOCAB_KEY "add_space_prefix", tokenizer->kind == GK_VOCAB_SPM);
    json_t *decoders =
        json_pack("[o {ss} {ss}]", replacing(GK_SPACE_SIGN, " "), "type", "ByteFallback", "type", "Fuse");
    json_t *normalizer = replacing(" ", GK_SPACE_SIGN);

    if (adds_space) {
        normalizer = json_pack("{ss s[{ss ss} o]}", "type", "Sequence", "normalizers", "type", "Prepend",
                               "prepend", GK_SPACE_SIGN, normalizer);
        gk_add_element(tokenizer->recovery, decoders,
                       json_pack("{ss ss si si}", "type", "Strip", "content", " ", "start", 1, "stop", 0));
    }
    set(tokenizer, "normalizer", normalizer);
    set(tokenizer, "decoder", json_pack("{ss so}", "type", "Sequence", "decoders", decoders));
}

/* Where no key says so, a vocabulary with a word that starts with a capital keeps them. */
static void set_wordpiece(struct tokenizer *tokenizer)
{
    const struct gk_tokens *tokens = tokenizer->tokens;
    size_t sign = strlen(GK_SPACE_SIGN);
    bool lowers = true;

    for (const struct gk_stored_token *token = tokens->all; token < tokens->all + tokens->count; token++)
        if (token->type == GK_TOKEN_NORMAL && token->text.size > sign &&
            gk_text_starts_with(token->text, GK_SPACE_SIGN))
            lowers &= token->text.bytes[sign] < 'A' || token->text.bytes[sign] > 'Z';
    lowers = gk_tokens_flag(tokens, GK_VOCAB_KEY "normalizer.lowercase", lowers);
    set(tokenizer, "normalizer",
        json_pack("{ss sb sb sb sb}", "type", "BertNormalizer", "clean_text", true, "handle_chinese_chars",
                  true, "strip_accents",
                  gk_tokens_flag(tokens, GK_VOCAB_KEY "normalizer.strip_accents", lowers), "lowercase",
                  lowers));
    set(tokenizer, "pre_tokenizer", json_pack("{ss}", "type", "BertPreTokenizer"));
    set(tokenizer, "decoder", json_pack("{ss ss sb}", "type", "WordPiece", "prefix", "##", "cleanup", true));
}

static json_t *precompiled(struct gk_array map)
{
    uint8_t *text = malloc(map.count / 3 * 4 + 8);
    json_t *step = NULL;

    if (text && EVP_EncodeBlock(text, map.next, (int)map.count))
        step = json_pack("{ss ss}", "type", "Precompiled", "precompiled_charsmap", (char *)text);
    free(text);
    return step;
}

static void set_unigram(struct tokenizer *tokenizer)
{
    const struct gk_tokens *tokens = tokenizer->tokens;
    const struct gk_key *key = gk_metadata_find(tokens->metadata, GK_VOCAB_KEY "precompiled_charsmap");
    bool adds_space = gk_tokens_flag(tokens, GK_VOCAB_KEY "add_space_prefix", false);
    json_t *splits = json_pack("{ss ss ss sb}", "type", "Metaspace", "replacement", GK_SPACE_SIGN,
                               "prepend_scheme", adds_space ? "always" : "never", "split", true);
    struct gk_array map;

    if (key && gk_value_array(key->value, &map) && map.count && map.type <= GK_VALUE_I8)
        set(tokenizer, "normalizer", precompiled(map));
    set(tokenizer, "decoder", json_incref(splits));
    if (gk_tokens_flag(tokens, GK_VOCAB_KEY "remove_extra_whitespaces", false) && adds_space)
        splits = json_pack("{ss s[{ss} o]}", "type", "Sequence", "pretokenizers", "type", "WhitespaceSplit",
                           splits);
    else if (gk_tokens_flag(tokens, GK_VOCAB_KEY "remove_extra_whitespaces", false))
        gk_ask_for_base(tokenizer->recovery,
                        "its Unigram removes spaces but adds none, which has no known form");
    set(tokenizer, "pre_tokenizer", splits);
}

static bool is_added(const struct gk_stored_token *token)
{
    return token->type >= GK_TOKEN_UNKNOWN && token->type <= GK_TOKEN_USER_DEFINED;
}

/* GGUF has no keys for the spaces that a token takes with it. A mask takes those before it, and llama.cpp
 * knows Phi-3's tokens by the model's name. */
static void set_added_tokens(struct tokenizer *tokenizer)
{
    const struct gk_tokens *tokens = tokenizer->tokens;
    struct gk_text name = gk_metadata_text(tokens->metadata, GK_KEY_NAME);
    json_t *added = json_array();
    bool is_phi = false;

    for (const char *const *word = GK_WORDS("phi-3", "phi3", "Phi-3", "Phi3"); *word; word++)
        is_phi |= gk_text_contains(name, *word);
    for (uint32_t id = 0; id < tokens->count && !tokenizer->recovery->status; id++) {
        struct gk_text text = tokens->all[id].text;
        bool takes_before = id == tokens->roles[GK_ROLE_MASK] &&
                            tokenizer->recovery->draft.family->traits & GK_ENCODER &&
                            tokenizer->kind != GK_VOCAB_WORDPIECE;
        bool takes_after = is_phi && !gk_text_is(text, "<unk>") && !gk_text_is(text, "<s>") &&
                           !gk_text_is(text, "<|endoftext|>");

        if (is_added(&tokens->all[id]))
            gk_add_element(tokenizer->recovery, added,
                           json_pack("{sI so sb sb sb sb sb}", "id", (json_int_t)id, "content",
                                     gk_token_text(tokens, id), "single_word", false, "lstrip", takes_before,
                                     "rstrip", takes_after, "normalized", false, "special",
                                     tokens->all[id].type != GK_TOKEN_USER_DEFINED));
    }
    set(tokenizer, "added_tokens", added);
}

static void add_piece(struct tokenizer *tokenizer, json_t *step, json_t *template, uint32_t id, int type)
{
    struct gk_recovery *recovery = tokenizer->recovery;
    json_t *text = id == GK_NO_TOKEN ? NULL : gk_token_text(tokenizer->tokens, id);

    if (!text)
        return;
    gk_add_element(recovery, template, json_pack("{s{sO si}}", "SpecialToken", "id", text, "type_id", type));
    gk_set_member(recovery, json_object_get(step, "special_tokens"), json_string_value(text),
                  json_pack("{sO s[I] s[O]}", "id", text, "ids", (json_int_t)id, "tokens", text));
    json_decref(text);
}

static uint32_t added_role(const struct tokenizer *tokenizer, const char *key, enum gk_token_role role,
                           bool usually)
{
    bool adds =
        tokenizer->kind == GK_VOCAB_WORDPIECE ? usually : gk_tokens_flag(tokenizer->tokens, key, usually);

    if (adds && tokenizer->tokens->roles[role] == GK_NO_TOKEN)
        gk_ask_for_base(tokenizer->recovery, "has no %s, though that token is added to every text",
                        gk_role_keys[role]);
    return adds ? tokenizer->tokens->roles[role] : GK_NO_TOKEN;
}

/* The defaults are llama.cpp's. */
static void set_post_processor(struct tokenizer *tokenizer)
{
    enum gk_vocab_kind kind = tokenizer->kind;
    bool is_bert = kind == GK_VOCAB_WORDPIECE;
    uint32_t first = added_role(tokenizer, GK_VOCAB_KEY "add_bos_token", GK_ROLE_BOS,
                                is_bert || kind == GK_VOCAB_SPM || tokenizer->ignores_merges);
    uint32_t last = added_role(tokenizer, GK_VOCAB_KEY "add_eos_token", is_bert ? GK_ROLE_SEP : GK_ROLE_EOS,
                               is_bert || kind == GK_VOCAB_UNIGRAM);
    uint32_t between = added_role(tokenizer, GK_VOCAB_KEY "add_sep_token", GK_ROLE_SEP, false);
    json_t *step =
        json_pack("{ss s[] s[] s{}}", "type", "TemplateProcessing", "single", "pair", "special_tokens");

    for (const char *const *name = GK_WORDS("single", "pair"); *name; name++) {
        json_t *template = json_object_get(step, *name);

        add_piece(tokenizer, step, template, first, 0);
        gk_add_element(tokenizer->recovery, template,
                       json_pack("{s{ss si}}", "Sequence", "id", "A", "type_id", 0));
        add_piece(tokenizer, step, template, last, 0);
    }

    json_t *pair = json_object_get(step, "pair");
    add_piece(tokenizer, step, pair, last == GK_NO_TOKEN && between == GK_NO_TOKEN ? first : between, 0);
    gk_add_element(tokenizer->recovery, pair,
                   json_pack("{s{ss si}}", "Sequence", "id", "B", "type_id", is_bert));
    add_piece(tokenizer, step, pair, last, is_bert);
    set(tokenizer, "post_processor", step);
}

/* Any other class would build a tokenizer of its own from the vocabulary. */
static json_t *settings_of(const struct tokenizer *tokenizer)
{
    static const char *const names[GK_ROLES] = {
        [GK_ROLE_BOS] = "bos_token", [GK_ROLE_EOS] = "eos_token", [GK_ROLE_UNK] = "unk_token",
        [GK_ROLE_SEP] = "sep_token", [GK_ROLE_PAD] = "pad_token", [GK_ROLE_MASK] = "mask_token",
    };
    struct gk_recovery *recovery = tokenizer->recovery;
    const struct gk_tokens *tokens = tokenizer->tokens;
    bool is_bert = tokenizer->kind == GK_VOCAB_WORDPIECE;
    json_t *settings = json_pack(
        "{ss sb sI s[ss*s]}", "tokenizer_class", "PreTrainedTokenizerFast", "clean_up_tokenization_spaces",
        false, "model_max_length", (json_int_t)gk_key_count(&recovery->draft, "context_length"),
        "model_input_names", "input_ids", is_bert ? "token_type_ids" : NULL, "attention_mask");

    /* A null keeps a class from adding a token of its own, and naming an ordinary one would make it special.
     */
    for (size_t role = 0; role < GK_ROLES; role++) {
        uint32_t id = tokens->roles[role];

        if (names[role])
            gk_set_member(
                recovery, settings, is_bert && role == GK_ROLE_BOS ? "cls_token" : names[role],
                gk_token_text(tokens, id != GK_NO_TOKEN && is_added(&tokens->all[id]) ? id : GK_NO_TOKEN));
    }
    return settings;
}

/* Older files have no key for some roles. */
static void fill_role(struct gk_tokens *tokens, enum gk_token_role role, const char *text)
{
    for (uint32_t id = 0; tokens->roles[role] == GK_NO_TOKEN && id < tokens->count; id++)
        if (gk_text_is(tokens->all[id].text, text))
            tokens->roles[role] = id;
}

static void choose_kind(struct tokenizer *tokenizer)
{
    struct gk_tokens *tokens = tokenizer->tokens;
    struct gk_text name = gk_metadata_text(tokens->metadata, GK_VOCAB_KEY "model");
    struct gk_text pre = gk_metadata_text(tokens->metadata, GK_VOCAB_KEY "pre");

    while (tokenizer->kind < GK_VOCAB_UNIGRAM && !gk_text_is(name, gk_vocab_names[tokenizer->kind]))
        tokenizer->kind++;
    if (!tokens->count || !gk_text_is(name, gk_vocab_names[tokenizer->kind]))
        gk_ask_for_base(tokenizer->recovery,
                        "has no vocabulary of a known kind in " GK_VOCAB_KEY "model and tokens");
    if (pre.size)
        memcpy(tokenizer->pre, pre.bytes, GK_MIN(pre.size, sizeof tokenizer->pre - 1));
    if (tokenizer->kind == GK_VOCAB_BYTE_BPE)
        return;
    fill_role(tokens, GK_ROLE_UNK, tokenizer->kind == GK_VOCAB_WORDPIECE ? "[UNK]" : "<unk>");
    fill_role(tokens, GK_ROLE_BOS, tokenizer->kind == GK_VOCAB_WORDPIECE ? "[CLS]" : "<s>");
    if (tokenizer->kind >= GK_VOCAB_WORDPIECE && tokens->roles[GK_ROLE_UNK] == GK_NO_TOKEN)
        gk_ask_for_base(tokenizer->recovery, "has no %s", gk_role_keys[GK_ROLE_UNK]);
}

void gk_recover_tokenizer(struct gk_recovery *recovery, struct gk_tokens *tokens)
{
    static void (*const stages[])(struct tokenizer *) = {
        [GK_VOCAB_BYTE_BPE] = set_byte_level, [GK_VOCAB_SPM] = set_pieces,
        [GK_VOCAB_GEMMA4] = set_pieces,       [GK_VOCAB_WORDPIECE] = set_wordpiece,
        [GK_VOCAB_UNIGRAM] = set_unigram,
    };
    struct tokenizer tokenizer = { .recovery = recovery, .tokens = tokens };

    choose_kind(&tokenizer);
    if (recovery->status)
        return;
    tokenizer.file = json_pack("{ss sn sn sn sn sn}", "version", "1.0", "truncation", "padding",
                               "added_tokens", "normalizer", "pre_tokenizer");
    stages[tokenizer.kind](&tokenizer);

    json_t *model = gk_token_model(recovery, tokens, tokenizer.kind, tokenizer.ignores_merges);
    set_added_tokens(&tokenizer);
    set_post_processor(&tokenizer);
    set(&tokenizer, "model", model);
    gk_add_json_file(recovery, "tokenizer.json", tokenizer.file);
    gk_add_json_file(recovery, GK_TOKENIZER_CONFIG, settings_of(&tokenizer));
}
