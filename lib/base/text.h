/* Comparing counted strings. */
#ifndef GK_BASE_TEXT_H
#define GK_BASE_TEXT_H

#include "ggufkit.h"

struct gk_text gk_text_of(const char *string);
int gk_text_compare(struct gk_text a, struct gk_text b);
bool gk_text_is(struct gk_text text, const char *string);
bool gk_text_contains(struct gk_text text, const char *part);
bool gk_text_ends_with(struct gk_text text, const char *end);

#endif
