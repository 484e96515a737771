#include "convert/side_forms.h"

#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "base/text_file.h"

#define MOST_BYTES ((size_t)1 << 30)
#define MANIFEST_START "{\n \"tool\": \"gguf-convert\","
#define CARD_START "| File | Type | Files | Size | Bits a weight | Weight error |"
#define SCORES_START "| File | Size | KL divergence | 99th percentile | Same top token | Perplexity |\n"
#define COSINES_START "| File | Size | Cosine | Least cosine |\n"
#define SHA256_DIGITS (GK_SHA256_SIZE - 1)

struct side_file {
    const struct gk_model *source;
    const char *path;
    size_t columns; /* of a table */
};

typedef bool line_test_fn(const struct side_file *file, const char *line);

static bool is_card_line(const struct side_file *file, const char *line)
{
    size_t bars = 0;

    for (const char *c = line; *c; c++)
        bars += *c == '|' && (c == line || c[-1] != '\\');
    return line[0] == '|' && line[strlen(line) - 1] == '|' && bars == file->columns + 1;
}

/* A name that is spelt out in full, where a rule that a person wrote has a pattern. */
static bool is_recipe_line(const struct side_file *file, const char *line)
{
    const char *end = strstr(line, "$=");
    const struct gk_type *type = end ? gk_type_by_name(end + strlen("$=")) : NULL;

    (void)file;
    return line[0] == '^' && type && strcmp(type->name, end + strlen("$=")) == 0 &&
           strpbrk(line + 1, "^$*+?|()[]{}") == end;
}

static bool is_named_as_output(const char *name)
{
    const char *base = gk_base_name(name);

    return !strchr(base, '.') || strcasestr(base, ".gguf") || strcasestr(base, ".safetensors") ||
           strcasestr(base, ".tar") || strcasestr(base, ".zip");
}

/* sha256sum writes the same form, so the user's own list is known by its having a file that is no output. */
static bool is_checksum_line(const struct side_file *file, const char *line)
{
    char listed[2 * PATH_MAX];

    line += *line == '\\';
    if (strspn(line, "0123456789abcdef") != SHA256_DIGITS || strncmp(line + SHA256_DIGITS, "  ", 2) != 0)
        return false;

    const char *name = line + SHA256_DIGITS + 2;
    snprintf(listed, sizeof listed, "%.*s%s", (int)(gk_base_name(file->path) - file->path), file->path, name);
    return *name != '/' && is_named_as_output(name) && !gk_model_has_file(file->source, listed);
}

static bool is_all(const struct side_file *file, char *text, line_test_fn *test)
{
    char *rest;

    for (const char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        if (!test(file, line))
            return false;
    return true;
}

static int is_manifest(const char *text, bool *out, struct gk_error *err)
{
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
    return status == GK_ESYSTEM || status == GK_ENOMEM ? status : 0;
}

int gk_has_score_card_form(const char *path, bool *out, struct gk_error *err)
{
    char *text;

    *out = false;
    GK_TRY(read_text(path, &text, err));
    if (text && gk_text_starts_with(gk_text_of(text), SCORES_START))
        *out = is_all(&(struct side_file){ .columns = 6 }, text, is_card_line);
    else if (text && gk_text_starts_with(gk_text_of(text), COSINES_START))
        *out = is_all(&(struct side_file){ .columns = 4 }, text, is_card_line);
    free(text);
    return 0;
}

int gk_has_side_file_form(const struct gk_model *source, const char *path, bool *out, struct gk_error *err)
{
    struct side_file file = { source, path, .columns = 6 };
    char *text;
    int status = read_text(path, &text, err);

    *out = false;
    if (!text)
        return status;
    if (gk_text_starts_with(gk_text_of(text), MANIFEST_START))
        status = is_manifest(text, out, err);
    else if (gk_text_starts_with(gk_text_of(text), CARD_START))
        *out = is_all(&file, text, is_card_line);
    else
        *out = is_all(&file, text, *text == '^' ? is_recipe_line : is_checksum_line);
    free(text);
    return status;
}
