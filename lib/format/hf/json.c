#include "format/hf/json.h"

#include <string.h>

#include "base/error.h"
#include "format/hf/bounds.h"

static void overwrite(char *at, const char *old, const char *new)
{
    if (*at == *old && strncmp(at, old, strlen(old)) == 0)
        memcpy(at, new, strlen(old));
}

/* Respells what Jansson would refuse, and returns at least the number of values, each of which will take
 * far more memory than its text. */
static size_t prepare(char *text)
{
    bool in_string = false;
    size_t values = 1;

    for (char *at = text; *at; at++) {
        if (*at == '"') {
            in_string = !in_string;
        } else if (*at == '\\' && at[1]) {
            overwrite(++at, "u0000", "uffff");
        } else if (!in_string) {
            values += *at == ',' || *at == '[' || *at == '{';
            overwrite(at, "Infinity", "1e308   ");
        }
    }
    return values;
}

int gk_json_parse(const char *path, char *text, json_t **out, struct gk_error *err)
{
    json_error_t why = { 0 };

    if (prepare(text) > GK_MAX_JSON_VALUES)
        return gk_fail(err, GK_ELIMIT, "%s: exceeds the limit of %zu values", path, GK_MAX_JSON_VALUES);
    *out = json_loads(text, JSON_DECODE_INT_AS_REAL, &why);
    if (json_is_object(*out))
        return 0;
    if (*out) {
        json_decref(*out);
        *out = NULL;
        return gk_fail(err, GK_EFORMAT, "%s: is not a JSON object", path);
    }
    if (!why.text[0] || json_error_code(&why) == json_error_out_of_memory)
        return gk_fail_memory(err);
    return gk_fail(err, GK_EFORMAT, "%s: line %d: is not JSON: %s; mend it, or download it again", path,
                   why.line, why.text);
}

json_t *gk_json_get(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);

    return json_is_null(value) ? NULL : value;
}

const char *gk_json_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

bool gk_json_is(const json_t *object, const char *key, const char *text)
{
    return strcmp(gk_json_text(object, key), text) == 0;
}

bool gk_json_flag(const json_t *object, const char *key, bool otherwise)
{
    const json_t *value = json_object_get(object, key);

    return json_is_boolean(value) ? json_is_true(value) : otherwise;
}

bool gk_json_u32(const json_t *value, uint32_t *out)
{
    double number = json_number_value(value);

    if (!json_is_number(value) || number < 0 || number > UINT32_MAX || number != (uint32_t)number)
        return false;
    *out = (uint32_t)number;
    return true;
}

json_t *gk_json_item(const json_t *list, size_t index)
{
    if (json_is_array(list))
        return json_array_get(list, index);
    return index || json_is_null(list) ? NULL : (json_t *)list;
}
