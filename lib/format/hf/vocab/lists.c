/* The oldest files: vocab.json with merges.txt for byte-level BPE, and vocab.txt for WordPiece. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

#include "format/hf/bounds.h"
#include "format/hf/json.h"
#include "format/hf/vocab/classes.h"
#include "format/hf/vocab/sources.h"

#define MERGES "merges.txt"

static void make_special(struct gk_vocab *vocab, const char *const *texts)
{
    for (; *texts; texts++)
        gk_vocab_make_special(vocab, gk_vocab_id(vocab, *texts));
}

static int read_merges(struct gk_vocab *vocab, struct gk_error *err)
{
    char *text, *line;
    int status = 0;

    GK_TRY(gk_folder_read_text(vocab->folder, MERGES, GK_MAX_SMALL_FILE_BYTES, &text, err));
    if (!text)
        return gk_folder_fail(vocab->folder, MERGES, err, GK_EFORMAT, "is missing, and %s needs it",
                              vocab->source);
    for (char *rest = text; !status && (line = strsep(&rest, "\n"));)
        if (*line && !(line == text && gk_text_starts_with(gk_text_of(line), "#version")))
            status = gk_vocab_merge_line(vocab, line, err);
    free(text);
    return status;
}

int gk_read_vocab_json(struct gk_vocab *vocab, struct gk_error *err)
{
    bool is_roberta = gk_has_class(vocab, "Roberta", GK_WORDS("roberta"));
    json_t *ids;

    vocab->kind = GK_VOCAB_BYTE_BPE;
    vocab->adds_space = gk_json_flag(vocab->settings, "add_prefix_space", false);
    vocab->adds_bos = vocab->adds_eos = vocab->adds_sep = is_roberta;
    if (!vocab->pre && (is_roberta || gk_has_class(vocab, "GPT2", GK_WORDS("gpt2")) ||
                        gk_has_class(vocab, "GPTNeoX", GK_WORDS("gpt_neox"))))
        vocab->pre = "gpt-2";
    if (!vocab->pre && gk_has_class(vocab, "Qwen2", GK_WORDS("qwen2", "qwen2_moe", "qwen3", "qwen3_moe")))
        vocab->pre = "qwen2";
    if (!vocab->pre)
        return gk_refuse_class(vocab, GK_SAVE_TOKENIZER_JSON ", or use --pre-tokenizer", err);
    GK_TRY(gk_folder_read_json(vocab->folder, vocab->source, &ids, err));

    int status = gk_vocab_put_all(vocab, ids, err);
    json_decref(ids);
    make_special(vocab, is_roberta ? GK_WORDS("<s>", "</s>", "<pad>", "<unk>", "<mask>")
                                   : GK_WORDS("<|endoftext|>"));
    return status ? status : read_merges(vocab, err);
}

int gk_read_vocab_txt(struct gk_vocab *vocab, struct gk_error *err)
{
    char *text, *line;
    uint32_t id = 0;
    int status = 0;

    if (!gk_has_class(vocab, "Bert", GK_WORDS("bert")))
        return gk_refuse_class(vocab, GK_SAVE_TOKENIZER_JSON, err);
    vocab->kind = GK_VOCAB_WORDPIECE;
    vocab->lowercases = gk_json_flag(vocab->settings, "do_lower_case", true);
    vocab->strips_accents = gk_json_flag(vocab->settings, "strip_accents", vocab->lowercases);
    vocab->adds_bos = vocab->adds_eos = true;
    if (!gk_json_flag(vocab->settings, "tokenize_chinese_chars", true))
        gk_folder_warn(
            vocab->folder, GK_TOKENIZER_CONFIG,
            "its tokenize_chinese_chars is false, but llama.cpp always sets those characters apart");
    GK_TRY(gk_folder_read_text(vocab->folder, vocab->source, GK_MAX_SMALL_FILE_BYTES, &text, err));

    /* A blank line takes an id too. */
    for (char *rest = text; !status && (line = strsep(&rest, "\n")); id++)
        if (*line)
            status = gk_vocab_put(vocab, id, gk_text_of(line), GK_TOKEN_NORMAL, 0, err);
    free(text);
    make_special(vocab, GK_WORDS("[CLS]", "[SEP]", "[PAD]", "[UNK]", "[MASK]"));
    return status;
}
