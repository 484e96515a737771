/* Finding the first rule for a name. A saved recipe has a rule for every tensor, so those that are one whole
 * name are looked up, and only the others tried in turn. */
#ifndef GK_RECIPE_RULE_INDEX_H
#define GK_RECIPE_RULE_INDEX_H

#include "recipe/rules.h"

struct gk_rule_index {
    const struct gk_rule **sorted; /* the whole names by name, then the others in their order */
    size_t names, count;
};

/* Returns false if memory ran out. Either way, SORTED is to be freed. */
bool gk_rule_index_make(const struct gk_buffer *rules, struct gk_rule_index *out);

/* Of the rules that are the whole of NAME, in their order; NULL past the last one. */
const struct gk_rule *gk_rule_named(const struct gk_rule_index *index, struct gk_text name, size_t nth);

/* *OUT is NULL if none matches. With SPELT_OUT, only those count that spell out the name. */
int gk_rule_index_find(const struct gk_rule_index *index, struct gk_text name, bool spelt_out,
                       pcre2_match_data *scratch, const struct gk_rule **out, struct gk_error *err);

#endif
