/* SentencePiece's files, which are protocol buffers with these fields:
 *   1 piece       1 text, 2 score, 3 type
 *   2 trainer     3 model type, 24 whether the space follows a word
 *   3 normalizer  2 character map, 3 whether a space is added, 4 whether extra spaces are removed */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/hf/bounds.h"
#include "format/hf/json.h"
#include "format/hf/vocab/classes.h"
#include "format/hf/vocab/sources.h"

enum wire_type {
    WIRE_NUMBER = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5
};

enum model_type {
    MODEL_UNIGRAM = 1,
    MODEL_BPE = 2
};

#define TAG(field, wire_type) ((field) << 3 | (wire_type))

struct field {
    uint64_t tag, number;
    struct gk_text bytes;
};

struct reading {
    struct gk_vocab *vocab;
    bool is_xlm_roberta, has_normalizer, is_damaged, has_suffixes;
    uint64_t pieces, model_type;
};

static bool take_number(struct gk_text *rest, uint64_t *out)
{
    *out = 0;
    for (unsigned shift = 0; rest->size && shift < 64; shift += 7) {
        uint8_t byte = (uint8_t)*rest->bytes++;

        rest->size--;
        *out |= (uint64_t)(byte & 127) << shift;
        if (byte < 128)
            return true;
    }
    return false;
}

static bool take_field(struct gk_text *rest, struct field *field)
{
    uint64_t size = 0;

    if (!take_number(rest, &field->tag))
        return false;
    switch (field->tag & 7) {
    case WIRE_NUMBER:
        return take_number(rest, &field->number);
    case WIRE_BYTES:
        if (!take_number(rest, &size))
            return false;
        break;
    case WIRE_FIXED32:
    case WIRE_FIXED64:
        size = (field->tag & 7) == WIRE_FIXED32 ? 4 : 8;
        break;
    default:
        return false;
    }
    if (size > rest->size)
        return false;
    field->bytes = (struct gk_text){ rest->bytes, size };
    *rest = (struct gk_text){ rest->bytes + size, rest->size - size };
    return true;
}

static bool next(struct reading *reading, struct gk_text *rest, struct field *field)
{
    if (!rest->size || reading->is_damaged)
        return false;
    reading->is_damaged = !take_field(rest, field);
    return !reading->is_damaged;
}

/* XLM-R has <s> <pad> </s> <unk> where the file has <unk> <s> </s>. */
static uint64_t id_of(const struct reading *reading, uint64_t piece)
{
    static const uint64_t first[] = { 3, 0, 2 };

    return !reading->is_xlm_roberta ? piece : piece < GK_COUNT(first) ? first[piece] : piece + 1;
}

static int read_piece(struct reading *reading, struct gk_text rest, struct gk_error *err)
{
    uint64_t type = GK_TOKEN_NORMAL, id = id_of(reading, reading->pieces++);
    struct gk_text text = gk_text_of("");
    float score = 0;

    for (struct field field = { 0 }; next(reading, &rest, &field);) {
        if (field.tag == TAG(1, WIRE_BYTES))
            text = field.bytes;
        else if (field.tag == TAG(2, WIRE_FIXED32))
            memcpy(&score, field.bytes.bytes, sizeof score);
        else if (field.tag == TAG(3, WIRE_NUMBER))
            type = field.number;
    }
    reading->is_damaged |= !text.size || !isfinite(score) || type < GK_TOKEN_NORMAL || type > GK_TOKEN_BYTE ||
                           (type == GK_TOKEN_BYTE && text.size != strlen("<0xFF>"));
    if (reading->is_damaged)
        return 0;
    if (type == GK_TOKEN_UNKNOWN)
        reading->vocab->roles[GK_ROLE_UNK] = (uint32_t)id;
    return gk_vocab_put(reading->vocab, id, text, (enum gk_token_type)type, score, err);
}

static void read_trainer(struct reading *reading, struct gk_text rest)
{
    for (struct field field = { 0 }; next(reading, &rest, &field);) {
        if (field.tag == TAG(3, WIRE_NUMBER))
            reading->model_type = field.number;
        else if (field.tag == TAG(24, WIRE_NUMBER))
            reading->has_suffixes = field.number;
    }
}

static void read_normalizer(struct reading *reading, struct gk_text rest)
{
    struct gk_vocab *vocab = reading->vocab;

    reading->has_normalizer = true;
    for (struct field field = { 0 }; next(reading, &rest, &field);) {
        if (field.tag == TAG(2, WIRE_BYTES)) {
            vocab->charsmap.size = 0;
            gk_buffer_append(&vocab->charsmap, field.bytes.bytes, field.bytes.size);
        } else if (field.tag == TAG(3, WIRE_NUMBER)) {
            vocab->adds_space = field.number;
        } else if (field.tag == TAG(4, WIRE_NUMBER)) {
            vocab->removes_spaces = field.number;
        }
    }
}

