#include "arch/loadable.h"

#include "base/util.h"

#define LLAMA_MAX_NAME_BYTES 63
#define LLAMA_MAX_RANK 4

static bool has_long_name(const struct gk_tensor *tensor)
{
    return tensor->name.size > LLAMA_MAX_NAME_BYTES;
}

static bool has_high_rank(const struct gk_tensor *tensor)
{
    return tensor->rank > LLAMA_MAX_RANK;
}

static bool has_no_rows(const struct gk_tensor *tensor)
{
    return tensor->rows == 0;
}

const struct gk_load_rule *gk_load_rule_at(size_t index)
{
    static const struct gk_load_rule rules[] = {
        { has_long_name, "a name longer than 63 bytes" },
        { has_high_rank, "more than 4 dimensions" },
        { has_no_rows, "no rows" },
    };

    return index < GK_COUNT(rules) ? &rules[index] : NULL;
}

const char *gk_unloadable_key(const struct gk_key *key)
{
    struct gk_array array;

    if (!key->name.size)
        return "a key with an empty name";
    return gk_value_array(key->value, &array) && array.type == GK_VALUE_ARRAY ? "an array of arrays" : NULL;
}
