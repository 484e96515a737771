#include "convert/side_forms.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "base/text_file.h"
#include "io/input.h"

#define MOST_BYTES ((size_t)1 << 30)
#define MANIFEST_START "{\n \"tool\": \"gguf-convert\","
#define CARD_START "| File | Type | Files | Size | Bits a weight | Weight error |"
#define CARD_RULE "|---|---|--:|--:|--:|--:|"
#define SCORES_START "| File | Size | KL divergence | 99th percentile | Same top token | Perplexity |\n"
#define COSINES_START "| File | Size | Cosine | Least cosine |\n"
#define SHA256_DIGITS (GK_SHA256_SIZE - 1)

/* A link to the file, its type, and four figures. */
static bool is_card_row(const char *line)
{
    const char *link_end = strstr(line, ") | ");
    int end = 0;

    if (strncmp(line, "| [", 3) != 0 || !link_end)
        return false;
    sscanf(link_end, ") | %*[^ |] | %*[0-9] | %*[0-9.] %*[A-Za-z] | %*[0-9.] |%*[0-9.% ]|%n", &end);
    return end && !link_end[end];
}

/* A name that is spelt out in full, where a rule that a person wrote has a pattern. */
static bool is_recipe_line(const char *line)
{
    const char *end = strstr(line, "$=");
    const struct gk_type *type = end ? gk_type_by_name(end + strlen("$=")) : NULL;

    return line[0] == '^' && type && strcmp(type->name, end + strlen("$=")) == 0 &&
           strpbrk(line + 1, "^$*+?|()[]{}") == end;
}

bool gk_is_named_as_model(const char *path)
{
    const char *name = gk_base_name(path);

    return strcasestr(name, ".gguf") || strcasestr(name, ".safetensors") || strcasestr(name, ".tar") ||
           strcasestr(name, ".zip");
}

static char *unescaped(char *name)
{
    char *end = name;

    for (const char *c = name; *c; c++) {
        bool is_escaped = *c == '\\' && c[1];

        c += is_escaped;
        if (is_escaped && (*c == 'n' || *c == 'r'))
            *end++ = *c == 'n' ? '\n' : '\r';
        else
            *end++ = *c;
    }
    *end = '\0';
    return name;
}

/* A line that starts with a backslash has escapes in its name. */
static int read_checksum_line(const char *path, char *line, struct gk_side_form *form, struct gk_error *err)
{
    bool has_escapes = *line == '\\';
    char *listed;

    if (!line[strspn(line, " \t")])
        return 0;
    line += has_escapes;
    form->matches = strspn(line, "0123456789abcdef") == SHA256_DIGITS &&
                    strncmp(line + SHA256_DIGITS, "  ", 2) == 0 && line[SHA256_DIGITS + 2] != '/';
    if (!form->matches)
        return 0;

    char *name = line + SHA256_DIGITS + 2;
    if (asprintf(&listed, "%.*s%s", (int)(gk_base_name(path) - path), path,
                 has_escapes ? unescaped(name) : name) < 0)
        return gk_fail_memory(err);
    return gk_keep_string(&form->listed, listed, err);
}

static int read_lines(const char *path, char *text, enum gk_side_file kind, struct gk_side_form *form,
                      struct gk_error *err)
{
    static const char *const card_start[] = { CARD_START, CARD_RULE };
    char *rest;

    for (char *line = strtok_r(text, "\n", &rest); line && form->matches;
         line = strtok_r(NULL, "\n", &rest), form->lines++) {
        if (kind == GK_SIDE_CHECKSUMS)
            GK_TRY(read_checksum_line(path, line, form, err));
        else if (kind == GK_SIDE_RECIPE)
            form->matches = is_recipe_line(line);
        else
            form->matches = form->lines < 2 ? strcmp(line, card_start[form->lines]) == 0 : is_card_row(line);
    }
    return 0;
}

static int is_manifest(const char *text, bool *out, struct gk_error *err)
{
    *out = gk_text_starts_with(gk_text_of(text), MANIFEST_START);
    if (!*out)
        return 0;
    errno = 0;

    json_t *manifest = json_loads(text, JSON_ALLOW_NUL, NULL);
    *out = json_is_array(json_object_get(manifest, "outputs"));
    json_decref(manifest);
    return !*out && errno == ENOMEM ? gk_fail_memory(err) : 0;
}

/* So that a model of any size is turned away unread. */
static int may_be_text(const char *path, bool *out, struct gk_error *err)
{
    struct gk_input input = { 0 };
    char bytes[GK_SNIFF_BYTES];
    struct gk_text start;
    int status = gk_input_init(&input, path, err);

    if (!status)
        status = gk_input_sniff(&input, bytes, &start, err);
    *out = !status && !memchr(start.bytes, 0, start.size);
    gk_input_free(&input);
    return status;
}

/* *OUT is NULL if the file is not text. */
static int read_text(const char *path, char **out, struct gk_error *err)
{
    bool is_text;

    *out = NULL;
    GK_TRY(may_be_text(path, &is_text, err));

    int status = is_text ? gk_read_text_file(path, MOST_BYTES, NULL, out, err) : 0;
    if (status)
        *out = NULL;
    return gk_blames_content(status) ? 0 : status;
}

static bool is_table(char *text, size_t columns)
{
    char *rest;

    for (const char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        size_t bars = 0;

        for (const char *c = line; *c; c++)
            bars += *c == '|' && (c == line || c[-1] != '\\');
        if (line[0] != '|' || line[strlen(line) - 1] != '|' || bars != columns + 1)
            return false;
    }
    return true;
}

int gk_has_score_card_form(const char *path, bool *out, struct gk_error *err)
{
    char *text;

    GK_TRY(read_text(path, &text, err));
    *out = text && ((gk_text_starts_with(gk_text_of(text), SCORES_START) && is_table(text, 6)) ||
                    (gk_text_starts_with(gk_text_of(text), COSINES_START) && is_table(text, 4)));
    free(text);
    return 0;
}

int gk_read_side_form(const char *path, enum gk_side_file kind, struct gk_side_form *out,
                      struct gk_error *err)
{
    char *text;

    GK_TRY(read_text(path, &text, err));
    out->matches = text;
    if (!text)
        return 0;

    int status = kind == GK_SIDE_MANIFEST ? is_manifest(text, &out->matches, err)
                                          : read_lines(path, text, kind, out, err);
    free(text);
    return status;
}
