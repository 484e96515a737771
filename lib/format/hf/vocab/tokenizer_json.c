/* tokenizer.json, which describes a whole tokenizer of the tokenizers package. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "format/hf/json.h"
#include "format/hf/vocab/added.h"
#include "format/hf/vocab/pipeline.h"
#include "format/hf/vocab/sources.h"

static int refuse_setting(struct gk_vocab *vocab, const json_t *model, const char *key, const char *wanted,
                          struct gk_error *err)
{
    if (!gk_json_get(model, key) || gk_json_is(model, key, wanted))
        return 0;
    return gk_vocab_fail(vocab, err, GK_EUNSUPPORTED, "llama.cpp has no tokenizer with the %s '%s'", key,
                         gk_json_text(model, key));
}

static struct gk_text text_at(const json_t *array, size_t index)
{
    const json_t *string = json_array_get(array, index);

    return (struct gk_text){ json_string_value(string), json_string_length(string) };
}

static int read_merges(struct gk_vocab *vocab, const json_t *merges, struct gk_error *err)
{
    const json_t *merge;

    for (size_t i = 0; (merge = json_array_get(merges, i)); i++) {
        if (json_is_string(merge))
            GK_TRY(gk_vocab_merge_line(vocab, json_string_value(merge), err));
        else if (json_array_size(merge) == 2 && text_at(merge, 0).bytes && text_at(merge, 1).bytes)
            GK_TRY(gk_vocab_merge(vocab, text_at(merge, 0), text_at(merge, 1), err));
        else
            return gk_vocab_fail(vocab, err, GK_EFORMAT, "merge %zu does not have two parts", i);
    }
    return 0;
}

static void mark_bytes(struct gk_vocab *vocab)
{
    for (unsigned byte = 0; byte < 256; byte++) {
        char text[sizeof "<0xFF>"];

        snprintf(text, sizeof text, "<0x%02X>", byte);

        struct gk_token *token = gk_vocab_token(vocab, gk_vocab_id(vocab, text));
        if (token)
            token->type = GK_TOKEN_BYTE;
    }
}

static int read_bpe(struct gk_vocab *vocab, const json_t *model, struct gk_error *err)
{
    GK_TRY(refuse_setting(vocab, model, "continuing_subword_prefix", "", err));
    GK_TRY(refuse_setting(vocab, model, "end_of_word_suffix", "", err));
    GK_TRY(gk_vocab_put_all(vocab, gk_json_get(model, "vocab"), err));
    if (!json_is_array(gk_json_get(model, "merges")))
        return gk_vocab_fail(vocab, err, GK_EFORMAT, "its BPE model has no list of merges");
    if (vocab->kind != GK_VOCAB_BYTE_BPE)
        mark_bytes(vocab);
    return read_merges(vocab, gk_json_get(model, "merges"), err);
}

static int read_wordpiece(struct gk_vocab *vocab, const json_t *model, struct gk_error *err)
{
    GK_TRY(refuse_setting(vocab, model, "continuing_subword_prefix", "##", err));
    return gk_vocab_put_all(vocab, gk_json_get(model, "vocab"), err);
}

static int read_unigram(struct gk_vocab *vocab, const json_t *model, struct gk_error *err)
{
    const json_t *pair;

    for (size_t id = 0; (pair = json_array_get(gk_json_get(model, "vocab"), id)); id++) {
        float score = (float)json_number_value(json_array_get(pair, 1));

        if (!text_at(pair, 0).bytes || !json_is_number(json_array_get(pair, 1)) || !isfinite(score))
            return gk_vocab_fail(vocab, err, GK_EFORMAT, "token %zu is not a text and a score", id);
        GK_TRY(gk_vocab_put(vocab, id, text_at(pair, 0), GK_TOKEN_NORMAL, score, err));
    }
    if (gk_json_flag(model, "byte_fallback", false))
        mark_bytes(vocab);
    return 0;
}

/* Older files do not name it. */
static const char *type_of(const json_t *model)
{
    if (*gk_json_text(model, "type"))
        return gk_json_text(model, "type");
    return gk_json_get(model, "merges")                 ? "BPE"
           : json_is_array(gk_json_get(model, "vocab")) ? "Unigram"
                                                        : "WordPiece";
}

static int choose_kind(struct gk_vocab *vocab, const json_t *file, struct gk_error *err)
{
    const json_t *model = gk_json_get(file, "model");
    const char *type = type_of(model);

    if (!gk_json_get(model, "vocab"))
        return gk_vocab_fail(vocab, err, GK_EFORMAT, "has no model with a vocabulary");
    if (strcmp(type, "BPE") == 0)
        vocab->kind = gk_is_byte_level(file)    ? GK_VOCAB_BYTE_BPE
                      : vocab->hints->is_gemma4 ? GK_VOCAB_GEMMA4
                                                : GK_VOCAB_SPM;
    else if (strcmp(type, "Unigram") == 0)
        vocab->kind = GK_VOCAB_UNIGRAM;
    else if (strcmp(type, "WordPiece") == 0)
        vocab->kind = GK_VOCAB_WORDPIECE;
    else
        return gk_vocab_fail(vocab, err, GK_EUNSUPPORTED,
                             "its model is %s; llama.cpp has only BPE, Unigram and WordPiece", type);
    return 0;
}

static int read_file(struct gk_vocab *vocab, const json_t *file, struct gk_error *err)
{
    const json_t *model = gk_json_get(file, "model"), *added;
    uint32_t unknown, id;

    GK_TRY(choose_kind(vocab, file, err));
    GK_TRY(gk_read_normalizers_and_splits(vocab, file, err));
    GK_TRY(vocab->kind == GK_VOCAB_UNIGRAM     ? read_unigram(vocab, model, err)
           : vocab->kind == GK_VOCAB_WORDPIECE ? read_wordpiece(vocab, model, err)
                                               : read_bpe(vocab, model, err));
    for (size_t i = 0; (added = json_array_get(gk_json_get(file, "added_tokens"), i)); i++) {
        if (!gk_json_u32(gk_json_get(added, "id"), &id))
            return gk_vocab_fail(vocab, err, GK_EFORMAT, "the added token '%s' has no id",
                                 gk_json_text(added, "content"));
        GK_TRY(gk_add_token(vocab, id, added, err));
    }
    gk_check_added_tokens(vocab, vocab->source, gk_json_get(file, "added_tokens"));
    if (!gk_json_u32(gk_json_get(model, "unk_id"), &unknown))
        unknown = gk_vocab_id(vocab, gk_json_text(model, "unk_token"));
    if (gk_vocab_token(vocab, unknown))
        vocab->roles[GK_ROLE_UNK] = unknown;
    return gk_read_post_processors(vocab, file, err);
}

int gk_read_tokenizer_json(struct gk_vocab *vocab, struct gk_error *err)
{
    json_t *file;

    GK_TRY(gk_folder_read_json(vocab->folder, vocab->source, &file, err));
    vocab->is_whole = true;

    int status = read_file(vocab, file, err);
    json_decref(file);
    return status;
}
