/* Reading KEY=KIND:VALUE, a key for the output. */
#include <string.h>

#include "base/error.h"
#include "base/number.h"
#include "model/bounds.h"
#include "model/header.h"
#include "recipe/recipe.h"

int gk_recipe_add_key(struct gk_recipe *recipe, const char *key, enum gk_value_type type, const void *bytes,
                      size_t size, struct gk_error *err)
{
    const struct gk_key *earlier = gk_metadata_find(&recipe->overrides, key);
    size_t length_size = type == GK_VALUE_STRING ? sizeof(uint64_t) : 0;

    if (earlier && (earlier->value.type != type || earlier->value.size != length_size + size ||
                    memcmp(earlier->value.bytes + length_size, bytes, size) != 0))
        GK_TRY(gk_recipe_warn(recipe, err, "key %s: is set twice, and only the last value counts", key));
    gk_metadata_remove(&recipe->untyped, key);
    return gk_metadata_set(&recipe->overrides, key, type, bytes, size, err);
}

/* What follows KIND in TEXT, or NULL if TEXT is of another kind. */
static const char *value_of_kind(const char *text, const char *kind)
{
    return strncmp(text, kind, strlen(kind)) == 0 ? text + strlen(kind) : NULL;
}

static int refuse(const char *key, const char *text, const char *wanted, struct gk_error *err)
{
    return gk_fail(err, GK_EUSAGE, "--override-kv: key %s: '%s' is not %s", key, text, wanted);
}

static int set_integer(struct gk_recipe *recipe, const char *key, const char *text, struct gk_error *err)
{
    uint64_t number;

    if (!gk_parse_unsigned(text, UINT32_MAX, &number))
        return refuse(key, text, "a whole number from 0 to 4294967295", err);
    if (strcmp(key, GK_KEY_ALIGNMENT) == 0 && !gk_is_loadable_alignment(number))
        return refuse(key, text, "a power of two from 32 up", err);
    return gk_recipe_add_key(recipe, key, GK_VALUE_U32, &(uint32_t){ (uint32_t)number }, sizeof(uint32_t),
                             err);
}

static int set_real(struct gk_recipe *recipe, const char *key, const char *text, struct gk_error *err)
{
    float number;

    if (!gk_parse_f32(text, &number))
        return refuse(key, text, "a finite number", err);
    return gk_recipe_add_key(recipe, key, GK_VALUE_F32, &number, sizeof number, err);
}

static int set_truth(struct gk_recipe *recipe, const char *key, const char *text, struct gk_error *err)
{
    uint8_t truth = strcmp(text, "true") == 0;

    if (!truth && strcmp(text, "false") != 0)
        return refuse(key, text, "true or false", err);
    return gk_recipe_add_key(recipe, key, GK_VALUE_BOOL, &truth, sizeof truth, err);
}

static int set_key(struct gk_recipe *recipe, const char *key, const char *text, struct gk_error *err)
{
    const char *value;

    if ((value = value_of_kind(text, "int:")))
        return set_integer(recipe, key, value, err);
    if (strcmp(key, GK_KEY_ALIGNMENT) == 0)
        return refuse(key, text, "int:N", err);
    if ((value = value_of_kind(text, "float:")))
        return set_real(recipe, key, value, err);
    if ((value = value_of_kind(text, "bool:")))
        return set_truth(recipe, key, value, err);
    if ((value = value_of_kind(text, "str:")))
        return gk_recipe_add_key(recipe, key, GK_VALUE_STRING, value, strlen(value), err);
    return refuse(key, text, "int:N, float:X, bool:true, bool:false or str:TEXT", err);
}

int gk_take_key(const char *option, const char *form, const char *assignment, char key[GK_MAX_NAME_BYTES + 1],
                const char **value, struct gk_error *err)
{
    size_t size = strcspn(assignment, "=");

    if (!size || !assignment[size])
        return gk_fail(err, GK_EUSAGE, "%s takes %s, not '%s'", option, form, assignment);
    if (size > GK_MAX_NAME_BYTES)
        return gk_fail(err, GK_ELIMIT, "%s: a key of %zu bytes exceeds the limit of %" PRIu64, option, size,
                       GK_MAX_NAME_BYTES);
    *(char *)mempcpy(key, assignment, size) = '\0';
    *value = assignment + size + 1;
    if (strcmp(key, GK_KEY_SPLIT_NO) == 0 || strcmp(key, GK_KEY_SPLIT_COUNT) == 0 ||
        strcmp(key, GK_KEY_SPLIT_TENSORS) == 0)
        return gk_fail(err, GK_EUSAGE, "%s: key %s: follows from the output's shards; leave it out", option,
                       key);
    if (strcmp(key, GK_KEY_TILE_VERSION) == 0)
        return gk_fail(err, GK_EUSAGE, "%s: key %s: follows from --layout; leave it out", option, key);
    return 0;
}

int gk_recipe_override_key(struct gk_recipe *recipe, const char *assignment, struct gk_error *err)
{
    char key[GK_MAX_NAME_BYTES + 1];
    const char *value;

    GK_TRY(gk_take_key("--override-kv", "KEY=KIND:VALUE", assignment, key, &value, err));
    return set_key(recipe, key, value, err);
}
