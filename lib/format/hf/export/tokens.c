#include "format/hf/export/tokens.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/hf/bounds.h"
#include "format/hf/tokenizer.h"
#include "format/hf/vocab/keys.h"

static struct gk_array array_of(const struct gk_metadata *metadata, const char *name)
{
    const struct gk_key *key = gk_metadata_find(metadata, name);
    struct gk_array array = { 0 };

    if (key)
        gk_value_array(key->value, &array);
    return array;
}

static double next_number(struct gk_array *array, double otherwise)
{
    struct gk_value element;
    double number;

    return gk_array_next(array, &element) && gk_number_at(element, 0, &number) ? number : otherwise;
}

/* Some converters give the rows without a token another type. */
static enum gk_token_type type_of(struct gk_text text, double number)
{
    if (gk_text_starts_with(text, "[PAD") && text.size > strlen("[PAD]") && gk_text_ends_with(text, "]") &&
        (number == GK_TOKEN_UNKNOWN || number == GK_TOKEN_USER_DEFINED))
        return GK_TOKEN_UNUSED;
    return number >= GK_TOKEN_NORMAL && number <= GK_TOKEN_BYTE ? (enum gk_token_type)number
                                                                : GK_TOKEN_NORMAL;
}

struct gk_tokens gk_read_tokens(struct gk_recovery *recovery, const struct gk_metadata *metadata)
{
    struct gk_array texts = array_of(metadata, GK_VOCAB_KEY "tokens"),
                    scores = array_of(metadata, GK_VOCAB_KEY "scores");
    struct gk_array types = array_of(metadata, GK_VOCAB_KEY "token_type");
    struct gk_tokens tokens = { .metadata = metadata, .has_scores = scores.count >= texts.count };
    struct gk_value element;
    uint64_t id;

    if (texts.count > GK_MAX_TOKENS)
        gk_recovery_fail(recovery, GK_ELIMIT, "its vocabulary exceeds the limit of %zu tokens",
                         GK_MAX_TOKENS);
    if (!recovery->status && !(tokens.all = calloc(texts.count + 1, sizeof *tokens.all)))
        recovery->status = gk_fail_memory(recovery->err);
    for (id = 0;
         tokens.all && gk_array_next(&texts, &element) && gk_value_text(element, &tokens.all[id].text);
         id++) {
        tokens.all[id].type = type_of(tokens.all[id].text, next_number(&types, GK_TOKEN_NORMAL));
        tokens.all[id].score = (float)next_number(&scores, 0);
        tokens.count = tokens.all[id].type == GK_TOKEN_UNUSED ? tokens.count : (uint32_t)id + 1;
    }
    for (size_t role = 0; role < GK_ROLES; role++)
        tokens.roles[role] = gk_metadata_unsigned(metadata, gk_role_keys[role], &id) && id < tokens.count
                                 ? (uint32_t)id
                                 : GK_NO_TOKEN;
    return tokens;
}

bool gk_tokens_flag(const struct gk_tokens *tokens, const char *name, bool otherwise)
{
    uint64_t flag;

    return gk_metadata_unsigned(tokens->metadata, name, &flag) ? flag != 0 : otherwise;
}

static void skip_spaces(struct gk_text *text)
{
    for (size_t size; (size = gk_text_starts_with(*text, GK_SPACE_SIGN) ? strlen(GK_SPACE_SIGN)
                                                                        : gk_text_starts_with(*text, " "));)
        *text = (struct gk_text){ text->bytes + size, text->size - size };
}

/* Converters differ in how they mark the spaces of a token that is not an ordinary one. */
static bool are_same(struct gk_stored_token a, struct gk_stored_token b)
{
    if (a.type == GK_TOKEN_NORMAL && b.type == GK_TOKEN_NORMAL && !gk_text_ends_with(a.text, "]"))
        return gk_text_compare(a.text, b.text) == 0;
    for (;; a.text.bytes++, a.text.size--, b.text.bytes++, b.text.size--) {
        skip_spaces(&a.text);
        skip_spaces(&b.text);
        if (!a.text.size || !b.text.size || *a.text.bytes != *b.text.bytes)
            return !a.text.size && !b.text.size;
    }
}

void gk_compare_tokens(struct gk_recovery *recovery, const struct gk_tokens *tokens)
{
    bool is_byte_level = gk_text_is(gk_metadata_text(tokens->metadata, GK_VOCAB_KEY "model"), "gpt2");
    struct gk_tokenizer_hints hints = { .vocab_size =
                                            gk_model_find_tensor(recovery->model, "token_embd.weight")->rows,
                                        .is_gemma4 = recovery->draft.family->traits & GK_GEMMA4_TOKENS,
                                        .pre = is_byte_level ? "gpt-2" : NULL };
    struct gk_metadata metadata = { 0 };

    gk_draft_try(recovery,
                 gk_tokenizer_read(recovery->base, recovery->draft.config, &hints, &metadata, recovery->err));

    struct gk_tokens theirs = gk_read_tokens(recovery, &metadata);
    for (uint32_t id = 0; id < GK_MIN(tokens->count, hints.vocab_size) && !recovery->status; id++) {
        struct gk_stored_token own = tokens->all[id];

        if (own.type != GK_TOKEN_UNUSED && !are_same(own, theirs.all[id]))
            gk_recovery_fail(recovery, GK_EUSAGE,
                             "token %" PRIu32
                             " is '%.*s', but not in the tokenizer of %s; name the folder of this "
                             "very model, or one with only its " GK_CONFIG,
                             id, (int)GK_MIN(own.text.size, 200), own.text.bytes, recovery->base->path);
    }
    free(theirs.all);
    gk_metadata_free(&metadata);
}
