#include "format/hf/vocab/keys.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

#define KEY "tokenizer.ggml."
#define PADDING_SCORE (-10000.0f)

const char *const gk_vocab_names[GK_VOCAB_UNIGRAM + 1] = {
    [GK_VOCAB_BYTE_BPE] = "gpt2",  [GK_VOCAB_SPM] = "llama",  [GK_VOCAB_GEMMA4] = "gemma4",
    [GK_VOCAB_WORDPIECE] = "bert", [GK_VOCAB_UNIGRAM] = "t5",
};

const char *const gk_role_keys[GK_ROLES] = {
    [GK_ROLE_BOS] = KEY "bos_token_id",     [GK_ROLE_EOS] = KEY "eos_token_id",
    [GK_ROLE_EOT] = KEY "eot_token_id",     [GK_ROLE_EOM] = KEY "eom_token_id",
    [GK_ROLE_UNK] = KEY "unknown_token_id", [GK_ROLE_SEP] = KEY "seperator_token_id",
    [GK_ROLE_PAD] = KEY "padding_token_id", [GK_ROLE_MASK] = KEY "mask_token_id",
};

/* WordPiece marks what continues a word, and llama.cpp what starts one. A continuation that would pass for
 * a start keeps its mark, and is then never matched. */
static void spell_wordpiece(struct gk_text text, struct gk_buffer *out)
{
    size_t mark = strlen("##");

    if (text.size > mark && gk_text_starts_with(text, "##") && !gk_text_has_at(text, mark, GK_SPACE_SIGN)) {
        gk_buffer_append(out, text.bytes + mark, text.size - mark);
    } else {
        gk_buffer_append(out, GK_SPACE_SIGN, strlen(GK_SPACE_SIGN));
        gk_buffer_append(out, text.bytes, text.size);
    }
}

/* llama.cpp looks for a user-defined token in the raw text, and prints it as it is. */
static void spell_with_spaces(struct gk_text text, struct gk_buffer *out)
{
    for (size_t at = 0; at < text.size;) {
        bool is_sign = gk_text_has_at(text, at, GK_SPACE_SIGN);

        gk_buffer_append(out, is_sign ? " " : text.bytes + at, 1);
        at += is_sign ? strlen(GK_SPACE_SIGN) : 1;
    }
}

static int respell(struct gk_vocab *vocab, enum gk_token_type type,
                   void (*spell)(struct gk_text, struct gk_buffer *), struct gk_error *err)
{
    struct gk_buffer text = { 0 };
    struct gk_token *token;
    int status = 0;

    /* A new spelling may be the old one of a token that has yet to get its own. */
    for (uint32_t id = 0; id < gk_vocab_count(vocab); id++)
        if ((token = gk_vocab_token(vocab, id)) && token->type == type)
            json_object_del(vocab->ids, token->text);
    for (uint32_t id = 0; !status && id < gk_vocab_count(vocab); id++) {
        if (!(token = gk_vocab_token(vocab, id)) || token->type != type)
            continue;
        text.size = 0;
        spell(gk_text_of(token->text), &text);
        gk_buffer_append(&text, "", 1);
        if (text.failed) {
            status = gk_fail_memory(err);
            break;
        }

        /* An added token is matched first, so it keeps its text. */
        bool is_hidden = type == GK_TOKEN_NORMAL && gk_vocab_id(vocab, (char *)text.bytes) != GK_NO_TOKEN;
        if (is_hidden)
            gk_vocab_remove(vocab, id);
        else
            status = gk_vocab_put(vocab, id, gk_text_of((char *)text.bytes), type, token->score, err);
    }
    gk_buffer_free(&text);
    return status;
}

static int fill_gaps(struct gk_vocab *vocab, struct gk_error *err)
{
    for (uint32_t id = 0; id < vocab->hints->vocab_size; id++) {
        char text[32];

        if (gk_vocab_token(vocab, id))
            continue;
        snprintf(text, sizeof text, "[PAD%" PRIu32 "]", id);
        for (unsigned other = 2; gk_vocab_id(vocab, text) != GK_NO_TOKEN; other++)
            snprintf(text, sizeof text, "[PAD%" PRIu32 ".%u]", id, other);
        GK_TRY(gk_vocab_put(vocab, id, gk_text_of(text), GK_TOKEN_UNUSED, PADDING_SCORE, err));
    }
    return 0;
}

