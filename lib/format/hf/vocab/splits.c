#include "format/hf/vocab/splits.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/hf/json.h"

#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define SIGNS " ?[^\\s\\p{L}\\p{N}]+"
#define SPACES "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define UPPER_NOT_HAN "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}&&[^\\p{Han}]]"
#define LOWER_NOT_HAN "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}&&[^\\p{Han}]]"
#define DEEPSEEK_CJK "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+"

#define GPT2 "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+|" SIGNS "|\\s+(?!\\S)|\\s+"
#define CL100K CONTRACTION "|" LEAD "\\p{L}+|\\p{N}{1,3}|" SIGNS "[\\r\\n]*|" SPACES

/* Between the patterns of successive steps. */
#define THEN "  then  "

static const struct pre_tokenizer {
    const char *name;
    bool ignores_merges; /* a word that is a token is taken whole */
    const char *patterns;
    const char *ending; /* if not NULL, PATTERNS is their start, and a long list of letters lies between */
} pre_tokenizers[] = {
    { "gpt-2", false, GPT2, NULL },
    { "smollm", false, "\\p{N}" THEN GPT2, NULL },
    { "llama-bpe", true, CL100K, NULL },
    { "dbrx", false, CL100K, NULL },
    { "qwen2", false, CONTRACTION "|" LEAD "\\p{L}+|\\p{N}|" SIGNS "[\\r\\n]*|" SPACES, NULL },
    { "qwen35", false,
      CONTRACTION "|" LEAD "[\\p{L}\\p{M}]+|\\p{N}| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*|" SPACES, NULL },
    { "gpt-4o", false,
      LEAD UPPER "*" LOWER "+" CONTRACTION "?|" LEAD UPPER "+" LOWER "*" CONTRACTION "?|\\p{N}{1,3}|" SIGNS
                 "[\\r\\n/]*|" SPACES,
      NULL },
    { "tekken", true, LEAD UPPER "*" LOWER "+|" LEAD UPPER "+" LOWER "*|\\p{N}|" SIGNS "[\\r\\n/]*|" SPACES,
      NULL },
    { "seed-coder", false, CONTRACTION "|" LEAD "\\p{L}+|\\p{N}| ?[^\\s\\p{L}\\p{N}\\r\\n]+|" SPACES, NULL },
    { "bailingmoe", false,
      "'(?i:[sdmt]|ll|ve|re)|" LEAD "+\\p{L}+|\\p{N}|" SIGNS "+[\\r\\n]*|\\s*[\\r\\n]|\\s+(?!\\S)|\\s+",
      NULL },
    { "kimi-k2", false,
      "[\\p{Han}]+|" LEAD UPPER_NOT_HAN "*" LOWER_NOT_HAN "+" CONTRACTION "?|" LEAD UPPER_NOT_HAN
      "+" LOWER_NOT_HAN "*" CONTRACTION "?|\\p{N}{1,3}|" SIGNS "[\\r\\n]*|" SPACES,
      NULL },
    { "deepseek-v3", false,
      "\\p{N}{1,3}" THEN "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+" THEN
      "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\\r\\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+|"
      " ?[\\p{P}\\p{S}]+[\\r\\n]*|" SPACES,
      NULL },
    { "deepseek-coder", false,
      "[\\r\\n]" THEN "\\s?\\p{L}+" THEN "\\s?\\p{P}+" THEN DEEPSEEK_CJK THEN "\\p{N}", NULL },
    { "deepseek-llm", false, "[\\r\\n]" THEN "\\s?[A-Za-z\u00b5\u00c0-\u00d6",
      "\U0001e900-\U0001e943]+" THEN "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+" THEN
      "\\s+$" THEN DEEPSEEK_CJK THEN "\\p{N}" },
};

/* llama.cpp's other names for the same patterns. */
static const char *const *const aliases[] = {
    GK_WORDS("gpt-2", "phi-2", "mpt", "olmo", "roberta-bpe", "modern-bert"),
    GK_WORDS("smollm", "starcoder", "refact", "command-r"),
    GK_WORDS("llama-bpe", "llama3", "llama-v3", "falcon3", "lfm2"),
    GK_WORDS("dbrx", "smaug-bpe", "glm4", "chatglm-bpe"),
    GK_WORDS("qwen2", "deepseek-r1-qwen", "hunyuan", "grok-2"),
    GK_WORDS("tekken", "pixtral"),
    GK_WORDS("gpt-4o", "llama4", "minimax-m2"),
    GK_WORDS("deepseek-v3", "hunyuan-dense"),
};

/* Other spellings with the same meaning. */
static const struct {
    const char *theirs, *ours;
} spellings[] = {
    { "\r", "\\r" },
    { "\n", "\\n" },
    { "\\p{N}{1}", "\\p{N}" },
    { "(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])", CONTRACTION },
};

static void append_pattern(struct gk_buffer *patterns, const char *pattern)
{
    if (patterns->size)
        gk_buffer_append(patterns, THEN, strlen(THEN));
    for (const char *at = pattern; *at;) {
        size_t i = 0;

        while (i < GK_COUNT(spellings) && strncmp(at, spellings[i].theirs, strlen(spellings[i].theirs)) != 0)
            i++;
        if (i == GK_COUNT(spellings)) {
            gk_buffer_append(patterns, at++, 1);
        } else {
            gk_buffer_append(patterns, spellings[i].ours, strlen(spellings[i].ours));
            at += strlen(spellings[i].theirs);
        }
    }
}

