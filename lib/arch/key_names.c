#include "arch/key_names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "arch/diffusion.h"
#include "arch/keys.h"
#include "base/text.h"
#include "base/util.h"

#define GGML "tokenizer.ggml."

/* Slips of the keyboard are this few. A name that only has the wrong start counts as one more. */
#define MOST_SLIPS 2
#define TOO_FAR (MOST_SLIPS + 2)

/* What the table of keys.c leaves open: keys that engines do not read, names that it has only as a pattern,
 * and the elements of arrays. */
static const struct {
    const char *start;
    const char *const *ends;
    struct gk_value_kind kind;
} usual_keys[] = {
    { "general.",
      GK_WORDS("author", "basename", "description", "doi", "finetune", "license", "license.link",
               "license.name", "organization", "quantized_by", "repo_url", "size_label", "source.doi",
               "source.repo_url", "source.url", "source.uuid", "url", "uuid", "version", "sampling.sequence",
               "base_model.*.name", "base_model.*.organization", "base_model.*.*url", "dataset.*.name",
               "dataset.*.organization", "dataset.*.*url"),
      { GK_VALUE_STRING, false } },
    { "general.", GK_WORDS("tags", "languages", "datasets"), { GK_VALUE_STRING, true } },
    { "general.", GK_WORDS("base_model.count", "dataset.count"), { GK_VALUE_U32, false } },
    { "general.sampling.", GK_WORDS("top_k", "penalty_last_n", "mirostat"), { GK_VALUE_I32, false } },
    { "general.sampling.",
      GK_WORDS("temp", "top_p", "min_p", "penalty_repeat", "xtc_probability", "xtc_threshold", "mirostat_tau",
               "mirostat_eta"),
      { GK_VALUE_F32, false } },
    { GGML,
      GK_WORDS("bos_token_id", "eos_token_id", "eot_token_id", "eom_token_id", "unknown_token_id",
               "seperator_token_id", "padding_token_id", "cls_token_id", "mask_token_id", "fim_pre_token_id",
               "fim_suf_token_id", "fim_mid_token_id", "fim_pad_token_id", "fim_rep_token_id",
               "fim_sep_token_id", "prefix_token_id", "suffix_token_id", "middle_token_id"),
      { GK_VALUE_U32, false } },
    { GGML,
      GK_WORDS("add_bos_token", "add_eos_token", "add_sep_token", "add_space_prefix"),
      { GK_VALUE_BOOL, false } },
    { GGML, GK_WORDS("tokens", "merges"), { GK_VALUE_STRING, true } },
    { GGML, GK_WORDS("scores"), { GK_VALUE_F32, true } },
    { GGML, GK_WORDS("token_type"), { GK_VALUE_I32, true } },
    { "tokenizer.", GK_WORDS("chat_templates"), { GK_VALUE_STRING, true } },
    { "clip.vision.", GK_WORDS("image_mean", "image_std"), { GK_VALUE_F32, true } },
    { "", GK_WORDS("*.rope.dimension_sections", GK_KEY_ORIGINAL_SHAPE "*"), { GK_VALUE_I32, true } },
};

struct gk_value_kind gk_kind_of(struct gk_value value)
{
    struct gk_array array;
    bool is_array = gk_value_array(value, &array);

    return (struct gk_value_kind){ is_array ? array.type : value.type, is_array };
}

static const struct gk_value_kind *find_usual(const char *name)
{
    for (size_t i = 0; i < GK_COUNT(usual_keys); i++)
        for (const char *const *end = usual_keys[i].ends; *end; end++)
            if (gk_text_starts_with(gk_text_of(name), usual_keys[i].start) &&
                fnmatch(*end, name + strlen(usual_keys[i].start), 0) == 0)
                return &usual_keys[i].kind;
    return NULL;
}

bool gk_usual_kind(const struct gk_facts *facts, const char *name, struct gk_value_kind *out)
{
    const struct gk_known_key *known = gk_known_key_of(facts, name);
    const struct gk_value_kind *usual = find_usual(name);

    if (usual)
        *out = *usual;
    else if (known && known->type != GK_VALUE_ARRAY)
        *out = (struct gk_value_kind){ known->type, false };
    else
        return false;
    return true;
}

