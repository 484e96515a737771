#include "recipe/values.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "model/value.h"

#define SPACE " \t\r\n"

union number {
    uint64_t integer;
    float f32;
    double f64;
};

static bool parse_integer(const char *text, enum gk_value_type type, uint64_t *out)
{
    unsigned spare_bits = 64 - 8 * (unsigned)gk_value_width(type);
    bool is_signed = *gk_value_type_name(type) == 'i', is_negative = is_signed && *text == '-';

    if (!gk_parse_unsigned(text + is_negative, (UINT64_MAX >> (spare_bits + is_signed)) + is_negative, out))
        return false;
    *out = is_negative ? -*out : *out;
    return true;
}

static bool parse_number(const char *text, enum gk_value_type type, union number *out)
{
    if (type == GK_VALUE_F32)
        return gk_parse_f32(text, &out->f32);
    if (type == GK_VALUE_F64)
        return gk_parse_real(text, &out->f64);
    if (type != GK_VALUE_BOOL)
        return parse_integer(text, type, &out->integer);
    out->integer = strcasecmp(text, "true") == 0;
    return out->integer || strcasecmp(text, "false") == 0;
}

bool gk_take_value_kind(const char **text, struct gk_value_kind *kind)
{
    size_t size = strcspn(*text, "[:");

    kind->is_array = gk_text_starts_with(gk_text_of(*text + size), "[]:");
    for (kind->type = 0; (kind->is_array || (*text)[size] == ':') && kind->type < GK_VALUE_TYPES;
         kind->type++) {
        /* "str" is how --override-kv spells it. */
        const char *name =
            kind->type == GK_VALUE_STRING && size == strlen("str") ? "str" : gk_value_type_name(kind->type);

        if (kind->type != GK_VALUE_ARRAY && strlen(name) == size && strncasecmp(*text, name, size) == 0) {
            *text = strchr(*text, ':') + 1;
            return true;
        }
    }
    return false;
}

/* An array that is being read, as a file holds it. */
struct elements {
    const char *key;
    enum gk_value_type type;
    struct gk_buffer bytes;
    uint64_t count;
};

static int refuse(const char *key, const char *text, enum gk_value_type type, struct gk_error *err)
{
    return gk_fail(err, GK_EUSAGE, "key %s: '%.200s' is not a value of type %s", key, text,
                   gk_value_type_name(type));
}

/* TEXT is terminated. */
static int add_element(struct elements *elements, struct gk_text text, struct gk_error *err)
{
    union number number;

    elements->count++;
    if (elements->type == GK_VALUE_STRING) {
        gk_buffer_append(&elements->bytes, &(uint64_t){ text.size }, sizeof(uint64_t));
        gk_buffer_append(&elements->bytes, text.bytes, text.size);
        return 0;
    }
    if (!parse_number(text.bytes, elements->type, &number))
        return refuse(elements->key, text.bytes, elements->type, err);
    gk_buffer_append(&elements->bytes, &number, gk_value_width(elements->type));
    return 0;
}

static int add_json_element(struct elements *elements, const json_t *element, struct gk_error *err)
{
    if (json_is_string(element))
        return add_element(elements,
                           (struct gk_text){ json_string_value(element), json_string_length(element) }, err);

    char *text = json_dumps(element, JSON_ENCODE_ANY);
    int status = !text                               ? gk_fail_memory(err)
                 : elements->type == GK_VALUE_STRING ? refuse(elements->key, text, elements->type, err)
                                                     : add_element(elements, gk_text_of(text), err);
    free(text);
    return status;
}

static int read_json(struct elements *elements, const char *text, struct gk_error *err)
{
    json_error_t error;
    json_t *array = json_loads(text, JSON_ALLOW_NUL, &error);
    int status = 0;

    if (!array)
        return gk_fail(err, GK_EUSAGE,
                       "key %s: the array is not JSON: %s, in line %d; put strings in double quotes, and the "
                       "whole in single ones",
                       elements->key, error.text, error.line);
    for (size_t i = 0; !status && i < json_array_size(array); i++)
        status = add_json_element(elements, json_array_get(array, i), err);
    json_decref(array);
    return status;
}

static int read_list(struct elements *elements, const char *text, struct gk_error *err)
{
    char *copy = strdup(text), *rest = *text ? copy : NULL;
    int status = copy ? 0 : gk_fail_memory(err);

    for (char *item; !status && (item = strsep(&rest, ","));) {
        item += strspn(item, SPACE);
        for (char *end = item + strlen(item); end > item && strchr(SPACE, end[-1]);)
            *--end = '\0';
        status = add_element(elements, gk_text_of(item), err);
    }
    free(copy);
    return status;
}

static int parse_array(const char *key, enum gk_value_type type, const char *text, struct gk_metadata *out,
                       struct gk_error *err)
{
    struct elements elements = { .key = key, .type = type };
    int status = (text[strspn(text, SPACE)] == '[' ? read_json : read_list)(&elements, text, err);

    if (!status)
        status = gk_metadata_set_array(out, key, type, elements.count, &elements.bytes, err);
    gk_buffer_free(&elements.bytes);
    return status;
}

int gk_parse_value(const char *key, struct gk_value_kind kind, const char *text, struct gk_metadata *out,
                   struct gk_error *err)
{
    union number number;

    if (kind.type == GK_VALUE_ARRAY)
        return gk_fail(err, GK_EUSAGE, "key %s: is an array of arrays, which cannot be set", key);
    if (kind.is_array)
        return parse_array(key, kind.type, text, out, err);
    if (kind.type == GK_VALUE_STRING)
        return gk_metadata_set_text(out, key, text, err);
    if (!parse_number(text, kind.type, &number))
        return refuse(key, text, kind.type, err);
    return gk_metadata_set(out, key, kind.type, &number, gk_value_width(kind.type), err);
}
