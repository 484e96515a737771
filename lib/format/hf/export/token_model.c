#include "format/hf/export/token_model.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/hf/bounds.h"

/* Published pieces have at most a few dozen, and the splits of one take the square of its size. */
#define MOST_PIECE_BYTES 1024

struct vocabulary {
    struct gk_recovery *recovery;
    const struct gk_tokens *tokens;
    json_t *ids;
    struct gk_buffer text;
};

json_t *gk_token_text(const struct gk_tokens *tokens, uint32_t id)
{
    return id == GK_NO_TOKEN ? json_null()
                             : json_stringn(tokens->all[id].text.bytes, tokens->all[id].text.size);
}

/* The three parts end to end, until the next call. */
static const char *join(struct vocabulary *vocabulary, struct gk_text left, const char *middle,
                        struct gk_text right)
{
    struct gk_buffer *text = &vocabulary->text;

    text->size = 0;
    gk_buffer_append(text, left.bytes, left.size);
    gk_buffer_append(text, middle, strlen(middle));
    gk_buffer_append(text, right.bytes, right.size);
    gk_buffer_append(text, "", 1);
    if (text->failed)
        gk_draft_try(vocabulary->recovery, gk_fail_memory(vocabulary->recovery->err));
    return text->failed ? "" : (char *)text->bytes;
}

static struct gk_text after(struct gk_text text, size_t size)
{
    return (struct gk_text){ text.bytes + size, text.size - size };
}

static uint32_t id_of(struct vocabulary *vocabulary, struct gk_text left, struct gk_text right)
{
    const json_t *id = json_object_get(vocabulary->ids, join(vocabulary, left, "", right));

    return id ? (uint32_t)json_integer_value(id) : GK_NO_TOKEN;
}

/* llama.cpp marks what starts a word, and WordPiece what continues one. */
static const char *spell(struct vocabulary *vocabulary, const struct gk_stored_token *token,
                         bool is_wordpiece)
{
    struct gk_text text = token->text, none = gk_text_of("");

    if (!is_wordpiece || token->type != GK_TOKEN_NORMAL)
        return join(vocabulary, none, "", text);
    if (gk_text_starts_with(text, GK_SPACE_SIGN) && text.size > strlen(GK_SPACE_SIGN))
        return join(vocabulary, none, "", after(text, strlen(GK_SPACE_SIGN)));

    bool is_reserved = text.size > 2 && gk_text_starts_with(text, "[") && gk_text_ends_with(text, "]");
    return join(vocabulary, none, is_reserved || gk_text_starts_with(text, "##" GK_SPACE_SIGN) ? "" : "##",
                text);
}

/* Added tokens are among them, since the tokenizers package would number any others anew. */
static void list_ids(struct vocabulary *vocabulary, bool is_wordpiece)
{
    struct gk_recovery *recovery = vocabulary->recovery;

    for (uint32_t id = 0; id < vocabulary->tokens->count && !recovery->status; id++) {
        const struct gk_stored_token *token = &vocabulary->tokens->all[id];
        const char *text = spell(vocabulary, token, is_wordpiece);

        if (!token->text.size || !gk_is_utf8(token->text) || memchr(token->text.bytes, 0, token->text.size) ||
            json_object_get(vocabulary->ids, text))
            gk_ask_for_base(recovery, "token %" PRIu32 ", '%.200s', is not a text of its own in UTF-8", id,
                            text);
        else
            gk_set_member(recovery, vocabulary->ids, text, json_integer(id));
    }
}

static json_t *stored_merges(struct vocabulary *vocabulary)
{
    struct gk_recovery *recovery = vocabulary->recovery;
    const struct gk_key *key = gk_metadata_find(vocabulary->tokens->metadata, GK_VOCAB_KEY "merges");
    json_t *merges = json_array();
    struct gk_text text, none = gk_text_of("");
    struct gk_value element;
    struct gk_array array = { 0 };

    if (!key || !gk_value_array(key->value, &array) || array.count > GK_MAX_JSON_VALUES)
        gk_ask_for_base(recovery, "has no usable " GK_VOCAB_KEY "merges");
    while (!recovery->status && gk_array_next(&array, &element) && gk_value_text(element, &text)) {
        const char *space = memchr(text.bytes, ' ', text.size);
        struct gk_text left = { text.bytes, space ? (size_t)(space - text.bytes) : 0 };
        struct gk_text right = after(text, space ? left.size + 1 : 0);

        /* llama.cpp never reaches a merge of what is no token, and the tokenizers package would refuse it. */
        if (memchr(right.bytes, ' ', right.size) || memchr(text.bytes, 0, text.size) ||
            id_of(vocabulary, left, none) == GK_NO_TOKEN || id_of(vocabulary, right, none) == GK_NO_TOKEN ||
            id_of(vocabulary, left, right) == GK_NO_TOKEN)
            continue;
        gk_add_element(recovery, merges, json_stringn(text.bytes, text.size));
    }
    return merges;
}

