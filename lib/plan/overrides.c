#include "plan/overrides.h"

#include <float.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "arch/keys.h"
#include "base/error.h"
#include "base/text.h"
#include "model/value.h"
#include "recipe/values.h"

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

/* Returns false for a key that may have any type. Removing one that engines do not know frees its name for
 * another. A key that may have a value for each layer is an array if one IS_LISTED. */
static bool find_kind(const struct gk_facts *facts, const struct gk_recipe *recipe, const char *name,
                      bool is_listed, struct gk_value_kind *out)
{
    const struct gk_known_key *known = gk_known_key_of(facts, name);
    const struct gk_key *present = gk_model_find_key(facts->model, name);

    if (known && known->traits & GK_KEY_PER_LAYER && is_listed) {
        bool has_list = present && present->value.type == GK_VALUE_ARRAY;

        *out = has_list ? gk_kind_of(present->value) : (struct gk_value_kind){ known->type, true };
        return true;
    }
    if (known && gk_usual_kind(facts, name, out))
        return true;
    if (present && (known || !is_removed(recipe, name))) {
        *out = gk_kind_of(present->value);
        return true;
    }
    return false;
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

static int add_as_it_is(const struct gk_key *key, struct gk_metadata *out, struct gk_error *err)
{
    gk_buffer_append(&out->keys, key, sizeof *key);
    return out->keys.failed ? gk_fail_memory(err) : 0;
}

static int add_typed(const struct gk_facts *facts, const struct gk_recipe *recipe, const struct gk_key *key,
                     struct gk_metadata *out, struct gk_error *err)
{
    struct gk_value_kind given = gk_kind_of(key->value), kind = given;
    union number number;

    find_kind(facts, recipe, key->name.bytes, given.is_array, &kind);
    if (kind.type == given.type && kind.is_array == given.is_array)
        return add_as_it_is(key, out, err);
    if (kind.is_array || !convert_number(key->value, kind.type, &number))
        return gk_fail(err, GK_EUSAGE, "key %s: is of type %s%s, which the %s%s given for it does not fit%s",
                       key->name.bytes, gk_value_type_name(kind.type), kind.is_array ? "[]" : "",
                       gk_value_type_name(given.type), given.is_array ? "[]" : "",
                       gk_known_key_of(facts, key->name.bytes) ? ""
                                                               : "; to change its type, --remove it too");
    return gk_metadata_set(out, key->name.bytes, kind.type, &number, gk_value_width(kind.type), err);
}

static int refuse_untyped(const struct gk_facts *facts, const char *name, struct gk_error *err)
{
    struct gk_key_name meant = gk_meant_key(facts, name);

    return gk_fail(
        err, GK_EUSAGE,
        "key %s: is not known%s%s; to add it, start its value with a type and a colon: str, bool, u8 to "
        "u64, i8 to i64, f32 or f64, with [] after it for an array",
        name, *meant.text ? ", and the nearest is " : "", meant.text);
}

static int add_untyped(const struct gk_facts *facts, const struct gk_recipe *recipe, const struct gk_key *key,
                       bool is_from_file, struct gk_metadata *out, struct gk_error *err)
{
    const char *name = key->name.bytes;
    struct gk_text given = gk_metadata_text(&recipe->overrides, name);
    struct gk_value_kind kind;

    /* A file is text, unless the key must be something else. */
    if (!find_kind(facts, recipe, name, gk_text_contains(given, "[") || gk_text_contains(given, ","),
                   &kind) &&
        (is_from_file || !gk_usual_kind(facts, name, &kind)))
        return is_from_file ? add_as_it_is(key, out, err) : refuse_untyped(facts, name, err);
    if (is_from_file && kind.is_array && !gk_text_contains(given, "["))
        return gk_fail(err, GK_EUSAGE, "key %s: is an array, so its file must hold one in JSON", name);

    char *text = strndup(given.bytes, given.size);
    int status = text ? gk_parse_value(name, kind, text, out, err) : gk_fail_memory(err);
    free(text);
    return status;
}

/* llama.cpp counts on one element for each token, or for each layer. */
static int check_length(const struct gk_facts *facts, const struct gk_key *key, struct gk_error *err)
{
    const struct gk_known_key *known = gk_known_key_of(facts, key->name.bytes);
    bool is_per_token = gk_is_one_of(
        key->name.bytes, GK_WORDS(GK_KEY_TOKENS, "tokenizer.ggml.scores", "tokenizer.ggml.token_type"));
    uint64_t wanted = is_per_token ? gk_vocabulary_size(facts, gk_model_metadata(facts->model))
                      : known && known->traits & GK_KEY_PER_LAYER ? facts->layers
                                                                  : 0;
    struct gk_array array;

    if (!wanted || !gk_value_array(key->value, &array) || array.count == wanted)
        return 0;
    return gk_fail(err, GK_EUSAGE, "key %s: is given %" PRIu64 " values, but the model has %" PRIu64 " %s",
                   key->name.bytes, array.count, wanted, is_per_token ? "tokens" : "layers");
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
        uint64_t is_from_file;

        GK_TRY(gk_metadata_unsigned(&recipe->untyped, key->name.bytes, &is_from_file)
                   ? add_untyped(facts, recipe, key, is_from_file, out, err)
                   : add_typed(facts, recipe, key, out, err));
        GK_TRY(check_length(facts, gk_metadata_key(out, i), err));
        GK_TRY(check_token_id(facts, gk_metadata_key(out, i), err));
    }
    return 0;
}
