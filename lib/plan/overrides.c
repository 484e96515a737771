#include "plan/overrides.h"

#include <float.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "arch/keys.h"
#include "base/error.h"
#include "model/value.h"

union number {
    uint64_t integer;
    float f32;
    double f64;
};

static bool is_removed(const struct gk_recipe *recipe, const char *name)
{
    const char *patterns = (const char *)recipe->removed.bytes;

    for (size_t at = 0; at < recipe->removed.size; at += strlen(patterns + at) + 1)
        if (fnmatch(patterns + at, name, 0) == 0)
            return true;
    return false;
}

/* Removing a key that engines do not know frees its name for another type. */
static enum gk_value_type type_wanted(const struct gk_facts *facts, const struct gk_recipe *recipe,
                                      const struct gk_key *key)
{
    const struct gk_known_key *known = gk_known_key_of(facts, key->name.bytes);
    const struct gk_key *present = gk_model_find_key(facts->model, key->name.bytes);

    if (known)
        return known->type;
    return present && !is_removed(recipe, key->name.bytes) ? present->value.type : key->value.type;
}

/* A long double holds any integer of 64 bits exactly. */
static bool read_number(struct gk_value value, long double *out)
{
    uint64_t count;
    int64_t integer;
    double real;

    if (value.type == GK_VALUE_BOOL)
        return false;
    if (gk_value_unsigned(value, &count))
        *out = count;
    else if (gk_value_signed(value, &integer))
        *out = integer;
    else if (gk_value_real(value, &real))
        *out = real;
    else
        return false;
    return true;
}

static bool convert_number(struct gk_value value, enum gk_value_type type, union number *out)
{
    long double number;

    if (!gk_value_width(type) || !read_number(value, &number))
        return false;
    if (type == GK_VALUE_F64) {
        out->f64 = (double)number;
        return true;
    }
    if (type == GK_VALUE_F32) {
        out->f32 = fabsl(number) <= FLT_MAX ? (float)number : 0;
        return out->f32 != 0 || number == 0;
    }

    bool is_signed = *gk_value_type_name(type) == 'i';
    long double end = ldexpl(1, type == GK_VALUE_BOOL ? 1 : 8 * (int)gk_value_width(type) - is_signed);
    if (number != floorl(number) || number >= end || number < (is_signed ? -end : 0))
        return false;
    out->integer = number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
    return true;
}

static int add_typed(const struct gk_facts *facts, const struct gk_recipe *recipe, const struct gk_key *key,
                     struct gk_metadata *out, struct gk_error *err)
{
    enum gk_value_type type = type_wanted(facts, recipe, key);
    union number number;

    if (type == key->value.type) {
        gk_buffer_append(&out->keys, key, sizeof *key);
        return out->keys.failed ? gk_fail_memory(err) : 0;
    }
    if (!convert_number(key->value, type, &number))
        return gk_fail(err, GK_EUSAGE, "key %s: is of type %s, which the %s given for it does not fit%s",
                       key->name.bytes, gk_value_type_name(type), gk_value_type_name(key->value.type),
                       gk_known_key_of(facts, key->name.bytes) ? ""
                                                               : "; to change its type, --remove it too");
    return gk_metadata_set(out, key->name.bytes, type, &number, gk_value_width(type), err);
}

static int check_token_id(const struct gk_facts *facts, const struct gk_key *key, struct gk_error *err)
{
    const struct gk_known_key *known = gk_known_key_of(facts, key->name.bytes);
    uint64_t tokens = gk_vocabulary_size(facts, gk_model_metadata(facts->model)), id;

    if (!known || !(known->traits & GK_KEY_TOKEN_ID) || !tokens || !gk_value_unsigned(key->value, &id) ||
        id < tokens)
        return 0;
    return gk_fail(err, GK_EUSAGE, "key %s: there is no token %" PRIu64 "; the vocabulary ends at %" PRIu64,
                   key->name.bytes, id, tokens - 1);
}

int gk_type_overrides(const struct gk_facts *facts, const struct gk_recipe *recipe, struct gk_metadata *out,
                      struct gk_error *err)
{
    const struct gk_key *key;

    for (size_t i = 0; (key = gk_metadata_key(&recipe->overrides, i)); i++) {
        GK_TRY(add_typed(facts, recipe, key, out, err));
        GK_TRY(check_token_id(facts, gk_metadata_key(out, i), err));
    }
    return 0;
}