static int by_score(const void *a, const void *b)
{
    const struct gk_stored_token *first = *(const struct gk_stored_token *const *)a;
    const struct gk_stored_token *second = *(const struct gk_stored_token *const *)b;

    return first->score != second->score ? GK_COMPARE(second->score, first->score)
                                         : GK_COMPARE(first, second);
}

static void add_splits(struct vocabulary *vocabulary, struct gk_text text, json_t *merges)
{
    struct gk_text none = gk_text_of("");

    for (size_t at = 1; at < text.size && text.size <= MOST_PIECE_BYTES; at++) {
        struct gk_text left = { text.bytes, at }, right = after(text, at);

        if (id_of(vocabulary, left, none) != GK_NO_TOKEN && id_of(vocabulary, right, none) != GK_NO_TOKEN)
            gk_add_element(vocabulary->recovery, merges, json_string(join(vocabulary, left, " ", right)));
    }
}

/* An added token is found whole, unless it has the sign for a space, which no raw text has. */
static bool is_merged(const struct gk_stored_token *token)
{
    return !memchr(token->text.bytes, ' ', token->text.size) &&
           (token->type == GK_TOKEN_NORMAL || gk_text_contains(token->text, GK_SPACE_SIGN));
}

/* SentencePiece joins the two neighbours that make the best piece, so every split of a piece is a merge. */
static json_t *scored_merges(struct vocabulary *vocabulary)
{
    const struct gk_tokens *tokens = vocabulary->tokens;
    const struct gk_stored_token **pieces = calloc(tokens->count + 1, sizeof(void *));
    json_t *merges = pieces ? json_array() : NULL;
    size_t count = 0;

    for (uint32_t id = 0; pieces && id < tokens->count; id++)
        if (is_merged(&tokens->all[id]))
            pieces[count++] = &tokens->all[id];
    if (count)
        qsort(pieces, count, sizeof(void *), by_score);
    for (size_t i = 0; i < count && !vocabulary->recovery->status; i++)
        add_splits(vocabulary, pieces[i]->text, merges);
    if (count > 1 && json_array_size(merges) && pieces[0]->score == pieces[count - 1]->score)
        gk_ask_for_base(vocabulary->recovery,
                        "its tokens all have one score, so the order of the merges is lost");
    free(pieces);
    return merges;
}

static json_t *unigram(struct gk_recovery *recovery, const struct gk_tokens *tokens)
{
    json_t *pairs = json_array();

    if (!tokens->has_scores)
        gk_ask_for_base(recovery, "has no " GK_VOCAB_KEY "scores");
    for (uint32_t id = 0; id < tokens->count && !recovery->status; id++)
        gk_add_element(recovery, pairs,
                       json_pack("[of]", gk_token_text(tokens, id), (double)tokens->all[id].score));
    return json_pack("{ss sI sb so}", "type", "Unigram", "unk_id", (json_int_t)tokens->roles[GK_ROLE_UNK],
                     "byte_fallback", false, "vocab", pairs);
}

json_t *gk_token_model(struct gk_recovery *recovery, const struct gk_tokens *tokens, enum gk_vocab_kind kind,
                       bool ignores_merges)
{
    struct vocabulary vocabulary = { recovery, tokens, json_object(), { 0 } };
    uint32_t unknown = kind == GK_VOCAB_BYTE_BPE ? GK_NO_TOKEN : tokens->roles[GK_ROLE_UNK];
    json_t *model;

    list_ids(&vocabulary, kind == GK_VOCAB_WORDPIECE);
    if (kind == GK_VOCAB_UNIGRAM)
        model = unigram(recovery, tokens);
    else if (kind == GK_VOCAB_WORDPIECE)
        model = json_pack("{ss so ss si sO}", "type", "WordPiece", "unk_token",
                          gk_token_text(tokens, unknown), "continuing_subword_prefix", "##",
                          "max_input_chars_per_word", 100, "vocab", vocabulary.ids);
    else
        model =
            json_pack("{ss so sb sb sb sO so}", "type", "BPE", "unk_token", gk_token_text(tokens, unknown),
                      "fuse_unk", kind != GK_VOCAB_BYTE_BPE, "byte_fallback", kind != GK_VOCAB_BYTE_BPE,
                      "ignore_merges", ignores_merges, "vocab", vocabulary.ids, "merges",
                      kind == GK_VOCAB_SPM ? scored_merges(&vocabulary) : stored_merges(&vocabulary));
    json_decref(vocabulary.ids);
    gk_buffer_free(&vocabulary.text);
    return model;
}
