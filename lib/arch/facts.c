#include "arch/facts.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/number.h"
#include "base/util.h"

struct gk_key_name gk_architecture_key(const struct gk_facts *facts, const char *suffix)
{
    struct gk_key_name name;

    snprintf(name.text, sizeof name.text, "%.*s.%s", (int)facts->architecture.size, facts->architecture.bytes,
             suffix);
    return name;
}

long gk_layer_of(struct gk_text name)
{
    uint64_t layer;

    if (strncmp(name.bytes, "blk.", 4) != 0)
        return -1;

    size_t digits = strspn(name.bytes + 4, "0123456789");
    if (!digits || name.bytes[4 + digits] != '.')
        return -1;
    return gk_scan_unsigned(name.bytes + 4, &layer) ? (long)GK_MIN(layer, LONG_MAX) : LONG_MAX;
}

const char *gk_name_in_layer(struct gk_text name)
{
    return gk_layer_of(name) < 0 ? name.bytes : strchr(name.bytes + strlen("blk."), '.');
}

/* Of an array, the first element. */
static uint32_t count_in(const struct gk_key *key, uint32_t otherwise)
{
    struct gk_array array;
    uint64_t count;

    if (!key)
        return otherwise;

    struct gk_value value = key->value;
    if (gk_value_array(value, &array))
        gk_array_next(&array, &value);
    return gk_value_unsigned(value, &count) ? (uint32_t)GK_MIN(count, UINT32_MAX) : otherwise;
}

static uint32_t read_count(const struct gk_model *model, const struct gk_metadata *overrides,
                           const char *name)
{
    return count_in(gk_metadata_find(overrides, name), count_in(gk_model_find_key(model, name), 0));
}

/* As in llama.cpp, a count of heads is overridden only where the model has a single one. */
static uint32_t read_heads(const struct gk_model *model, const struct gk_metadata *overrides,
                           const char *name, uint32_t otherwise)
{
    const struct gk_key *key = gk_model_find_key(model, name);

    return key && key->value.type != GK_VALUE_ARRAY ? read_count(model, overrides, name)
                                                    : count_in(key, otherwise);
}

struct gk_facts gk_facts_of(const struct gk_model *model, const struct gk_metadata *overrides)
{
    struct gk_facts facts = { .architecture = gk_metadata_text(overrides, GK_KEY_ARCHITECTURE),
                              .tied = !gk_model_find_tensor(model, "output.weight") };

    if (!facts.architecture.size)
        facts.architecture = gk_metadata_text(gk_model_metadata(model), GK_KEY_ARCHITECTURE);
    facts.known = gk_architecture_named(facts.architecture);
    facts.layers = read_count(model, overrides, gk_architecture_key(&facts, "block_count").text);
    facts.experts = read_count(model, overrides, gk_architecture_key(&facts, "expert_count").text);
    facts.heads = read_heads(model, overrides, gk_architecture_key(&facts, "attention.head_count").text, 0);
    facts.value_heads = read_heads(model, overrides,
                                   gk_architecture_key(&facts, "attention.head_count_kv").text, facts.heads);
    return facts;
}