static int read_model(struct reading *reading, struct gk_text rest, struct gk_error *err)
{
    struct gk_vocab *vocab = reading->vocab;

    vocab->adds_space = vocab->removes_spaces = true;
    for (struct field field = { 0 }; next(reading, &rest, &field);) {
        if (field.tag == TAG(1, WIRE_BYTES))
            GK_TRY(read_piece(reading, field.bytes, err));
        else if (field.tag == TAG(2, WIRE_BYTES))
            read_trainer(reading, field.bytes);
        else if (field.tag == TAG(3, WIRE_BYTES))
            read_normalizer(reading, field.bytes);
    }

    /* The normalizer comes last, so a file that is cut between two pieces lacks it. */
    if (reading->is_damaged || !reading->has_normalizer)
        return gk_vocab_fail(vocab, err, GK_EFORMAT, "is not a whole SentencePiece model; download it again");
    if (reading->model_type != MODEL_UNIGRAM && reading->model_type != MODEL_BPE)
        return gk_vocab_fail(vocab, err, GK_EUNSUPPORTED,
                             "its model_type is %" PRIu64 "; llama.cpp has only Unigram and BPE",
                             reading->model_type);
    if (reading->has_suffixes)
        return gk_vocab_fail(vocab, err, GK_EUNSUPPORTED, "llama.cpp cannot treat_whitespace_as_suffix");
    vocab->kind = reading->model_type == MODEL_BPE ? GK_VOCAB_SPM : GK_VOCAB_UNIGRAM;
    if (vocab->kind == GK_VOCAB_SPM && (vocab->charsmap.size || vocab->removes_spaces))
        gk_vocab_warn(vocab, "llama.cpp will not apply its %s to BPE, so apply that to prompts yourself",
                      vocab->charsmap.size ? "normalization rule" : "remove_extra_whitespaces");
    return vocab->charsmap.failed ? gk_fail_memory(err) : 0;
}

/* T5 appends its sentinels, highest first. */
static int add_sentinels(struct gk_vocab *vocab, struct gk_error *err)
{
    uint32_t count = 100;

    gk_json_u32(gk_json_get(vocab->settings, "extra_ids"), &count);
    while (count--) {
        char text[32];

        snprintf(text, sizeof text, "<extra_id_%" PRIu32 ">", count);
        if (gk_vocab_id(vocab, text) != GK_NO_TOKEN)
            break;
        GK_TRY(gk_vocab_put(vocab, gk_vocab_count(vocab), gk_text_of(text), GK_TOKEN_CONTROL, 0, err));
    }
    return 0;
}

static int follow_class(const struct reading *reading, struct gk_error *err)
{
    struct gk_vocab *vocab = reading->vocab;

    vocab->adds_space &= gk_json_flag(vocab->settings, "add_prefix_space", true);
    if (reading->is_xlm_roberta) {
        vocab->adds_bos = vocab->adds_eos = vocab->adds_sep = true;
        GK_TRY(gk_vocab_put(vocab, 1, gk_text_of("<pad>"), GK_TOKEN_CONTROL, 0, err));
        return gk_vocab_put(vocab, gk_vocab_count(vocab), gk_text_of("<mask>"), GK_TOKEN_CONTROL, 0, err);
    }
    if (gk_has_class(vocab, "T5", GK_WORDS("t5"))) {
        vocab->adds_eos = true;
        return add_sentinels(vocab, err);
    }

    /* Other classes move the ids about, or add tokens, in ways of their own. */
    if (!gk_has_class(vocab, "Llama", GK_WORDS("llama", "mistral", "mixtral", "phi3")) &&
        !gk_has_class(vocab, "Gemma", GK_WORDS("gemma", "gemma2", "gemma3", "gemma3_text")))
        return gk_refuse_class(vocab, GK_SAVE_TOKENIZER_JSON, err);
    vocab->adds_bos = true;
    return 0;
}

int gk_read_sentencepiece(struct gk_vocab *vocab, struct gk_error *err)
{
    struct reading reading = { .vocab = vocab,
                               .is_xlm_roberta = gk_has_class(vocab, "XLMRoberta", GK_WORDS("xlm-roberta")),
                               .model_type = MODEL_UNIGRAM };
    size_t size = 0;
    char *bytes;

    GK_TRY(gk_folder_read(vocab->folder, vocab->source, GK_MAX_SMALL_FILE_BYTES, &bytes, &size, err));

    /* Some folders give this name to a file of tiktoken's, whose first token is "!". */
    bool is_tiktoken = gk_text_has_at((struct gk_text){ bytes, size },
                                      gk_byte_order_mark((struct gk_text){ bytes, size }), "IQ== 0");
    int status = is_tiktoken ? 0 : read_model(&reading, (struct gk_text){ bytes, size }, err);
    free(bytes);
    GK_TRY(status);
    return is_tiktoken ? gk_read_tiktoken(vocab, err) : follow_class(&reading, err);
}
