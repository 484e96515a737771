#include "format/hf/vocab/added.h"

#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "format/hf/json.h"

#define ADDED_TOKENS "added_tokens.json"
#define ADDED_SCORE (-1000.0f)

/* Gemma 4 marks these as special, but llama.cpp's chat parser must see them in the output. */
static const char *const gemma4_visible[] = { "<|channel>",       "<channel|>",
                                              "<|tool_call>",     "<tool_call|>",
                                              "<|tool_response>", "<tool_response|>",
                                              "<|\"|>",           NULL };

const char *gk_token_content(const json_t *token)
{
    return json_is_string(token) ? json_string_value(token) : gk_json_text(token, "content");
}

static bool is_between(struct gk_text text, const char *start, const char *end)
{
    return gk_text_starts_with(text, start) && gk_text_ends_with(text, end);
}

/* Publishers often leave these unmarked, and a user's text could then forge them. */
static bool looks_special(const char *content)
{
    struct gk_text text = gk_text_of(content);

    return is_between(text, "<|", "|>") || is_between(text, "<\uff5c", "\uff5c>") ||
           is_between(text, "<unused", ">") ||
           gk_is_one_of(content, GK_WORDS("<pad>", "<mask>", "<2mass>", "[@BOS@]"));
}

static enum gk_token_type type_of(const struct gk_vocab *vocab, const json_t *token)
{
    const char *content = gk_token_content(token);

    if (vocab->kind == GK_VOCAB_GEMMA4 && gk_is_one_of(content, gemma4_visible))
        return GK_TOKEN_USER_DEFINED;
    return gk_json_flag(token, "special", false) || looks_special(content) ? GK_TOKEN_CONTROL
                                                                           : GK_TOKEN_USER_DEFINED;
}

int gk_add_token(struct gk_vocab *vocab, uint32_t id, const json_t *token, struct gk_error *err)
{
    const char *content = gk_token_content(token);
    struct gk_token *same = gk_vocab_id(vocab, content) == id ? gk_vocab_token(vocab, id) : NULL;

    if (!*content)
        return gk_vocab_fail(vocab, err, GK_EFORMAT, "the added token %" PRIu32 " has no text", id);
    if (!same)
        return gk_vocab_put(vocab, id, gk_text_of(content), type_of(vocab, token), ADDED_SCORE, err);

    /* Gemma adds its runs of spaces as signs, which no raw text has, so it is the merges that make them. */
    bool is_only_merged = same->is_merged && strstr(content, GK_SPACE_SIGN) &&
                          !gk_json_flag(token, "normalized", false) &&
                          type_of(vocab, token) == GK_TOKEN_USER_DEFINED;
    if (!is_only_merged && same->type != GK_TOKEN_UNKNOWN && same->type != GK_TOKEN_CONTROL &&
        same->type != GK_TOKEN_BYTE)
        same->type = type_of(vocab, token);
    return 0;
}

void gk_check_added_tokens(struct gk_vocab *vocab, const char *name, const json_t *tokens)
{
    static const char *const settings[] = { "lstrip", "rstrip", "single_word", NULL };
    const json_t *token;

    for (size_t i = 0; (token = json_array_get(tokens, i)); i++) {
        const char *content = gk_token_content(token);

        /* llama.cpp does not fill in masks. */
        if (strcasecmp(content, "<mask>") == 0 || strcasecmp(content, "[mask]") == 0)
            continue;
        for (const char *const *setting = settings; *setting; setting++)
            if (gk_json_flag(token, *setting, false)) {
                gk_folder_warn(vocab->folder, name,
                               "GGUF cannot hold the %s of added tokens such as '%s', so llama.cpp may split "
                               "the text beside them differently",
                               *setting, content);
                return;
            }
    }
}

/* Only a vocabulary of the older kinds has its tokens renamed in this way. */
static int add_from(struct gk_vocab *vocab, const char *name, uint32_t id, const json_t *token,
                    struct gk_error *err)
{
    const struct gk_token *old = gk_vocab_token(vocab, id);
    uint32_t old_id = gk_vocab_id(vocab, gk_token_content(token));

    if (!vocab->is_whole || old_id == id || (!old && old_id == GK_NO_TOKEN))
        return gk_add_token(vocab, id, token, err);
    if (gk_vocab_may_list(vocab))
        gk_folder_warn(vocab->folder, name, "its token %" PRIu32 ", '%s', is ignored, since %s disagrees", id,
                       gk_token_content(token), vocab->source);
    return 0;
}

static int add_by_id(struct gk_vocab *vocab, json_t *tokens, json_t *added, struct gk_error *err)
{
    const char *key;
    json_t *token;
    uint64_t id;

    json_object_foreach(tokens, key, token)
    {
        if (!gk_parse_unsigned(key, UINT32_MAX, &id))
            return gk_folder_fail(vocab->folder, GK_TOKENIZER_CONFIG, err, GK_EFORMAT,
                                  "'%s' in added_tokens_decoder is not an id", key);
        GK_TRY(add_from(vocab, GK_TOKENIZER_CONFIG, (uint32_t)id, token, err));
        if (json_array_append(added, token))
            return gk_fail_memory(err);
    }
    if (!vocab->is_whole)
        gk_check_added_tokens(vocab, GK_TOKENIZER_CONFIG, added);
    return 0;
}

static int add_by_text(struct gk_vocab *vocab, json_t *ids, struct gk_error *err)
{
    const char *text;
    json_t *value;
    uint32_t id;

    json_object_foreach(ids, text, value)
    {
        if (!gk_json_u32(value, &id))
            return gk_folder_fail(vocab->folder, ADDED_TOKENS, err, GK_EFORMAT,
                                  "the id of '%s' is not a whole number", text);

        json_t *token = json_string(text);
        int status = token ? add_from(vocab, ADDED_TOKENS, id, token, err) : gk_fail_memory(err);
        json_decref(token);
        GK_TRY(status);
    }
    return 0;
}

int gk_read_added_tokens(struct gk_vocab *vocab, struct gk_error *err)
{
    json_t *by_id = gk_json_get(vocab->settings, "added_tokens_decoder"), *held;
    int status;

    if (json_object_size(by_id)) {
        held = json_array();
        status = add_by_id(vocab, by_id, held, err);
    } else {
        GK_TRY(gk_folder_read_json(vocab->folder, ADDED_TOKENS, &held, err));
        status = add_by_text(vocab, held, err);
    }
    json_decref(held);
    return status;
}
