#include "format/hf/tokenizer.h"

#include <malloc.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "format/hf/bounds.h"
#include "format/hf/vocab/added.h"
#include "format/hf/vocab/keys.h"
#include "format/hf/vocab/roles.h"
#include "format/hf/vocab/sources.h"
#include "format/hf/vocab/splits.h"
#include "format/hf/vocab/templates.h"

/* The first that a folder has is read. As in transformers, tokenizer.json outranks the files that it was
 * made from, which tools that extend a vocabulary leave as they were. */
static const struct {
    const char *name;
    int (*read)(struct gk_vocab *vocab, struct gk_error *err);
} sources[] = {
    { "tokenizer.json", gk_read_tokenizer_json }, { "tokenizer.model", gk_read_sentencepiece },
    { "spiece.model", gk_read_sentencepiece },    { "sentencepiece.bpe.model", gk_read_sentencepiece },
    { "tiktoken.model", gk_read_tiktoken },       { "vocab.json", gk_read_vocab_json },
    { "vocab.txt", gk_read_vocab_txt },
};

bool gk_is_vocabulary_name(const char *name)
{
    for (size_t i = 0; i < GK_COUNT(sources); i++)
        if (strcmp(sources[i].name, name) == 0)
            return true;
    return false;
}

static int read_source(struct gk_vocab *vocab, struct gk_error *err)
{
    const struct gk_input *input;

    for (size_t i = 0; i < GK_COUNT(sources); i++) {
        vocab->source = sources[i].name;
        GK_TRY(gk_folder_find(vocab->folder, vocab->source, &input, err));
        if (input)
            return sources[i].read(vocab, err);
    }
    return gk_fail(err, GK_EFORMAT,
                   "%s: has no tokenizer; put the model's tokenizer.json and " GK_TOKENIZER_CONFIG " in it",
                   vocab->folder->path);
}

/* An added token without a row cannot have been trained, and some published models have a few. */
static int fit_embedding(struct gk_vocab *vocab, struct gk_error *err)
{
    uint32_t rows = (uint32_t)vocab->hints->vocab_size, extra = 0, first = 0;

    for (uint32_t id = gk_vocab_count(vocab); id-- > rows;) {
        const struct gk_token *token = gk_vocab_token(vocab, id);

        if (token && token->type == GK_TOKEN_NORMAL)
            return gk_vocab_fail(vocab, err, GK_EFORMAT,
                                 "it has %" PRIu32 " tokens, but the embedding only %" PRIu32
                                 " rows; use the tokenizer of this model",
                                 gk_vocab_count(vocab), rows);
        extra += token != NULL;
        first = token ? id : first;
    }
    if (extra)
        gk_vocab_warn(
            vocab, "added tokens past the embedding's %" PRIu32 " rows are left out: %" PRIu32 ", from '%s'",
            rows, extra, gk_vocab_token(vocab, first)->text);
    return 0;
}

static unsigned count_byte_tokens(const struct gk_vocab *vocab)
{
    unsigned count = 0;

    for (uint32_t id = 0; id < gk_vocab_count(vocab); id++)
        count += gk_vocab_token(vocab, id) && gk_vocab_token(vocab, id)->type == GK_TOKEN_BYTE;
    return count;
}

/* The map is the size of a trie, the trie, and terminated replacements. */
static bool is_charsmap(const struct gk_buffer *map)
{
    uint32_t trie_bytes;

    if (map->size <= sizeof trie_bytes)
        return false;
    memcpy(&trie_bytes, map->bytes, sizeof trie_bytes);
    return trie_bytes < map->size - sizeof trie_bytes && !map->bytes[map->size - 1];
}

