/* JSON as Python writes it. The functions that look into a value take NULL, and a value of any type. */
#ifndef GK_FORMAT_HF_JSON_H
#define GK_FORMAT_HF_JSON_H

#include <jansson.h>

#include "ggufkit.h"

/* Jansson takes no NUL in a key, so each becomes U+FFFF, which Unicode keeps for such private uses. */
#define GK_JSON_NUL "\xef\xbf\xbf"

/* Parses an object, and changes TEXT. Every number is a real, since some integers have 31 digits, and
 * Infinity is 1e308. */
int gk_json_parse(const char *path, char *text, json_t **out, struct gk_error *err);

/* NULL for null too. */
json_t *gk_json_get(const json_t *object, const char *key);

/* Empty unless it is a string. */
const char *gk_json_text(const json_t *object, const char *key);
bool gk_json_is(const json_t *object, const char *key, const char *text);
bool gk_json_flag(const json_t *object, const char *key, bool otherwise);

/* Whether VALUE is a whole number that fits. */
bool gk_json_u32(const json_t *value, uint32_t *out);

/* A value where a list may stand counts as a list of one. NULL past the last one. */
json_t *gk_json_item(const json_t *list, size_t index);

#endif
