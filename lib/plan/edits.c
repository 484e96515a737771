/* Reading --set, --set-file and --remove. */
#include <ctype.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/text.h"
#include "model/bounds.h"
#include "model/header.h"
#include "model/value.h"
#include "plan/recipe.h"

static bool parse_integer(const char *text, enum gk_value_type type, uint64_t *out)
{
    unsigned spare_bits = 64 - 8 * (unsigned)gk_value_width(type);
    bool is_signed = *gk_value_type_name(type) == 'i';
    char *end;

    errno = 0;
    *out = is_signed ? (uint64_t)strtoll(text, &end, 10) : strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[is_signed && *text == '-']) || *end || errno)
        return false;

    /* A negative number fits if its complement does. */
    uint64_t magnitude = *text == '-' && *out ? ~*out : *out;
    return magnitude <= UINT64_MAX >> (spare_bits + is_signed);
}

bool gk_parse_real(const char *text, enum gk_value_type type, union gk_number *out)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    char *end = NULL;

    if (plain && type == GK_VALUE_F32)
        out->f32 = strtof_l(text, &end, plain);
    else if (plain)
        out->f64 = strtod_l(text, &end, plain);
    if (plain)
        freelocale(plain);
    return end && end != text && !*end && (type == GK_VALUE_F32 ? isfinite(out->f32) : isfinite(out->f64));
}

static bool parse_number(const char *text, enum gk_value_type type, union gk_number *out)
{
    if (type == GK_VALUE_F32 || type == GK_VALUE_F64)
        return gk_parse_real(text, type, out);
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
    union gk_number number = { 0 };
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
    return type == GK_VALUE_STRING
               ? gk_metadata_set(&recipe->overrides, key, type, text, strlen(text), err)
               : gk_metadata_set(&recipe->overrides, key, type, &number, gk_value_width(type), err);
}

/* Line ends become plain newlines, so that a template saved on Windows gives the model the same prompts. */
static int read_text(FILE *file, const char *path, struct gk_buffer *text, struct gk_error *err)
{
    char piece[4096], last = 0;

    for (size_t got; !text->failed && (got = fread(piece, 1, sizeof piece, file));) {
        size_t kept = 0;

        if (memchr(piece, '\0', got))
            return gk_fail(err, GK_EFORMAT, "%s: is UTF-16, or not text; save it as UTF-8", path);
        text->size -= *piece == '\n' && last == '\r';
        last = piece[got - 1];
        for (size_t i = 0; i < got; i++)
            if (piece[i] != '\r' || i + 1 == got || piece[i + 1] != '\n')
                piece[kept++] = piece[i];
        if (text->size + kept > GK_MAX_STRING_BYTES)
            return gk_fail(err, GK_ELIMIT, "%s: exceeds the limit of %" PRIu64 " bytes in a string", path,
                           GK_MAX_STRING_BYTES);
        gk_buffer_append(text, piece, kept);
    }
    gk_buffer_append(text, "", 1);
    if (ferror(file) || text->failed)
        return text->failed ? gk_fail_memory(err) : gk_fail_errno(err, "%s: cannot read", path);
    if (gk_byte_order_mark((struct gk_text){ (char *)text->bytes, text->size }) == text->size - 1)
        return gk_fail(err, GK_EFORMAT, "%s: is empty; for an empty value use --set KEY=str:", path);
    return gk_is_utf8(gk_text_of((char *)text->bytes))
               ? 0
               : gk_fail(err, GK_EFORMAT, "%s: is not UTF-8; save it so", path);
}

int gk_recipe_set_key_from_file(struct gk_recipe *recipe, const char *assignment, struct gk_error *err)
{
    char key[GK_MAX_NAME_BYTES + 1];
    struct gk_buffer text = { 0 };
    struct stat identity;
    const char *path;

    GK_TRY(gk_take_key("--set-file", "KEY=FILE", assignment, key, &path, err));
    if (strcmp(key, GK_KEY_ALIGNMENT) == 0)
        return gk_fail(err, GK_EUSAGE, "--set-file: key %s: is not text; use --set", key);

    FILE *file = fopen(path, "re");
    int status = file && fstat(fileno(file), &identity) == 0 ? read_text(file, path, &text, err)
                                                             : gk_fail_errno(err, "%s", path);
    if (file)
        fclose(file);
    if (!status) {
        size_t mark = gk_byte_order_mark((struct gk_text){ (char *)text.bytes, text.size });

        gk_buffer_append(&recipe->key_files, &identity, sizeof identity);
        status = recipe->key_files.failed ? gk_fail_memory(err)
                                          : gk_metadata_set(&recipe->overrides, key, GK_VALUE_STRING,
                                                            text.bytes + mark, text.size - mark - 1, err);
    }
    gk_buffer_free(&text);
    return status;
}

int gk_recipe_remove_keys(struct gk_recipe *recipe, const char *pattern, struct gk_error *err)
{
    gk_buffer_append(&recipe->removed, pattern, strlen(pattern) + 1);
    return recipe->removed.failed ? gk_fail_memory(err) : 0;
}