/* What llama.cpp would not do as the folder says, whichever file said it. */
static int check_engine(struct gk_vocab *vocab, struct gk_error *err)
{
    enum gk_vocab_kind kind = vocab->kind;
    const char *pre = vocab->hints->pre;

    if (pre && kind != GK_VOCAB_BYTE_BPE)
        return gk_vocab_fail(vocab, err, GK_EUSAGE, "is not byte-level BPE, so leave out --pre-tokenizer");
    if (pre && !gk_is_known_pre_tokenizer(pre))
        gk_vocab_warn(vocab, "llama.cpp will load the model only if it has a pre-tokenizer named '%s'", pre);
    if (kind == GK_VOCAB_UNIGRAM && vocab->charsmap.size && !is_charsmap(&vocab->charsmap))
        return gk_vocab_fail(vocab, err, GK_EFORMAT,
                             "its precompiled_charsmap is damaged; download it again");
    if (kind == GK_VOCAB_UNIGRAM && count_byte_tokens(vocab))
        gk_vocab_warn(
            vocab, "llama.cpp has no byte_fallback for Unigram, so rare characters become the unknown token");
    if (kind == GK_VOCAB_SPM && !count_byte_tokens(vocab))
        gk_vocab_warn(vocab,
                      "it has no byte_fallback, so llama.cpp will fail on characters that are not in it");
    if (vocab->splits_at_spaces && !vocab->removes_spaces &&
        gk_vocab_id(vocab, GK_SPACE_SIGN GK_SPACE_SIGN) != GK_NO_TOKEN)
        gk_vocab_warn(vocab, "its Metaspace splits at every space, but llama.cpp will join runs of spaces");
    if ((kind == GK_VOCAB_BYTE_BPE || kind == GK_VOCAB_GEMMA4) && vocab->adds_space)
        gk_vocab_warn(vocab, "llama.cpp will not add_prefix_space, so start prompts with a space yourself");
    if (kind == GK_VOCAB_WORDPIECE && !(vocab->lowercases && vocab->strips_accents))
        gk_vocab_warn(vocab,
                      "it keeps %s, which llama.cpp b9222 does not; use a build that reads "
                      "tokenizer.ggml.normalizer.lowercase",
                      vocab->lowercases ? "accents" : "capitals");
    return 0;
}

static int convert(struct gk_vocab *vocab, struct gk_metadata *metadata, struct gk_error *err)
{
    GK_TRY(gk_folder_read_json(vocab->folder, GK_TOKENIZER_CONFIG, &vocab->settings, err));
    GK_TRY(read_source(vocab, err));
    if (!json_object_size(vocab->ids))
        return gk_vocab_fail(vocab, err, GK_EFORMAT, "has no tokens; download it again");
    GK_TRY(gk_read_added_tokens(vocab, err));
    GK_TRY(fit_embedding(vocab, err));
    GK_TRY(check_engine(vocab, err));
    GK_TRY(gk_assign_roles(vocab, err));
    GK_TRY(gk_write_vocab_keys(vocab, metadata, err));
    return gk_read_chat_templates(vocab->folder, vocab->settings, metadata, err);
}

int gk_tokenizer_read(struct gk_folder *folder, const json_t *config, const struct gk_tokenizer_hints *hints,
                      struct gk_metadata *metadata, struct gk_error *err)
{
    if (hints->vocab_size > GK_MAX_TOKENS)
        return gk_fail(err, GK_ELIMIT, "%s: a vocabulary of %" PRIu64 " exceeds the limit of %zu tokens",
                       folder->path, hints->vocab_size, GK_MAX_TOKENS);

    struct gk_vocab vocab = {
        .folder = folder, .hints = hints, .config = config, .pre = hints->pre, .ids = json_object()
    };
    for (size_t role = 0; role < GK_ROLES; role++)
        vocab.roles[role] = GK_NO_TOKEN;

    int status = vocab.ids ? convert(&vocab, metadata, err) : gk_fail_memory(err);
    gk_vocab_free(&vocab);

    /* The parsed JSON was up to hundreds of megabytes, in small pieces that glibc would keep. */
    malloc_trim(0);
    return status;
}
