#include "format/hf/vocab/roles.h"

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/hf/json.h"
#include "format/hf/vocab/added.h"

/* llama.cpp stops at these without being told. */
static const char *const known_stops[] = { "</s>",
                                           "<eos>",
                                           "<EOT>",
                                           "[EOS]",
                                           "[EOT]",
                                           "<end_of_turn>",
                                           "<turn|>",
                                           "<|call|>",
                                           "<|end|>",
                                           "<|end_of_text|>",
                                           "<|endoftext|>",
                                           "<|eom_id|>",
                                           "<|eot_id|>",
                                           "<|im_end|>",
                                           "<|return|>",
                                           "<|tool_response>",
                                           "<\uff5cend\u2581of\u2581sentence\uff5c>",
                                           NULL };

bool gk_is_known_stop(const char *text)
{
    return gk_is_one_of(text, known_stops);
}

/* The first that names a token gives it the role. Some folders leave the names to their tokenizer's class,
 * so a special token with a usual text comes last. */
static const struct naming {
    enum gk_token_role role;
    const char *text_key, *id_key, *usual[2];
} namings[] = {
    { GK_ROLE_BOS, "bos_token", "bos_token_id", { "<s>" } },
    { GK_ROLE_BOS, "cls_token", "cls_token_id", { "[CLS]" } },
    { GK_ROLE_EOS, "eos_token", "eos_token_id", { "</s>" } },
    { GK_ROLE_EOS, "sep_token", "sep_token_id", { "[SEP]" } },
    { GK_ROLE_UNK, "unk_token", "unk_token_id", { "<unk>", "[UNK]" } },
    { GK_ROLE_SEP, "sep_token", "sep_token_id", { "[SEP]" } },
    { GK_ROLE_PAD, "pad_token", "pad_token_id", { "<pad>", "[PAD]" } },
    { GK_ROLE_MASK, "mask_token", "mask_token_id", { "<mask>", "[MASK]" } },
};

struct casting {
    struct gk_vocab *vocab;
    json_t *old_names; /* special_tokens_map.json */
    json_t *generation;
};

/* As in transformers, the older file wins unless the settings are recent enough to list the added tokens. */
static const json_t *named(const struct casting *casting, const char *key)
{
    const json_t *settings = casting->vocab->settings, *value = gk_json_get(settings, key),
                 *old = gk_json_get(casting->old_names, key);

    return value && (!old || gk_json_get(settings, "added_tokens_decoder")) ? value : old;
}

static const json_t *configured(const struct gk_vocab *vocab, const char *key)
{
    const json_t *value = gk_json_get(vocab->config, key);

    return value ? value : gk_json_get(gk_json_get(vocab->config, "text_config"), key);
}

static bool is_embedded(const struct gk_vocab *vocab, uint32_t id)
{
    return id < vocab->hints->vocab_size && gk_vocab_token(vocab, id);
}

/* transformers makes a token special by naming it. */
static uint32_t take_named(struct gk_vocab *vocab, const json_t *token)
{
    uint32_t id = gk_vocab_id(vocab, gk_token_content(token));

    if (gk_vocab_token(vocab, id) &&
        !(vocab->is_whole && gk_vocab_token(vocab, id)->type == GK_TOKEN_USER_DEFINED))
        gk_vocab_make_special(vocab, id);
    return id;
}

static uint32_t find(const struct casting *casting, const struct naming *naming)
{
    struct gk_vocab *vocab = casting->vocab;
    const json_t *name = named(casting, naming->text_key);
    uint32_t id = take_named(vocab, name);

    if (is_embedded(vocab, id))
        return id;
    if (*gk_token_content(name))
        gk_folder_warn(vocab->folder, GK_TOKENIZER_CONFIG, "its %s, '%s', is not in the model's vocabulary",
                       naming->text_key, gk_token_content(name));
    if (gk_json_u32(gk_json_item(configured(vocab, naming->id_key), 0), &id) && is_embedded(vocab, id))
        return id;
    for (size_t i = 0; i < GK_COUNT(naming->usual) && naming->usual[i]; i++) {
        id = gk_vocab_id(vocab, naming->usual[i]);
        if (is_embedded(vocab, id) && gk_vocab_token(vocab, id)->type != GK_TOKEN_NORMAL)
            return id;
    }
    return GK_NO_TOKEN;
}

