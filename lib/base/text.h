/* Looking into text and names. */
#ifndef GK_BASE_TEXT_H
#define GK_BASE_TEXT_H

#include "ggufkit.h"

struct gk_text gk_text_of(const char *string);
int gk_text_compare(struct gk_text a, struct gk_text b);
bool gk_text_is(struct gk_text text, const char *string);
bool gk_text_contains(struct gk_text text, const char *part);
bool gk_text_has_at(struct gk_text text, size_t at, const char *part);
bool gk_text_starts_with(struct gk_text text, const char *start);
bool gk_text_ends_with(struct gk_text text, const char *end);

/* WORDS ends with NULL, as GK_WORDS("a", "b") does. */
#define GK_WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
bool gk_is_one_of(const char *word, const char *const *words);

bool gk_is_utf8(struct gk_text text);

/* The size of the mark that Windows puts before UTF-8, if TEXT starts with one. */
size_t gk_byte_order_mark(struct gk_text text);

#endif
