#include "plan/rules.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text_file.h"
#include "plan/recipe.h"

#define BLANKS " \t\v\f"
#define MOST_FILE_BYTES (16 << 20)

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

static int add_rule(struct gk_recipe *recipe, const char *text, const char *origin, struct gk_error *err)
{
    /* The last one, since a pattern may look ahead with (?=...). */
    const char *equals = strrchr(text, '=');
    struct gk_rule rule;
    PCRE2_SIZE offset;
    int code;

    if (!equals || equals == text || !equals[1])
        return gk_fail(err, GK_EUSAGE, "%s: '%s' is not a rule; write PATTERN=TYPE, with no spaces", origin,
                       text);
    GK_TRY(gk_find_writable_type(equals + 1, origin, &rule.type, err));

    size_t size = (size_t)(equals - text);
    rule.code = pcre2_compile((PCRE2_SPTR)text, size, PCRE2_CASELESS, &code, &offset, NULL);
    if (!rule.code)
        return gk_fail(err, GK_EUSAGE, "%s: '%.*s' is not a regular expression: %s, at byte %zu", origin,
                       (int)size, text, explain(code).text, offset);
    rule.pattern = calloc(2, size + 1);
    if (rule.pattern) {
        rule.name = whole_name(memcpy(rule.pattern, text, size), rule.pattern + size + 1);
        gk_buffer_append(&recipe->rules, &rule, sizeof rule);
    }
    if (rule.pattern && !recipe->rules.failed)
        return 0;
    free_rule(&rule);
    return gk_fail_memory(err);
}

int gk_recipe_add_rule(struct gk_recipe *recipe, const char *rule, struct gk_error *err)
{
    return add_rule(recipe, rule, "--tensor-type", err);
}

static int add_lines(struct gk_recipe *recipe, char *text, const char *path, struct gk_error *err)
{
    char origin[sizeof err->message], *rest;

    for (size_t number = 1; *text; number++) {
        char *line = text, *end = line + strcspn(line, "\r\n");

        text = end + (*end != '\0');
        *end = '\0';
        snprintf(origin, sizeof origin, "%s: line %zu", path, number);
        for (char *word = strtok_r(line, BLANKS, &rest); word && *word != '#';
             word = strtok_r(NULL, BLANKS, &rest))
            GK_TRY(add_rule(recipe, word, origin, err));
    }
    return 0;
}

/* Only a comma that follows a type parts two rules, since a pattern may have its own. */
int gk_recipe_add_rule_list(struct gk_recipe *recipe, const char *list, struct gk_error *err)
{
    char *text = strdup(list), *rest;
    size_t earlier = recipe->rules.size;
    int status = text ? 0 : gk_fail_memory(err);

    for (char *at = text; at && (at = strchr(at, '='));) {
        for (at++; isalnum((unsigned char)*at) || *at == '_';)
            at++;
        for (; *at && strchr(",\r\n" BLANKS, *at); at++)
            *at = ' ';
    }
    for (char *word = text ? strtok_r(text, "\r\n" BLANKS, &rest) : NULL; word && !status;
         word = strtok_r(NULL, "\r\n" BLANKS, &rest))
        status = add_rule(recipe, word, "--custom-q", err);
    free(text);
    if (!status && recipe->rules.size == earlier)
        return gk_recipe_warn(recipe, err, "--custom-q changes nothing: it has no rules");
    return status;
}

int gk_recipe_add_rule_file(struct gk_recipe *recipe, const char *path, struct gk_error *err)
{
    size_t earlier = recipe->rules.size;
    char *text;

    GK_TRY(gk_read_text_file(path, MOST_FILE_BYTES, &recipe->rule_files, &text, err));

    int status = add_lines(recipe, text, path, err);
    free(text);
    if (!status && recipe->rules.size == earlier)
        return gk_recipe_warn(recipe, err, "%s: --tensor-type-file changes nothing: the file has no rules",
                              path);
    return status;
}
