#include "common/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/tool.h"

#define BLANKS " \t\v\f"

void add_word(struct words *words, char *word)
{
    words->all = allocated(reallocarray(words->all, words->count + 2, sizeof *words->all));
    words->all[words->count++] = word;
    words->all[words->count] = NULL;
}

static bool is_line_end(char c)
{
    return !c || c == '\r' || c == '\n';
}

static const char *next_line(const char *text)
{
    text += strcspn(text, "\r\n");
    return text + (text[0] == '\r' && text[1] == '\n') + (text[0] != '\0');
}

static bool is_continuation(const char *text)
{
    return *text == '\\' && is_line_end(text[1 + strspn(text + 1, BLANKS)]);
}

static const char *take_word(const char *at, struct words *words)
{
    char *word = NULL, quote = 0;
    size_t size;
    FILE *out = allocated(open_memstream(&word, &size));

    for (; !is_line_end(*at) && (quote || !(strchr(BLANKS, *at) || is_continuation(at))); at++) {
        if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? 0 : *at);
        else if (fputc(quote == '"' && at[0] == '\\' && at[1] == '"' ? *++at : *at, out) == EOF)
            allocated(NULL);
        if (!quote && !words->shell_sign && strchr("|&;<>$`", *at))
            words->shell_sign = *at;
    }
    words->is_unclosed = quote;
    add_word(words, allocated(fclose(out) ? NULL : word));
    return at;
}

struct words take_line(const char **text)
{
    struct words words = { .lines = 1 };
    const char *at = *text + strspn(*text, BLANKS);

    for (; !is_line_end(*at) && *at != '#'; at += strspn(at, BLANKS)) {
        words.lines += is_continuation(at);
        at = is_continuation(at) ? next_line(at) : take_word(at, &words);
    }
    *text = next_line(at);
    return words;
}

void free_words(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->all[i]);
    free(words->all);
    *words = (struct words){ 0 };
}
