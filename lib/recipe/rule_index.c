#include "recipe/rule_index.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/util.h"

static int by_name_then_order(const void *first, const void *second)
{
    const struct gk_rule *a = *(const struct gk_rule *const *)first,
                         *b = *(const struct gk_rule *const *)second;
    int order = a->name && b->name ? strcasecmp(a->name, b->name) : GK_COMPARE(!a->name, !b->name);

    return order ? order : GK_COMPARE(a, b);
}

bool gk_rule_index_make(const struct gk_buffer *rules, struct gk_rule_index *out)
{
    *out = (struct gk_rule_index){ .count = rules->size / sizeof(struct gk_rule) };
    out->sorted = calloc(out->count + 1, sizeof(void *));
    if (!out->sorted)
        return false;
    for (size_t i = 0; i < out->count; i++) {
        out->sorted[i] = gk_rule_at(rules, i);
        out->names += out->sorted[i]->name != NULL;
    }
    qsort(out->sorted, out->count, sizeof(void *), by_name_then_order);
    return true;
}

const struct gk_rule *gk_rule_named(const struct gk_rule_index *index, struct gk_text name, size_t nth)
{
    size_t low = 0;

    for (size_t high = index->names; low < high;) {
        size_t middle = (low + high) / 2;

        if (strcasecmp(index->sorted[middle]->name, name.bytes) < 0)
            low = middle + 1;
        else
            high = middle;
    }

    size_t at = low + nth;
    bool is_named = at < index->names && strlen(name.bytes) == name.size &&
                    strcasecmp(index->sorted[at]->name, name.bytes) == 0;
    return is_named ? index->sorted[at] : NULL;
}

int gk_rule_index_find(const struct gk_rule_index *index, struct gk_text name, bool spelt_out,
                       pcre2_match_data *scratch, const struct gk_rule **out, struct gk_error *err)
{
    *out = gk_rule_named(index, name, 0);
    for (size_t i = index->names; i < index->count && (!*out || index->sorted[i] < *out); i++) {
        bool matches = false;

        if (!spelt_out || gk_rule_spells_out(index->sorted[i], name))
            GK_TRY(gk_rule_matches(index->sorted[i], name, scratch, &matches, err));
        if (matches)
            *out = index->sorted[i];
    }
    return 0;
}
