/* tiktoken's files: a line for each token, with its bytes in base64 and its rank. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "format/hf/bounds.h"
#include "format/hf/json.h"
#include "format/hf/vocab/base64.h"
#include "format/hf/vocab/classes.h"
#include "format/hf/vocab/sources.h"
#include "format/hf/vocab/splits.h"

/* A byte is spelled as one character, of at most two bytes. */
#define MOST_TEXT_BYTES (2 * GK_MAX_TIKTOKEN_BYTES)

/* A printable Latin-1 byte is its own character. The other 68 follow from U+0100, in order. */
static char *spell(char *out, unsigned byte)
{
    unsigned code = byte <= 32                   ? 256 + byte
                    : byte >= 127 && byte <= 160 ? 289 + (byte - 127)
                    : byte == 173                ? 323
                                                 : byte;

    if (code >= 128)
        *out++ = (char)(0xc0 | code >> 6);
    *out++ = (char)(code >= 128 ? 0x80 | (code & 63) : code);
    return out;
}

static int read_line(struct gk_vocab *vocab, const char *line, size_t number, struct gk_buffer *bytes,
                     struct gk_error *err)
{
    size_t coded = strcspn(line, " ");
    char text[MOST_TEXT_BYTES], *end = text;
    uint64_t rank;

    if (!line[coded] || !gk_parse_unsigned(line + coded + 1, UINT32_MAX, &rank) ||
        !gk_base64_decode((struct gk_text){ line, coded }, bytes))
        return bytes->failed ? gk_fail_memory(err)
                             : gk_vocab_fail(vocab, err, GK_EFORMAT,
                                             "line %zu is not a token in base64 and its rank", number);
    if (bytes->size > GK_MAX_TIKTOKEN_BYTES)
        return gk_vocab_fail(vocab, err, GK_ELIMIT, "line %zu: the token exceeds the limit of %zu bytes",
                             number, GK_MAX_TIKTOKEN_BYTES);
    if (gk_vocab_token(vocab, (uint32_t)rank))
        return gk_vocab_fail(vocab, err, GK_EFORMAT, "line %zu: another token has the rank %" PRIu64, number,
                             rank);
    for (size_t i = 0; i < bytes->size; i++)
        end = spell(end, bytes->bytes[i]);
    return gk_vocab_put(vocab, rank, (struct gk_text){ text, (size_t)(end - text) }, GK_TOKEN_NORMAL, 0, err);
}

static uint32_t rank_of(const struct gk_vocab *vocab, const char *start, const char *end)
{
    char text[MOST_TEXT_BYTES + 1];

    *(char *)mempcpy(text, start, (size_t)(end - start)) = '\0';
    return gk_vocab_id(vocab, text);
}

/* The file has no merges. A token's is the pair that is left when its bytes are merged by lower ranks. */
static int recover_merge(struct gk_vocab *vocab, uint32_t rank, const char *text, struct gk_error *err)
{
    const char *starts[GK_MAX_TIKTOKEN_BYTES + 1]; /* of the parts, and then the end */
    uint32_t pairs[GK_MAX_TIKTOKEN_BYTES];         /* the rank of each part joined with the next */
    size_t parts = 0;

    for (; *text; text += *text & 0x80 ? 2 : 1)
        starts[parts++] = text;
    starts[parts] = text;
    for (size_t i = 0; i + 1 < parts; i++)
        pairs[i] = rank_of(vocab, starts[i], starts[i + 2]);
    while (parts > 2) {
        size_t best = 0;

        for (size_t i = 1; i + 1 < parts; i++)
            best = pairs[i] < pairs[best] ? i : best;
        if (pairs[best] >= rank)
            return 0;
        parts--;
        memmove(starts + best + 1, starts + best + 2, (parts - best) * sizeof *starts);
        memmove(pairs + best, pairs + best + 1, (parts - best - 1) * sizeof *pairs);
        if (best)
            pairs[best - 1] = rank_of(vocab, starts[best - 1], starts[best + 1]);
        if (best + 1 < parts)
            pairs[best] = rank_of(vocab, starts[best], starts[best + 2]);
    }
    if (parts < 2)
        return 0;
    return gk_vocab_merge(vocab, (struct gk_text){ starts[0], (size_t)(starts[1] - starts[0]) },
                          gk_text_of(starts[1]), err);
}

/* The pattern is in the Python module that auto_map names. */
static bool is_kimi(const struct gk_vocab *vocab)
{
    const json_t *classes = gk_json_get(gk_json_get(vocab->settings, "auto_map"), "AutoTokenizer");
    const char *class = json_string_value(gk_json_item(classes, 0));

    return class && (gk_text_ends_with(gk_text_of(class), "tokenization_kimi.TikTokenTokenizer") ||
                     gk_text_ends_with(gk_text_of(class), "tokenization_moonshot.TikTokenTokenizer"));
}

int gk_read_tiktoken(struct gk_vocab *vocab, struct gk_error *err)
{
    struct gk_buffer bytes = { 0 };
    size_t number = 1;
    char *text, *line;
    int status = 0;

    vocab->kind = GK_VOCAB_BYTE_BPE;
    GK_TRY(gk_folder_read_text(vocab->folder, vocab->source, GK_MAX_SMALL_FILE_BYTES, &text, err));
    for (char *rest = text; !status && (line = strsep(&rest, "\n")); number++)
        if (*line)
            status = read_line(vocab, line, number, &bytes, err);
    free(text);
    gk_buffer_free(&bytes);
    if (!status && !vocab->pre && !is_kimi(vocab))
        return gk_refuse_class(vocab, "it has a pre-tokenizer: " GK_NAME_THE_PRE_TOKENIZER, err);
    if (!vocab->pre)
        vocab->pre = "kimi-k2";
    for (uint32_t rank = 0; !status && rank < gk_vocab_count(vocab); rank++)
        if (gk_vocab_token(vocab, rank))
            status = recover_merge(vocab, rank, gk_vocab_token(vocab, rank)->text, err);
    return status;
}
