/* The model's own kinds of value, as JSON. Everything here exits if memory runs out. */
#ifndef COMMON_JSON_H
#define COMMON_JSON_H

#include <ggufkit.h>
#include <jansson.h>

/* Bytes that are not UTF-8 become the text \xNN. */
json_t *text_json(struct gk_text text);
json_t *shape_json(const struct gk_tensor *tensor);

/* JSON readers have no integer above 2^63 - 1, no NaN and no infinity, so those become strings. */
json_t *count_json(uint64_t count);
json_t *real_json(double real);
json_t *value_json(struct gk_value value);

/* These take VALUE over. */
void set_field(json_t *object, const char *name, json_t *value);
void append_element(json_t *array, json_t *value);
void print_json(json_t *value);

/* A string to be freed. FLAGS are Jansson's. */
char *json_text(const json_t *value, size_t flags);

/* Prints an object with the array "models" an element at a time, since each may be large. INDEX counts those.
 */
void print_models_element(json_t *value, size_t index);
void end_models(size_t count);

/* NULL if TEXT is not a JSON object. */
json_t *parse_json(const char *text);

/* A new object with the same values. */
json_t *copy_object(json_t *object);

/* An object may be NULL here. A field that is missing, or of another kind, reads as "" or 0, is not copied,
 * and is the same as no other. */
const char *string_field(const json_t *object, const char *name);
double number_field(const json_t *object, const char *name);
void copy_field(json_t *to, const json_t *from, const char *name);
bool have_same_field(const json_t *a, const json_t *b, const char *name);

json_t *engines_json(unsigned engines);

#endif