static void add_stop(struct gk_vocab *vocab, uint32_t id)
{
    uint32_t *roles = vocab->roles;

    if (!is_embedded(vocab, id) || id == roles[GK_ROLE_EOS] || id == roles[GK_ROLE_EOT] ||
        id == roles[GK_ROLE_EOM])
        return;

    const char *text = gk_vocab_token(vocab, id)->text;
    if (gk_is_known_stop(text))
        return;
    if (roles[GK_ROLE_EOT] == GK_NO_TOKEN)
        roles[GK_ROLE_EOT] = id;
    else if (roles[GK_ROLE_EOM] == GK_NO_TOKEN)
        roles[GK_ROLE_EOM] = id;
    else if (gk_vocab_may_list(vocab))
        gk_vocab_warn(vocab, "GGUF has no room for another stop token, so give llama.cpp '%s' as a stop word",
                      text);
}

static void add_stops(const struct casting *casting)
{
    struct gk_vocab *vocab = casting->vocab;
    const json_t *stops = gk_json_get(casting->generation, "eos_token_id"), *stop;
    uint32_t id;

    if (!stops)
        stops = configured(vocab, "eos_token_id");
    if (vocab->roles[GK_ROLE_EOS] == GK_NO_TOKEN && gk_json_u32(gk_json_item(stops, 0), &id) &&
        is_embedded(vocab, id))
        vocab->roles[GK_ROLE_EOS] = id;
    add_stop(vocab, gk_vocab_id(vocab, gk_token_content(named(casting, "eos_token"))));
    for (size_t i = 0; (stop = gk_json_item(stops, i)); i++)
        if (gk_json_u32(stop, &id))
            add_stop(vocab, id);
}

/* What a post-processor adds is always added. The settings can add more, as DeepSeek's do. */
static void settle(struct gk_vocab *vocab, bool *adds, const char *key, enum gk_token_role role)
{
    if (!(vocab->is_whole && *adds))
        *adds = gk_json_flag(vocab->settings, key, *adds) && vocab->roles[role] != GK_NO_TOKEN;
}

/* Where a role has no token, llama.cpp takes an id that suited some other model. */
static int check_roles(struct gk_vocab *vocab, struct gk_error *err)
{
    uint32_t *roles = vocab->roles;
    bool is_wordpiece = vocab->kind == GK_VOCAB_WORDPIECE;

    if ((is_wordpiece || vocab->kind == GK_VOCAB_UNIGRAM) && roles[GK_ROLE_UNK] == GK_NO_TOKEN)
        return gk_vocab_fail(vocab, err, GK_EUNSUPPORTED, "has no unknown token, and llama.cpp needs one");
    if (is_wordpiece && !(vocab->adds_bos && vocab->adds_eos))
        return gk_vocab_fail(
            vocab, err, GK_EUNSUPPORTED,
            "it puts no CLS and SEP tokens around a text, and with WordPiece llama.cpp always does");
    if (is_wordpiece || (vocab->adds_sep && roles[GK_ROLE_SEP] == GK_NO_TOKEN))
        roles[GK_ROLE_SEP] = roles[GK_ROLE_EOS];
    if (roles[GK_ROLE_EOS] == GK_NO_TOKEN)
        gk_vocab_warn(vocab, "no token ends a text, so llama.cpp will stop at a wrong one; name the "
                             "eos_token in " GK_TOKENIZER_CONFIG);
    return 0;
}

static int cast(const struct casting *casting, struct gk_error *err)
{
    static const char *const lists[] = { "additional_special_tokens", "extra_special_tokens" };
    struct gk_vocab *vocab = casting->vocab;

    for (size_t role = 0; role < GK_ROLES; role++)
        if (vocab->roles[role] != GK_NO_TOKEN && !is_embedded(vocab, vocab->roles[role]))
            return gk_vocab_fail(vocab, err, GK_EFORMAT, "it needs token %" PRIu32 ", which the model lacks",
                                 vocab->roles[role]);
    for (size_t list = 0; list < GK_COUNT(lists); list++)
        for (size_t i = 0; i < json_array_size(named(casting, lists[list])); i++)
            take_named(vocab, json_array_get(named(casting, lists[list]), i));
    for (const struct naming *naming = namings; naming < namings + GK_COUNT(namings); naming++) {
        uint32_t id = find(casting, naming);

        if (vocab->roles[naming->role] == GK_NO_TOKEN)
            vocab->roles[naming->role] = id;
    }
    add_stops(casting);
    settle(vocab, &vocab->adds_bos, "add_bos_token", GK_ROLE_BOS);
    settle(vocab, &vocab->adds_eos, "add_eos_token", GK_ROLE_EOS);
    return check_roles(vocab, err);
}

int gk_assign_roles(struct gk_vocab *vocab, struct gk_error *err)
{
    struct casting casting = { .vocab = vocab };
    int status = gk_folder_read_json(vocab->folder, "special_tokens_map.json", &casting.old_names, err);

    if (!status)
        status = gk_folder_read_json(vocab->folder, "generation_config.json", &casting.generation, err);
    if (!status)
        status = cast(&casting, err);
    json_decref(casting.old_names);
    json_decref(casting.generation);
    return status;
}
