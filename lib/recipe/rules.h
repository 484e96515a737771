/* The user's own rules: PATTERN=TYPE. */
#ifndef GK_RECIPE_RULES_H
#define GK_RECIPE_RULES_H

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/buffer.h"

struct gk_rule {
    char *pattern;
    const char *name; /* the one name that it matches, if it is plainly that; or NULL */
    pcre2_code *code;
    const struct gk_type *type;
};

/* A failure's message starts with ORIGIN. */
int gk_rules_add(struct gk_buffer *rules, struct gk_text pattern, const struct gk_type *type,
                 const char *origin, struct gk_error *err);

/* NULL past the last one. */
const struct gk_rule *gk_rule_at(const struct gk_buffer *rules, size_t index);
void gk_rules_free(struct gk_buffer *rules);

int gk_rule_matches(const struct gk_rule *rule, struct gk_text name, pcre2_match_data *scratch, bool *out,
                    struct gk_error *err);

/* Whether the pattern is NAME itself, give or take anchors and backslashes. */
bool gk_rule_spells_out(const struct gk_rule *rule, struct gk_text name);

#endif
