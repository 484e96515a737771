/* Reading a key's value from the text that a user gives for it. */
#ifndef GK_RECIPE_VALUES_H
#define GK_RECIPE_VALUES_H

#include "arch/key_names.h"

/* Takes "TYPE:" or "TYPE[]:" off *TEXT, if it starts with one. */
bool gk_take_value_kind(const char **text, struct gk_value_kind *kind);

/* Sets KEY in OUT. An array is in JSON, or else has commas between its elements. */
int gk_parse_value(const char *key, struct gk_value_kind kind, const char *text, struct gk_metadata *out,
                   struct gk_error *err);

#endif
