/* Reading --set, --set-file and --remove. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "base/text_file.h"
#include "model/bounds.h"
#include "model/header.h"
#include "model/value.h"
#include "recipe/recipe.h"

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

/* Leaves *TEXT after the colon. */
static bool take_type(const char **text, enum gk_value_type *type)
{
    size_t size = strcspn(*text, ":");

    for (*type = 0; (*text)[size] && *type < GK_VALUE_TYPES; ++*type) {
        /* "str" is how --override-kv spells it. */
        const char *name =
            *type == GK_VALUE_STRING && size == strlen("str") ? "str" : gk_value_type_name(*type);

        if (*type != GK_VALUE_ARRAY && strlen(name) == size && strncasecmp(*text, name, size) == 0) {
            *text += size + 1;
            return true;
        }
    }
    return false;
}

int gk_recipe_set_key(struct gk_recipe *recipe, const char *assignment, struct gk_error *err)
{
    char key[GK_MAX_NAME_BYTES + 1];
    union number number = { 0 };
    enum gk_value_type type;
    const char *text;

    GK_TRY(gk_take_key("--set", "KEY=TYPE:VALUE", assignment, key, &text, err));
    if (!take_type(&text, &type))
        return gk_fail(err, GK_EUSAGE,
                       "--set: key %s: the value must start with a type and a colon: str, bool, u8 to u64, "
                       "i8 to i64, f32 or f64",
                       key);
    if (type != GK_VALUE_STRING && !parse_number(text, type, &number))
        return gk_fail(err, GK_EUSAGE, "--set: key %s: '%s' is not a value of type %s", key, text,
                       gk_value_type_name(type));
    if (strcmp(key, GK_KEY_ALIGNMENT) == 0 &&
        (type != GK_VALUE_U32 || !gk_is_loadable_alignment(number.integer)))
        return gk_fail(err, GK_EUSAGE, "--set: key %s: must be a u32, and a power of two from 32 up", key);
    return type == GK_VALUE_STRING ? gk_recipe_add_key(recipe, key, type, text, strlen(text), err)
                                   : gk_recipe_add_key(recipe, key, type, &number, gk_value_width(type), err);
}

/* Line ends become plain newlines, so that a template saved on Windows gives the model the same prompts. */
int gk_recipe_set_key_from_file(struct gk_recipe *recipe, const char *assignment, struct gk_error *err)
{
    char key[GK_MAX_NAME_BYTES + 1], *text;
    const char *path;
    int status;

    GK_TRY(gk_take_key("--set-file", "KEY=FILE", assignment, key, &path, err));
    if (strcmp(key, GK_KEY_ALIGNMENT) == 0)
        return gk_fail(err, GK_EUSAGE, "--set-file: key %s: is not text; use --set", key);
    GK_TRY(gk_read_text_file(path, GK_MAX_STRING_BYTES, &recipe->key_files, &text, err));
    if (!*text)
        status = gk_fail(err, GK_EFORMAT, "%s: is empty; for an empty value use --set KEY=str:", path);
    else if (!gk_is_utf8(gk_text_of(text)))
        status = gk_fail(err, GK_EFORMAT, "%s: is not UTF-8; save it so", path);
    else
        status = gk_recipe_add_key(recipe, key, GK_VALUE_STRING, text, strlen(text), err);
    free(text);
    return status;
}

int gk_recipe_remove_keys(struct gk_recipe *recipe, const char *pattern, struct gk_error *err)
{
    gk_buffer_append(&recipe->removed, pattern, strlen(pattern) + 1);
    return recipe->removed.failed ? gk_fail_memory(err) : 0;
}
