/* Reading --set, --set-file and --remove. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/text_file.h"
#include "model/header.h"
#include "recipe/recipe.h"
#include "recipe/values.h"

/* Only the model can tell what type it is of. */
static int add_untyped(struct gk_recipe *recipe, const char *key, const char *text, bool is_from_file,
                       struct gk_error *err)
{
    GK_TRY(gk_recipe_add_key(recipe, key, GK_VALUE_STRING, text, strlen(text), err));
    return gk_metadata_set(&recipe->untyped, key, GK_VALUE_BOOL, &(uint8_t){ is_from_file }, 1, err);
}

static int add_parsed(struct gk_recipe *recipe, const struct gk_key *key, struct gk_error *err)
{
    struct gk_value value = key->value;
    struct gk_text bytes = { (const char *)value.bytes, value.size };
    uint64_t alignment;

    if (gk_text_is(key->name, GK_KEY_ALIGNMENT) &&
        (value.type != GK_VALUE_U32 || !gk_value_unsigned(value, &alignment) ||
         !gk_is_loadable_alignment(alignment)))
        return gk_fail(err, GK_EUSAGE, "--set: key %s: must be a u32, and a power of two from 32 up",
                       key->name.bytes);
    gk_value_text(value, &bytes);
    return gk_recipe_add_key(recipe, key->name.bytes, value.type, bytes.bytes, bytes.size, err);
}

int gk_recipe_set_key(struct gk_recipe *recipe, const char *assignment, struct gk_error *err)
{
    char key[GK_MAX_NAME_BYTES + 1];
    struct gk_metadata parsed = { 0 };
    struct gk_value_kind kind;
    const char *text;

    GK_TRY(gk_take_key("--set", "KEY=VALUE or KEY=TYPE:VALUE", assignment, key, &text, err));
    if (!gk_take_value_kind(&text, &kind)) {
        if (!*text)
            return gk_fail(err, GK_EUSAGE,
                           "--set: key %s: has no value; for an empty string, give str:", key);
        if (strcmp(key, GK_KEY_ALIGNMENT) != 0)
            return add_untyped(recipe, key, text, false, err);
        kind = (struct gk_value_kind){ GK_VALUE_U32, false };
    }

    int status = gk_parse_value(key, kind, text, &parsed, err);
    if (!status)
        status = add_parsed(recipe, gk_metadata_key(&parsed, 0), err);
    gk_metadata_free(&parsed);
    return status;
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
        status = add_untyped(recipe, key, text, true, err);
    free(text);
    return status;
}

int gk_recipe_remove_keys(struct gk_recipe *recipe, const char *pattern, struct gk_error *err)
{
    gk_buffer_append(&recipe->removed, pattern, strlen(pattern) + 1);
    return recipe->removed.failed ? gk_fail_memory(err) : 0;
}
