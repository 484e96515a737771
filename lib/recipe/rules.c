#include "recipe/rules.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

struct reason {
    PCRE2_UCHAR text[256];
};

static struct reason explain(int code)
{
    struct reason reason;

    pcre2_get_error_message(code, reason.text, sizeof reason.text);
    return reason;
}

const struct gk_rule *gk_rule_at(const struct gk_buffer *rules, size_t index)
{
    return index < rules->size / sizeof(struct gk_rule) ? (const struct gk_rule *)rules->bytes + index : NULL;
}

static void free_rule(const struct gk_rule *rule)
{
    pcre2_code_free(rule->code);
    free(rule->pattern);
}

void gk_rules_free(struct gk_buffer *rules)
{
    const struct gk_rule *rule;

    for (size_t i = 0; (rule = gk_rule_at(rules, i)); i++)
        free_rule(rule);
    gk_buffer_free(rules);
}

int gk_rule_matches(const struct gk_rule *rule, struct gk_text name, pcre2_match_data *scratch, bool *out,
                    struct gk_error *err)
{
    int result = pcre2_match(rule->code, (PCRE2_SPTR)name.bytes, name.size, 0, 0, scratch, NULL);

    *out = result >= 0;
    if (*out || result == PCRE2_ERROR_NOMATCH)
        return 0;
    return gk_fail(err, GK_EUSAGE, "tensor %s: pattern '%s': %s; simplify it", name.bytes, rule->pattern,
                   explain(result).text);
}

bool gk_rule_spells_out(const struct gk_rule *rule, struct gk_text name)
{
    size_t at = 0;

    for (const char *c = rule->pattern; *c; c++)
        if (!strchr("^$\\", *c) &&
            (at == name.size || tolower((unsigned char)*c) != tolower((unsigned char)name.bytes[at++])))
            return false;
    return at == name.size;
}

/* The byte that *PATTERN starts with, if that is plain, an escaped dot or \xNN, and moves on; else 0. */
static char take_literal(const char **pattern)
{
    const char *at = *pattern;

    if (isalnum((unsigned char)*at) || *at == '_' || strncmp(at, "\\.", 2) == 0) {
        *pattern += *at == '\\' ? 2 : 1;
        return (*pattern)[-1];
    }
    if (strncmp(at, "\\x", 2) != 0 || !isxdigit((unsigned char)at[2]) || !isxdigit((unsigned char)at[3]))
        return 0;

    char byte = (char)strtol((char[]){ at[2], at[3], '\0' }, NULL, 16);
    *pattern += byte ? strlen("\\xNN") : 0;
    return byte;
}

/* If PATTERN is ^NAME$ as a saved recipe spells it, writes NAME to OUT and returns that. */
static const char *whole_name(const char *pattern, char *out)
{
    if (*pattern++ != '^')
        return NULL;
    for (char *end = out; (*end = take_literal(&pattern));)
        end++;
    return strcmp(pattern, "$") == 0 ? out : NULL;
}

int gk_rules_add(struct gk_buffer *rules, struct gk_text pattern, const struct gk_type *type,
                 const char *origin, struct gk_error *err)
{
    struct gk_rule rule = { .type = type };
    PCRE2_SIZE offset;
    int code;

    rule.code = pcre2_compile((PCRE2_SPTR)pattern.bytes, pattern.size, PCRE2_CASELESS, &code, &offset, NULL);
    if (!rule.code)
        return gk_fail(err, GK_EUSAGE, "%s: '%.*s' is not a regular expression: %s, at byte %zu", origin,
                       (int)pattern.size, pattern.bytes, explain(code).text, offset);
    rule.pattern = calloc(2, pattern.size + 1);
    if (rule.pattern) {
        memcpy(rule.pattern, pattern.bytes, pattern.size);
        rule.name = whole_name(rule.pattern, rule.pattern + pattern.size + 1);
        gk_buffer_append(rules, &rule, sizeof rule);
    }
    if (rule.pattern && !rules->failed)
        return 0;
    free_rule(&rule);
    return gk_fail_memory(err);
}