static int set_tokens(const struct gk_vocab *vocab, struct gk_metadata *metadata, struct gk_error *err)
{
    struct gk_buffer texts = { 0 }, scores = { 0 }, types = { 0 };
    uint64_t count = vocab->hints->vocab_size;

    for (uint32_t id = 0; id < count; id++) {
        const struct gk_token *token = gk_vocab_token(vocab, id);
        uint64_t size = strlen(token->text);
        int32_t type = (int32_t)token->type;

        gk_buffer_append(&texts, &size, sizeof size);
        gk_buffer_append(&texts, token->text, size);
        gk_buffer_append(&scores, &token->score, sizeof token->score);
        gk_buffer_append(&types, &type, sizeof type);
    }

    int status = gk_metadata_set_array(metadata, KEY "tokens", GK_VALUE_STRING, count, &texts, err);
    if (!status && vocab->kind != GK_VOCAB_BYTE_BPE && vocab->kind != GK_VOCAB_WORDPIECE)
        status = gk_metadata_set_array(metadata, KEY "scores", GK_VALUE_F32, count, &scores, err);
    if (!status)
        status = gk_metadata_set_array(metadata, KEY "token_type", GK_VALUE_I32, count, &types, err);
    gk_buffer_free(&texts);
    gk_buffer_free(&scores);
    gk_buffer_free(&types);
    return status;
}

static int set_flag(struct gk_metadata *metadata, const char *name, bool flag, struct gk_error *err)
{
    return gk_metadata_set(metadata, name, GK_VALUE_BOOL, &(uint8_t){ flag }, 1, err);
}

static int set_normalizer(const struct gk_vocab *vocab, struct gk_metadata *metadata, struct gk_error *err)
{
    /* This one is for the way back. */
    if (vocab->kind == GK_VOCAB_BYTE_BPE)
        return vocab->is_whole ? set_flag(metadata, KEY "normalizer.nfc", vocab->composes, err) : 0;
    if (vocab->kind == GK_VOCAB_WORDPIECE) {
        GK_TRY(set_flag(metadata, KEY "normalizer.lowercase", vocab->lowercases, err));
        return set_flag(metadata, KEY "normalizer.strip_accents", vocab->strips_accents, err);
    }
    GK_TRY(set_flag(metadata, KEY "add_space_prefix", vocab->adds_space, err));
    if (vocab->kind != GK_VOCAB_UNIGRAM)
        return 0;
    GK_TRY(set_flag(metadata, KEY "remove_extra_whitespaces", vocab->removes_spaces, err));
    if (!vocab->charsmap.size)
        return 0;
    return gk_metadata_set_array(metadata, KEY "precompiled_charsmap", GK_VALUE_U8, vocab->charsmap.size,
                                 &vocab->charsmap, err);
}

int gk_write_vocab_keys(struct gk_vocab *vocab, struct gk_metadata *metadata, struct gk_error *err)
{
    enum gk_vocab_kind kind = vocab->kind;
    struct gk_token *unknown = gk_vocab_token(vocab, vocab->roles[GK_ROLE_UNK]);

    if (unknown && (kind == GK_VOCAB_SPM || kind == GK_VOCAB_UNIGRAM))
        unknown->type = GK_TOKEN_UNKNOWN;
    if (kind == GK_VOCAB_WORDPIECE)
        GK_TRY(respell(vocab, GK_TOKEN_NORMAL, spell_wordpiece, err));
    else if (kind != GK_VOCAB_BYTE_BPE)
        GK_TRY(respell(vocab, GK_TOKEN_USER_DEFINED, spell_with_spaces, err));
    GK_TRY(fill_gaps(vocab, err));

    GK_TRY(gk_metadata_set_text(metadata, KEY "model", gk_vocab_names[kind], err));
    if (kind != GK_VOCAB_GEMMA4)
        GK_TRY(gk_metadata_set_text(metadata, KEY "pre", kind == GK_VOCAB_BYTE_BPE ? vocab->pre : "default",
                                    err));
    GK_TRY(set_tokens(vocab, metadata, err));
    if (kind == GK_VOCAB_BYTE_BPE || kind == GK_VOCAB_GEMMA4)
        GK_TRY(gk_metadata_set_array(metadata, KEY "merges", GK_VALUE_STRING, vocab->merge_count,
                                     &vocab->merges, err));
    GK_TRY(set_normalizer(vocab, metadata, err));
    for (size_t role = 0; role < GK_ROLES; role++)
        if (vocab->roles[role] != GK_NO_TOKEN)
            GK_TRY(gk_metadata_set_u32(metadata, gk_role_keys[role], vocab->roles[role], err));

    /* llama.cpp's defaults for these depend on the names above. */
    GK_TRY(set_flag(metadata, KEY "add_bos_token", vocab->adds_bos, err));
    GK_TRY(set_flag(metadata, KEY "add_eos_token", vocab->adds_eos, err));
    return set_flag(metadata, KEY "add_sep_token", vocab->adds_sep, err);
}
