/* Reading --tensor-type, --tensor-type-file and --custom-q. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text_file.h"
#include "recipe/recipe.h"
#include "recipe/rules.h"

#define BLANKS " \t\v\f"
#define MOST_FILE_BYTES (16 << 20)

static int add_rule(struct gk_recipe *recipe, const char *text, const char *origin, struct gk_error *err)
{
    /* The last one, since a pattern may look ahead with (?=...). */
    const char *equals = strrchr(text, '=');
    const struct gk_type *type;

    if (!equals || equals == text || !equals[1])
        return gk_fail(err, GK_EUSAGE, "%s: '%s' is not a rule; write PATTERN=TYPE, with no spaces", origin,
                       text);
    GK_TRY(gk_find_writable_type(equals + 1, origin, &type, err));
    return gk_rules_add(&recipe->rules, (struct gk_text){ text, (size_t)(equals - text) }, type, origin, err);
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