/* Returns whether STEP only cuts a text where a pattern matches. After ByteLevel it would see other
 * characters. */
static bool describe(const json_t *step, bool is_last, struct gk_buffer *patterns)
{
    const char *regex = gk_json_text(gk_json_get(step, "pattern"), "Regex");

    if (gk_json_is(step, "type", "ByteLevel")) {
        if (gk_json_flag(step, "use_regex", true))
            append_pattern(patterns, GPT2);
        return is_last;
    }
    if (gk_json_is(step, "type", "Digits")) {
        append_pattern(patterns, gk_json_flag(step, "individual_digits", false) ? "\\p{N}" : "\\p{N}+");
        return true;
    }
    append_pattern(patterns, regex);
    return gk_json_is(step, "type", "Split") && *regex &&
           (gk_json_is(step, "behavior", "Isolated") ||
            (gk_json_is(step, "behavior", "Removed") && gk_json_flag(step, "invert", false)));
}

static const struct pre_tokenizer *match(struct gk_text patterns, bool ignores_merges)
{
    const struct pre_tokenizer *found = NULL;

    for (const struct pre_tokenizer *row = pre_tokenizers; row < pre_tokenizers + GK_COUNT(pre_tokenizers);
         row++) {
        bool is_same = row->ending ? gk_text_starts_with(patterns, row->patterns) &&
                                         gk_text_ends_with(patterns, row->ending)
                                   : gk_text_is(patterns, row->patterns);

        if (is_same && (!found || row->ignores_merges == ignores_merges))
            found = row;
    }
    return found;
}

static int choose(struct gk_vocab *vocab, const json_t *steps, bool ignores_merges,
                  struct gk_buffer *patterns, struct gk_error *err)
{
    const json_t *step;

    for (size_t i = 0; (step = json_array_get(steps, i)); i++)
        if (!describe(step, i + 1 == json_array_size(steps), patterns))
            return gk_vocab_fail(vocab, err, GK_EUNSUPPORTED,
                                 "step %zu of its pre-tokenizer, %s, is unknown; " GK_NAME_THE_PRE_TOKENIZER,
                                 i + 1, gk_json_text(step, "type"));
    gk_buffer_append(patterns, "", 1);
    if (patterns->failed)
        return gk_fail_memory(err);

    const struct pre_tokenizer *found = match(gk_text_of((const char *)patterns->bytes), ignores_merges);
    if (!found)
        return gk_vocab_fail(vocab, err, GK_EUNSUPPORTED,
                             "its pre-tokenizer is unknown; " GK_NAME_THE_PRE_TOKENIZER "; it splits at '%s'",
                             (const char *)patterns->bytes);
    if (found->ignores_merges != ignores_merges)
        gk_vocab_warn(
            vocab,
            "its ignore_merges is %s, unlike that of llama.cpp's %s, which may split a few words differently",
            ignores_merges ? "true" : "false", found->name);
    vocab->pre = found->name;
    return 0;
}

int gk_choose_pre_tokenizer(struct gk_vocab *vocab, const json_t *steps, bool ignores_merges,
                            struct gk_error *err)
{
    struct gk_buffer patterns = { 0 };
    int status = vocab->pre ? 0 : choose(vocab, steps, ignores_merges, &patterns, err);

    gk_buffer_free(&patterns);
    vocab->adds_space =
        gk_json_flag(json_array_get(steps, json_array_size(steps) - 1), "add_prefix_space", false);
    return status;
}

static const struct pre_tokenizer *named(const char *name)
{
    for (size_t i = 0; i < GK_COUNT(pre_tokenizers); i++)
        if (strcmp(pre_tokenizers[i].name, name) == 0)
            return &pre_tokenizers[i];
    return NULL;
}

bool gk_is_known_pre_tokenizer(const char *name)
{
    return named(name);
}

int gk_describe_pre_tokenizer(const char *name, json_t **out, bool *ignores_merges, struct gk_error *err)
{
    for (size_t i = 0; i < GK_COUNT(aliases); i++)
        name = gk_is_one_of(name, aliases[i]) ? *aliases[i] : name;

    const struct pre_tokenizer *row = named(name);
    *out = NULL;
    if (!row || row->ending)
        return 0;

    /* ByteLevel has GPT-2's pattern in it. */
    json_t *steps = json_array();
    const char *at = row->patterns;
    int failed = 0;
    while (*at && strcmp(at, GPT2) != 0) {
        const char *end = strstr(at, THEN);
        size_t size = end ? (size_t)(end - at) : strlen(at);

        failed |=
            json_array_append_new(steps, json_pack("{ss s{ss%} ss sb}", "type", "Split", "pattern", "Regex",
                                                   at, size, "behavior", "Isolated", "invert", false));
        at += size + (end ? strlen(THEN) : 0);
    }
    failed |= json_array_append_new(steps, json_pack("{ss sb sb sb}", "type", "ByteLevel", "add_prefix_space",
                                                     false, "trim_offsets", true, "use_regex", *at != '\0'));
    *out = failed ? NULL : json_pack("{ss sO}", "type", "Sequence", "pretokenizers", steps);
    *ignores_merges = row->ignores_merges;
    json_decref(steps);
    return *out ? 0 : gk_fail_memory(err);
}
