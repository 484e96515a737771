#include "format/hf/front_matter.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "base/error.h"
#include "base/text.h"
#include "format/hf/bounds.h"

#define IGNORED "; the model gets no licence or other key from the card until that is mended"

struct reading {
    struct gk_folder *folder;
    const char *name;
    yaml_parser_t parser;
    json_t *anchors;
    size_t lines_before;
    bool is_broken;
};

static int give_up(struct reading *reading, size_t line, const char *problem)
{
    gk_folder_warn(reading->folder, reading->name, "line %zu: is not YAML: %s" IGNORED,
                   reading->lines_before + line + 1, problem);
    reading->is_broken = true;
    return GK_EFORMAT;
}

static json_t *scalar_of(const yaml_event_t *event)
{
    const char *text = (const char *)event->data.scalar.value;

    if (event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
        (!*text || gk_is_one_of(text, GK_WORDS("~", "null", "Null", "NULL"))))
        return json_null();
    return json_string_nocheck(text);
}

static int read_node(struct reading *reading, int depth, json_t **out, struct gk_error *err);

static int read_children(struct reading *reading, int depth, json_t *parent, struct gk_error *err)
{
    for (;;) {
        json_t *first, *second = NULL;
        int status = read_node(reading, depth, &first, err);

        if (status || !first)
            return status;
        if (json_is_object(parent))
            status = read_node(reading, depth, &second, err);
        if (!status &&
            (json_is_array(parent) ? json_array_append(parent, first)
                                   : json_is_string(first) &&
                                         json_object_set_nocheck(parent, json_string_value(first), second)))
            status = gk_fail_memory(err);
        json_decref(first);
        json_decref(second);
        GK_TRY(status);
    }
}

/* An alias shares its node, which is complete by then, so nothing grows or loops. */
static int build(struct reading *reading, const yaml_event_t *event, int depth, json_t **out,
                 struct gk_error *err)
{
    const yaml_char_t *anchor;

    if (event->type == YAML_ALIAS_EVENT) {
        *out = json_incref(json_object_get(reading->anchors, (const char *)event->data.alias.anchor));
        return *out ? 0 : give_up(reading, event->start_mark.line, "found an undefined alias");
    }
    if (event->type == YAML_SCALAR_EVENT) {
        anchor = event->data.scalar.anchor;
        *out = scalar_of(event);
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        anchor = event->data.sequence_start.anchor;
        *out = json_array();
    } else if (event->type == YAML_MAPPING_START_EVENT) {
        anchor = event->data.mapping_start.anchor;
        *out = json_object();
    } else {
        bool is_start = event->type == YAML_STREAM_START_EVENT || event->type == YAML_DOCUMENT_START_EVENT;

        return is_start ? read_node(reading, depth, out, err) : 0;
    }
    if (!*out)
        return gk_fail_memory(err);
    if (event->type != YAML_SCALAR_EVENT && depth == GK_MAX_CARD_NESTING)
        return gk_folder_fail(reading->folder, reading->name, err, GK_ELIMIT,
                              "its YAML exceeds the limit of %d levels", GK_MAX_CARD_NESTING);
    if (event->type != YAML_SCALAR_EVENT)
        GK_TRY(read_children(reading, depth + 1, *out, err));
    return anchor && json_object_set_nocheck(reading->anchors, (const char *)anchor, *out)
               ? gk_fail_memory(err)
               : 0;
}

/* *OUT is NULL at the end of a list or mapping, and on failure. */
static int read_node(struct reading *reading, int depth, json_t **out, struct gk_error *err)
{
    yaml_event_t event;

    *out = NULL;
    if (!yaml_parser_parse(&reading->parser, &event))
        return reading->parser.problem
                   ? give_up(reading, reading->parser.problem_mark.line, reading->parser.problem)
                   : gk_fail_memory(err);

    int status = build(reading, &event, depth, out, err);
    yaml_event_delete(&event);
    if (status) {
        json_decref(*out);
        *out = NULL;
    }
    return status;
}

static int parse(struct reading *reading, char *yaml, json_t **out, struct gk_error *err)
{
    if (strlen(yaml) > GK_MAX_CARD_BYTES)
        return gk_folder_fail(reading->folder, reading->name, err, GK_ELIMIT,
                              "its YAML exceeds the limit of %zu bytes", GK_MAX_CARD_BYTES);

    /* YAML forbids indenting with tabs, but cards do it. */
    for (char *tab = yaml; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    if (!yaml_parser_initialize(&reading->parser))
        return gk_fail_memory(err);
    yaml_parser_set_input_string(&reading->parser, (const yaml_char_t *)yaml, strlen(yaml));
    reading->anchors = json_object();

    int status = read_node(reading, 0, out, err);
    if (*out && !json_is_object(*out) && !json_is_null(*out)) {
        json_decref(*out);
        *out = NULL;
        give_up(reading, 1, "expected a field's name, a colon and a plain space");
    }
    json_decref(reading->anchors);
    yaml_parser_delete(&reading->parser);
    return reading->is_broken ? 0 : status;
}

static bool is_fence(const char *line)
{
    if (strncmp(line, "---", strlen("---")) != 0)
        return false;
    line += strlen("---");
    line += strspn(line, " \t");
    return !*line || *line == '\n';
}

int gk_read_front_matter(struct gk_folder *folder, const char *name, json_t **out, struct gk_error *err)
{
    struct reading reading = { .folder = folder, .name = name };
    char *text, *start, *end;
    int status = 0;

    *out = NULL;
    GK_TRY(gk_folder_read_text(folder, name, GK_MAX_SMALL_FILE_BYTES, &text, err));
    for (char *lone = text; lone && (lone = strchr(lone, '\r'));)
        *lone = '\n';
    for (start = text; start && *start && strchr(" \t\n", *start); start++)
        reading.lines_before += *start == '\n';
    if (start && is_fence(start)) {
        end = start = strchrnul(start, '\n');
        while (*end && !is_fence(end + 1))
            end = strchrnul(end + 1, '\n');
        if (*end) {
            end[1] = '\0';
            status = parse(&reading, start, out, err);
        } else {
            give_up(&reading, 0, "no line of --- ends it");
        }
    }
    free(text);
    return status;
}
