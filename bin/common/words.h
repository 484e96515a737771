/* Cutting a line into words. Quotes group them as in a shell, but nothing is expanded, and a backslash stands
 * for itself, so that a regular expression needs no quotes. */
#ifndef COMMON_WORDS_H
#define COMMON_WORDS_H

#include <stdbool.h>
#include <stddef.h>

struct words {
    char **all; /* and then NULL */
    size_t count;
    size_t lines;     /* that they took, since a backslash at the end of one joins the next */
    char shell_sign;  /* the first outside quotes that a shell would have acted on, or 0 */
    bool is_unclosed; /* the line ends within quotes */
};

/* Leaves *TEXT at the start of the next line. A word that starts with # begins a comment. */
struct words take_line(const char **text);

/* WORD is taken over. */
void add_word(struct words *words, char *word);
void free_words(struct words *words);

#endif
