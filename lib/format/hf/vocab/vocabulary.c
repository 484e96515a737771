#include "format/hf/vocab/vocabulary.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "format/hf/bounds.h"
#include "format/hf/json.h"

/* Below that of any merge. */
#define UNMERGED_SCORE (-1e9f)

#define MOST_LISTED_TOKENS 10

bool gk_vocab_may_list(struct gk_vocab *vocab)
{
    if (vocab->odd_tokens++ == MOST_LISTED_TOKENS)
        gk_vocab_warn(vocab, "further tokens with such faults are not listed");
    return vocab->odd_tokens <= MOST_LISTED_TOKENS;
}

uint32_t gk_vocab_count(const struct gk_vocab *vocab)
{
    return (uint32_t)(vocab->tokens.size / sizeof(struct gk_token));
}

static struct gk_token *slot(const struct gk_vocab *vocab, uint64_t id)
{
    return (struct gk_token *)vocab->tokens.bytes + id;
}

struct gk_token *gk_vocab_token(const struct gk_vocab *vocab, uint32_t id)
{
    return id < gk_vocab_count(vocab) && slot(vocab, id)->text ? slot(vocab, id) : NULL;
}

uint32_t gk_vocab_id(const struct gk_vocab *vocab, const char *text)
{
    const json_t *id = json_object_get(vocab->ids, text);

    return id ? (uint32_t)json_integer_value(id) : GK_NO_TOKEN;
}

void gk_vocab_remove(struct gk_vocab *vocab, uint32_t id)
{
    struct gk_token *token = slot(vocab, id);

    if (token->text && gk_vocab_id(vocab, token->text) == id)
        json_object_del(vocab->ids, token->text);
    free(token->text);
    token->text = NULL;
}

static int reach(struct gk_vocab *vocab, uint64_t id, struct gk_error *err)
{
    if (id >= GK_MAX_TOKENS)
        return gk_vocab_fail(vocab, err, GK_ELIMIT, "token %" PRIu64 " exceeds the limit of %zu tokens", id,
                             GK_MAX_TOKENS);
    while (gk_vocab_count(vocab) <= id && !vocab->tokens.failed)
        gk_buffer_append(&vocab->tokens, &(struct gk_token){ 0 }, sizeof(struct gk_token));
    return vocab->tokens.failed ? gk_fail_memory(err) : 0;
}

static bool is_storable(struct gk_text text)
{
    return text.size && !memchr(text.bytes, 0, text.size) && !gk_text_contains(text, GK_JSON_NUL);
}

int gk_vocab_put(struct gk_vocab *vocab, uint64_t id, struct gk_text text, enum gk_token_type type,
                 float score, struct gk_error *err)
{
    GK_TRY(reach(vocab, id, err));
    if (!is_storable(text)) {
        if (gk_vocab_may_list(vocab))
            gk_vocab_warn(
                vocab, "token %" PRIu64 " is left out: llama.cpp takes none that is empty or has a NUL", id);
        gk_vocab_remove(vocab, (uint32_t)id);
        return 0;
    }

    char *copy = strndup(text.bytes, text.size);
    if (!copy)
        return gk_fail_memory(err);
    gk_vocab_remove(vocab, (uint32_t)id);
    *slot(vocab, id) = (struct gk_token){ .text = copy, .score = score, .type = type };

    uint32_t twin = gk_vocab_id(vocab, copy);
    if (twin != GK_NO_TOKEN) {
        if (gk_vocab_may_list(vocab))
            gk_vocab_warn(vocab, "token %" PRIu32 " is left out: token %" PRIu64 " is '%s' too", twin, id,
                          copy);
        gk_vocab_remove(vocab, twin);
    }
    if (json_object_set_new(vocab->ids, copy, json_integer((json_int_t)id)) == 0)
        return 0;
    return gk_is_utf8(gk_text_of(copy))
               ? gk_fail_memory(err)
               : gk_vocab_fail(vocab, err, GK_EFORMAT, "token %" PRIu64 " is not UTF-8", id);
}

int gk_vocab_put_all(struct gk_vocab *vocab, json_t *ids, struct gk_error *err)
{
    const char *text;
    json_t *value;
    uint32_t id;

    json_object_foreach(ids, text, value)
    {
        if (!gk_json_u32(value, &id))
            return gk_vocab_fail(vocab, err, GK_EFORMAT, "the id of '%s' is not a whole number", text);
        if (gk_vocab_token(vocab, id))
            return gk_vocab_fail(vocab, err, GK_EFORMAT, "'%s' and '%s' both have the id %" PRIu32,
                                 gk_vocab_token(vocab, id)->text, text, id);
        GK_TRY(gk_vocab_put(vocab, id, gk_text_of(text), GK_TOKEN_NORMAL, UNMERGED_SCORE, err));
    }
    return 0;
}

static bool can_merge(struct gk_text part)
{
    /* No text has a space left in it by the time it is merged, and GGUF could not tell the parts apart. */
    return is_storable(part) && !memchr(part.bytes, ' ', part.size);
}

int gk_vocab_merge(struct gk_vocab *vocab, struct gk_text left, struct gk_text right, struct gk_error *err)
{
    uint64_t size = left.size + 1 + right.size;

    if (!can_merge(left) || !can_merge(right))
        return 0;
    gk_buffer_append(&vocab->merges, &size, sizeof size);

    char *room = gk_buffer_extend(&vocab->merges, size);
    if (!room)
        return gk_fail_memory(err);

    /* The merge's room first holds the token that it makes. */
    *(char *)mempcpy(mempcpy(room, left.bytes, left.size), right.bytes, right.size) = '\0';

    struct gk_token *made = gk_vocab_token(vocab, gk_vocab_id(vocab, room));
    if (!made)
        return gk_vocab_fail(vocab, err, GK_EFORMAT,
                             "lacks the token '%s', which a merge makes; they are of different tokenizers",
                             room);
    room[left.size] = ' ';
    memcpy(room + left.size + 1, right.bytes, right.size);
    vocab->merge_count++;
    if (!made->is_merged)
        made->score = -(float)vocab->merge_count;
    made->is_merged = true;
    return 0;
}

int gk_vocab_merge_line(struct gk_vocab *vocab, const char *line, struct gk_error *err)
{
    const char *space = strchr(line, ' ');

    if (!space || space == line || !space[1] || strchr(space + 1, ' '))
        return gk_vocab_fail(vocab, err, GK_EFORMAT, "the merge '%s' does not have two parts", line);
    return gk_vocab_merge(vocab, (struct gk_text){ line, (size_t)(space - line) }, gk_text_of(space + 1),
                          err);
}

void gk_vocab_make_special(struct gk_vocab *vocab, uint32_t id)
{
    struct gk_token *token = gk_vocab_token(vocab, id);

    if (token && token->type != GK_TOKEN_UNKNOWN)
        token->type = GK_TOKEN_CONTROL;
}

void gk_vocab_free(struct gk_vocab *vocab)
{
    for (uint32_t id = 0; id < gk_vocab_count(vocab); id++)
        free(slot(vocab, id)->text);
    gk_buffer_free(&vocab->tokens);
    gk_buffer_free(&vocab->merges);
    gk_buffer_free(&vocab->charsmap);
    json_decref(vocab->ids);
    json_decref(vocab->settings);
}
