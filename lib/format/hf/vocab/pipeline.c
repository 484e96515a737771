#include "format/hf/vocab/pipeline.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "format/hf/json.h"
#include "format/hf/vocab/base64.h"
#include "format/hf/vocab/splits.h"

/* Appends the steps of a stage to STEPS. A Sequence has them under KEY. */
static bool flatten(json_t *stage, const char *key, json_t *steps)
{
    if (!gk_json_is(stage, "type", "Sequence"))
        return !stage || json_array_append(steps, stage) == 0;
    for (size_t i = 0; i < json_array_size(gk_json_get(stage, key)); i++)
        if (!flatten(json_array_get(gk_json_get(stage, key), i), key, steps))
            return false;
    return true;
}

/* NULL if memory ran out. */
static json_t *steps_of(const json_t *file, const char *stage, const char *key)
{
    json_t *steps = json_array();

    if (flatten(gk_json_get(file, stage), key, steps))
        return steps;
    json_decref(steps);
    return NULL;
}

static bool has_byte_level(const json_t *stage)
{
    for (size_t i = 0; i < json_array_size(gk_json_get(stage, "pretokenizers")); i++)
        if (has_byte_level(json_array_get(gk_json_get(stage, "pretokenizers"), i)))
            return true;
    return gk_json_is(stage, "type", "ByteLevel");
}

bool gk_is_byte_level(const json_t *file)
{
    return has_byte_level(gk_json_get(file, "pre_tokenizer"));
}

/* Normalizers and pre-tokenizers */

struct reading {
    struct gk_vocab *vocab;
    bool signs_spaces; /* they have become GK_SPACE_SIGN */
};

static bool has_pattern(const json_t *step, const char *kind, const char *pattern)
{
    return gk_json_is(gk_json_get(step, "pattern"), kind, pattern);
}

static bool has_signs(enum gk_vocab_kind kind)
{
    return kind != GK_VOCAB_BYTE_BPE && kind != GK_VOCAB_WORDPIECE;
}

/* This and the next return whether llama.cpp does the same as STEP. */
static bool take_normalizer(struct reading *reading, const json_t *step)
{
    struct gk_vocab *vocab = reading->vocab;

    if (vocab->kind == GK_VOCAB_WORDPIECE && gk_json_is(step, "type", "BertNormalizer")) {
        vocab->lowercases = gk_json_flag(step, "lowercase", true);
        vocab->strips_accents = gk_json_flag(step, "strip_accents", vocab->lowercases);
        return gk_json_flag(step, "handle_chinese_chars", true);
    }
    if (has_signs(vocab->kind) && gk_json_is(step, "type", "Prepend") &&
        gk_json_is(step, "prepend", GK_SPACE_SIGN))
        return vocab->adds_space = true;
    if (has_signs(vocab->kind) && gk_json_is(step, "type", "Replace") && has_pattern(step, "String", " ") &&
        gk_json_is(step, "content", GK_SPACE_SIGN))
        return reading->signs_spaces = true;
    if (vocab->kind == GK_VOCAB_UNIGRAM && gk_json_is(step, "type", "Replace") &&
        has_pattern(step, "Regex", " {2,}") &&
        (gk_json_is(step, "content", " ") || gk_json_is(step, "content", GK_SPACE_SIGN)))
        return vocab->removes_spaces = true;
    if (vocab->kind == GK_VOCAB_UNIGRAM && gk_json_is(step, "type", "Strip"))
        return true;

    /* Nearly all text is composed already. */
    vocab->composes |= gk_json_is(step, "type", "NFC");
    return gk_json_is(step, "type", "NFC");
}

static bool take_pre_tokenizer(struct reading *reading, const json_t *step)
{
    struct gk_vocab *vocab = reading->vocab;

    if (vocab->kind == GK_VOCAB_WORDPIECE)
        return gk_json_is(step, "type", "BertPreTokenizer");
    if (gk_json_is(step, "type", "Metaspace") && gk_json_is(step, "replacement", GK_SPACE_SIGN)) {
        bool adds_space =
            gk_json_flag(step, "add_prefix_space", true) && !gk_json_is(step, "prepend_scheme", "never");

        if (adds_space && gk_json_is(step, "prepend_scheme", "first"))
            gk_vocab_warn(
                vocab,
                "its prepend_scheme is 'first', but llama.cpp also adds a space after each special token");
        vocab->adds_space |= adds_space;
        vocab->splits_at_spaces = gk_json_flag(step, "split", true);
        return reading->signs_spaces = true;
    }
    if (vocab->kind == GK_VOCAB_UNIGRAM && gk_json_is(step, "type", "WhitespaceSplit"))
        return vocab->removes_spaces = true;

    /* Gemma splits at spaces when there are none left. */
    return gk_json_is(step, "type", "Split") && has_pattern(step, "String", " ") && reading->signs_spaces;
}

static int read_charsmap(struct gk_vocab *vocab, const json_t *step, struct gk_error *err)
{
    if (gk_base64_decode(gk_text_of(gk_json_text(step, "precompiled_charsmap")), &vocab->charsmap))
        return 0;
    return vocab->charsmap.failed
               ? gk_fail_memory(err)
               : gk_vocab_fail(vocab, err, GK_EFORMAT, "its precompiled_charsmap is not base64");
}

