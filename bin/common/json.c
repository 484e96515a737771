#include "common/json.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "common/files.h"
#include "common/format.h"
#include "common/tool.h"

json_t *text_json(struct gk_text text)
{
    char *valid = allocated(malloc(4 * text.size + 1));
    json_t *string = json_stringn(valid, gk_escape(valid, 4 * text.size + 1, text, GK_ESCAPE_INVALID));

    free(valid);
    return allocated(string);
}

json_t *shape_json(const struct gk_tensor *tensor)
{
    json_t *shape = allocated(json_array());

    for (uint32_t d = 0; d < tensor->rank; d++)
        append_element(shape, count_json(tensor->shape[d]));
    return shape;
}

json_t *count_json(uint64_t count)
{
    return allocated(count <= INT64_MAX ? json_integer((json_int_t)count) : json_sprintf("%" PRIu64, count));
}

json_t *real_json(double real)
{
    if (isnan(real))
        return allocated(json_string("nan"));
    return allocated(isinf(real) ? json_string(real < 0 ? "-inf" : "inf") : json_real(real));
}

json_t *value_json(struct gk_value value)
{
    struct gk_array array;
    struct gk_value element;
    struct gk_text text;
    uint64_t count;
    int64_t integer;
    double real;

    if (gk_value_unsigned(value, &count))
        return value.type == GK_VALUE_BOOL ? json_boolean(count) : count_json(count);
    if (gk_value_signed(value, &integer))
        return allocated(json_integer(integer));
    if (gk_value_real(value, &real))
        return real_json(real);
    if (gk_value_text(value, &text))
        return text_json(text);

    json_t *elements = allocated(json_array());
    for (gk_value_array(value, &array); gk_array_next(&array, &element);)
        append_element(elements, value_json(element));
    return elements;
}

void set_field(json_t *object, const char *name, json_t *value)
{
    allocated(json_object_set_new(object, name, value) == 0 ? object : NULL);
}

void append_element(json_t *array, json_t *value)
{
    allocated(json_array_append_new(array, value) == 0 ? array : NULL);
}

void print_json(json_t *value)
{
    /* In ASCII, no control sequence from a file can reach a terminal. A failed write shows in finish(). */
    if (json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII) && !ferror(stdout))
        allocated(NULL);
    putchar('\n');
    json_decref(value);
}

/* json_dumps would leave out a key in silence if memory ran out. */
char *json_text(const json_t *value, size_t flags)
{
    struct draft draft;

    if (json_dumpf(value, begin_draft(&draft), flags))
        allocated(NULL);
    return end_draft(&draft);
}

void print_models_element(json_t *value, size_t index)
{
    puts(index ? "," : "{\"models\": [");
    print_json(allocated(value));
}

void end_models(size_t count)
{
    puts(count ? "]}" : "{\"models\": []}");
}

json_t *parse_json(const char *text)
{
    errno = 0;

    json_t *json = json_loads(text, JSON_ALLOW_NUL, NULL);
    if (json_is_object(json))
        return json;
    json_decref(json);
    return errno == ENOMEM ? allocated(NULL) : NULL;
}

json_t *copy_object(json_t *object)
{
    json_t *copy = allocated(json_object());

    return allocated(json_object_update(copy, object) == 0 ? copy : NULL);
}

const char *string_field(const json_t *object, const char *name)
{
    const char *string = json_string_value(json_object_get(object, name));

    return string ? string : "";
}

double number_field(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

void copy_field(json_t *to, const json_t *from, const char *name)
{
    if (json_object_get(from, name))
        set_field(to, name, json_incref(json_object_get(from, name)));
}

bool have_same_field(const json_t *a, const json_t *b, const char *name)
{
    return json_equal(json_object_get(a, name), json_object_get(b, name));
}

json_t *engines_json(unsigned engines)
{
    json_t *names = allocated(json_array());

    for (size_t i = 0; engine_name(engines, i); i++)
        append_element(names, json_string(engine_name(engines, i)));
    return names;
}
