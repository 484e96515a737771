#include "format/hf/model_id.h"

#include <stdbool.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"

/* Whatever the locale. */
static char lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static char upper(char c)
{
    return (char)(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
}

/* What follows the number that WORD starts with, or NULL. */
static const char *after_number(const char *word)
{
    return strspn(word, DIGITS) ? word + strspn(word, DIGITS "._") : NULL;
}

/* These take a word in lower case. This is 7b, 8x7b, a3b or e4b. */
static bool is_count(const char *word)
{
    const char *rest = after_number(word + (*word == 'a' || *word == 'e'));

    if (rest && *rest == 'x')
        rest = after_number(rest + 1);
    return rest && *rest && strchr("mbt", *rest) && !rest[1];
}

static bool is_version(const char *word)
{
    const char *rest = *word == 'v' ? after_number(word + 1) : NULL;

    return rest && !*rest;
}

static char *append(char *part, char separator, const char *word)
{
    char *end = strchr(part, '\0');

    if (end > part)
        *end++ = separator;
    memcpy(end, word, strlen(word) + 1);
    return end;
}

static void add_word(struct gk_model_id *id, const char *word)
{
    bool is_first = !*id->name;
    char plain[GK_ID_BYTES] = "";

    for (size_t i = 0; word[i]; i++)
        plain[i] = lower(word[i]);

    append(id->name, ' ', word);

    /* The type is about to change. */
    if (!is_first && gk_is_one_of(plain, GK_WORDS("bf16", "f16", "fp16", "f32", "fp32", "fp8")))
        return;
    if (!is_first && is_count(plain)) {
        for (char *c = append(id->size_label, '-', plain); *c; c++)
            *c = (char)(*c == 'x' ? 'x' : upper(*c));
    } else if (!is_first && !*id->size_label &&
               gk_is_one_of(plain, GK_WORDS("tiny", "mini", "small", "medium", "large", "xl", "xxl"))) {
        append(id->size_label, '-', word);
    } else if (!is_first && is_version(plain)) {
        append(id->version, '-', word);
    } else {
        bool is_past_basename = *id->size_label || *id->version || *id->finetune;

        append(is_past_basename || (!is_first && gk_is_one_of(plain, GK_WORDS("chat", "instruct", "it")))
                   ? id->finetune
                   : id->basename,
               '-', word);
    }
}

void gk_split_model_id(const char *id, struct gk_model_id *out)
{
    const char *slash = strrchr(id, '/'), *word;
    char words[GK_ID_BYTES], *rest = words;

    *out = (struct gk_model_id){ 0 };
    if (slash)
        memcpy(out->organization, id, (size_t)(slash - id));
    words[0] = '\0';
    append(words, ' ', slash ? slash + 1 : id);
    while ((word = strsep(&rest, "- ")))
        if (*word)
            add_word(out, word);
}