/* Letters that are added, dropped or changed, in either case. It gives up past BUDGET, with one more. */
static unsigned count_slips(const char *a, const char *b, unsigned budget)
{
    while (*a && tolower((unsigned char)*a) == tolower((unsigned char)*b))
        a++, b++;
    if (!*a || !*b)
        return (unsigned)GK_MIN(strlen(a) + strlen(b), budget + 1);
    if (!budget)
        return 1;

    unsigned changed = count_slips(a + 1, b + 1, budget - 1), added = count_slips(a + 1, b, budget - 1);
    unsigned dropped = count_slips(a, b + 1, budget - 1);
    unsigned swapped = a[0] == b[1] && a[1] == b[0] ? count_slips(a + 2, b + 2, budget - 1) : budget;
    return 1 + GK_MIN(GK_MIN(changed, swapped), GK_MIN(added, dropped));
}

static const char *last_part(const char *name)
{
    return strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
}

static bool differ_only_in_digits(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

/* A last part of one word, such as "name", is too common to mean anything, unless it is all of the name. */
static unsigned distance(const char *name, const char *other)
{
    const char *last = last_part(name), *own = strchr(name, '.'), *others = strchr(other, '.');
    unsigned slips = count_slips(name, other, MOST_SLIPS);

    if (own && others && own - name == others - other && strncmp(name, other, (size_t)(own - name)) == 0 &&
        differ_only_in_digits(own, others))
        return TOO_FAR;
    if (slips <= MOST_SLIPS && strlen(name) > 4 * slips)
        return slips;
    return strcmp(last, last_part(other)) == 0 && (last == name || strchr(last, '_')) ? MOST_SLIPS + 1
                                                                                      : TOO_FAR;
}

static const struct gk_key *nearest_in(const struct gk_model *model, const char *name, unsigned *least)
{
    const struct gk_key *key, *nearest = NULL;

    *least = TOO_FAR;
    for (size_t i = 0; (key = gk_model_key(model, i)); i++) {
        unsigned how_far = distance(name, key->name.bytes);

        if (how_far < *least)
            *least = how_far, nearest = key;
    }
    return nearest;
}

const struct gk_key *gk_model_nearest_key(const struct gk_model *model, const char *name)
{
    return nearest_in(model, name, &(unsigned){ 0 });
}

struct search {
    const char *name;
    unsigned least;
    struct gk_key_name nearest;
};

static void consider(struct search *search, struct gk_text start, const char *end)
{
    struct gk_key_name other;

    snprintf(other.text, sizeof other.text, "%.*s%s", (int)start.size, start.bytes, end);
    if (!strchr(end, '*') && distance(search->name, other.text) < search->least) {
        search->least = distance(search->name, other.text);
        search->nearest = other;
    }
}

struct gk_key_name gk_meant_key(const struct gk_facts *facts, const char *name)
{
    const struct gk_known_key *known = gk_known_key_of(facts, name);
    struct search search = { .name = name };

    /* The patterns for the tokenizer would take any misspelling, and all its names are spelt out here. */
    if (gk_model_find_key(facts->model, name) || find_usual(name) ||
        (known && !(strchr(known->pattern, '*') && gk_text_starts_with(gk_text_of(name), GGML))))
        return search.nearest;

    const struct gk_key *present = nearest_in(facts->model, name, &search.least);
    if (present)
        snprintf(search.nearest.text, sizeof search.nearest.text, "%s", present->name.bytes);
    for (size_t i = 0; i < GK_COUNT(usual_keys); i++)
        for (const char *const *end = usual_keys[i].ends; *end; end++)
            consider(&search, gk_text_of(usual_keys[i].start), *end);
    for (size_t i = 0; (known = gk_known_key_at(i)); i++)
        consider(&search, *known->pattern == '.' ? facts->architecture : gk_text_of(""), known->pattern);
    return search.nearest;
}