static int read_steps(struct gk_vocab *vocab, const json_t *normalizers, const json_t *splits,
                      bool ignores_merges, struct gk_error *err)
{
    struct reading reading = { .vocab = vocab };
    const json_t *step;

    for (size_t i = 0; (step = json_array_get(normalizers, i)); i++) {
        if (vocab->kind == GK_VOCAB_UNIGRAM && gk_json_is(step, "type", "Precompiled"))
            GK_TRY(read_charsmap(vocab, step, err));
        else if (!take_normalizer(&reading, step))
            gk_vocab_warn(vocab,
                          "llama.cpp will not apply its normalizer %s, so apply that to prompts yourself",
                          gk_json_text(step, "type"));
    }
    if (vocab->kind == GK_VOCAB_BYTE_BPE)
        return gk_choose_pre_tokenizer(vocab, splits, ignores_merges, err);
    for (size_t i = 0; (step = json_array_get(splits, i)); i++)
        if (!take_pre_tokenizer(&reading, step))
            return gk_vocab_fail(vocab, err, GK_EUNSUPPORTED,
                                 "llama.cpp does not have the pre-tokenizer %s for this kind of vocabulary",
                                 gk_json_text(step, "type"));
    if (vocab->kind == GK_VOCAB_WORDPIECE ? !json_array_size(splits) : !reading.signs_spaces)
        return gk_vocab_fail(vocab, err, GK_EUNSUPPORTED,
                             "it has no ByteLevel, Metaspace or BertPreTokenizer, and llama.cpp needs one");
    if (ignores_merges)
        gk_vocab_warn(vocab, "llama.cpp will not ignore_merges, so it may split a few words differently");
    return 0;
}

int gk_read_normalizers_and_splits(struct gk_vocab *vocab, const json_t *file, struct gk_error *err)
{
    json_t *normalizers = steps_of(file, "normalizer", "normalizers");
    json_t *splits = steps_of(file, "pre_tokenizer", "pretokenizers");
    bool ignores_merges = gk_json_flag(gk_json_get(file, "model"), "ignore_merges", false);
    int status = normalizers && splits ? read_steps(vocab, normalizers, splits, ignores_merges, err)
                                       : gk_fail_memory(err);

    json_decref(normalizers);
    json_decref(splits);
    return status;
}

/* Post-processors */

/* Gives ROLE to the token that a post-processor adds, whatever the settings call by that name. */
static int take_role(struct gk_vocab *vocab, enum gk_token_role role, const json_t *id, struct gk_error *err)
{
    if (gk_json_u32(id, &vocab->roles[role]) && gk_vocab_token(vocab, vocab->roles[role]))
        return 0;
    return gk_vocab_fail(vocab, err, GK_EFORMAT,
                         "its post_processor adds a token that is not in the vocabulary");
}

/* The ids that a template has after so many texts and before the next: how many, and the first and last. */
struct run {
    size_t count;
    const json_t *first, *last;
};

static struct run run_of(const json_t *step, const char *template, unsigned texts_before)
{
    struct run run = { 0 };
    const json_t *piece;
    unsigned texts = 0;

    for (size_t i = 0; (piece = json_array_get(gk_json_get(step, template), i)); i++) {
        const char *name = gk_json_text(gk_json_get(piece, "SpecialToken"), "id");
        const json_t *ids = gk_json_get(gk_json_get(gk_json_get(step, "special_tokens"), name), "ids");

        if (gk_json_get(piece, "Sequence")) {
            texts++;
        } else if (texts == texts_before) {
            run.first = run.count ? run.first : json_array_get(ids, 0);
            run.last = json_array_get(ids, json_array_size(ids) - 1);
            run.count += json_array_size(ids) > 1 ? json_array_size(ids) : 1;
        }
    }
    return run;
}

static int read_template(struct gk_vocab *vocab, const json_t *step, struct gk_error *err)
{
    struct run before = run_of(step, "single", 0), after = run_of(step, "single", 1),
               between = run_of(step, "pair", 1);

    if (before.count > 1 || after.count > 1)
        gk_vocab_warn(vocab,
                      "its post_processor adds several tokens at one end of a text, but llama.cpp only "
                      "the outermost; put the others in the prompt");

    /* Between two texts llama.cpp puts the first one's EOS, and then SEP. */
    vocab->adds_bos = before.count;
    vocab->adds_eos = after.count;
    vocab->adds_sep = between.count > after.count;
    if (vocab->adds_bos)
        GK_TRY(take_role(vocab, GK_ROLE_BOS, before.first, err));
    if (vocab->adds_eos)
        GK_TRY(take_role(vocab, GK_ROLE_EOS, after.last, err));
    return vocab->adds_sep ? take_role(vocab, GK_ROLE_SEP, between.last, err) : 0;
}

static int read_post_processor(struct gk_vocab *vocab, const json_t *step, struct gk_error *err)
{
    bool is_roberta = gk_json_is(step, "type", "RobertaProcessing");

    if (gk_json_is(step, "type", "TemplateProcessing"))
        return read_template(vocab, step, err);
    if (is_roberta || gk_json_is(step, "type", "BertProcessing")) {
        vocab->adds_bos = vocab->adds_eos = true;
        vocab->adds_sep = is_roberta;
        GK_TRY(take_role(vocab, GK_ROLE_BOS, json_array_get(gk_json_get(step, "cls"), 1), err));
        GK_TRY(take_role(vocab, GK_ROLE_EOS, json_array_get(gk_json_get(step, "sep"), 1), err));
        vocab->roles[GK_ROLE_SEP] = vocab->roles[GK_ROLE_EOS];
    } else if (!gk_json_is(step, "type", "ByteLevel")) {
        gk_vocab_warn(vocab, "llama.cpp will not apply its post_processor %s", gk_json_text(step, "type"));
    }
    return 0;
}

int gk_read_post_processors(struct gk_vocab *vocab, const json_t *file, struct gk_error *err)
{
    json_t *steps = steps_of(file, "post_processor", "processors");
    int status = steps ? 0 : gk_fail_memory(err);

    for (size_t i = 0; !status && i < json_array_size(steps); i++)
        status = read_post_processor(vocab, json_array_get(steps, i), err);
    json_decref(steps);
    return status;
}
