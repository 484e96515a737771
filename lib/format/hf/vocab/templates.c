#include "format/hf/vocab/templates.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "format/hf/bounds.h"
#include "format/hf/json.h"

#define KEY "tokenizer.chat_template"
#define SUBFOLDER "additional_chat_templates"
#define EXTENSION ".jinja"
#define MOST_NAME_BYTES 255
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

struct templates {
    struct gk_folder *folder;
    struct gk_metadata *metadata;
    struct gk_buffer names; /* strings: all but the default */
    size_t count;
};

static int add(struct templates *templates, const char *file, struct gk_text name, const char *text,
               struct gk_error *err)
{
    struct gk_folder *folder = templates->folder;
    char key[sizeof KEY "." + MOST_NAME_BYTES] = KEY;

    if (text && !*text)
        return 0;
    if (++templates->count > GK_MAX_TEMPLATES)
        return gk_folder_fail(folder, file, err, GK_ELIMIT, "exceeds the limit of %zu chat templates",
                              GK_MAX_TEMPLATES);
    if (!text || !name.size || name.size > MOST_NAME_BYTES)
        return gk_folder_fail(folder, file, err, GK_EFORMAT,
                              "a chat template lacks its text, or a name of 1 to %d bytes", MOST_NAME_BYTES);
    if (strlen(text) > GK_MAX_TEMPLATE_BYTES)
        return gk_folder_fail(folder, file, err, GK_ELIMIT, "a chat template exceeds the limit of %zu bytes",
                              GK_MAX_TEMPLATE_BYTES);
    if (!gk_is_utf8(gk_text_of(text)))
        return gk_folder_fail(folder, file, err, GK_EFORMAT, "is not UTF-8; save it as that");
    if (!gk_text_is(name, "default")) {
        char *suffix = stpcpy(key, KEY ".");

        for (size_t i = 0; i < name.size; i++)
            suffix[i] = (char)(strchr(NAME_CHARACTERS, name.bytes[i]) ? name.bytes[i] : '_');
        GK_TRY(gk_keep_string(&templates->names, strdup(suffix), err));
    }
    if (gk_metadata_find(templates->metadata, key))
        return gk_folder_fail(folder, file, err, GK_EFORMAT, "a second chat template would be %s; rename it",
                              key);
    return gk_metadata_set_text(templates->metadata, key, text, err);
}

static int add_file(struct templates *templates, const char *file, struct gk_text name, struct gk_error *err)
{
    char *text;

    GK_TRY(gk_folder_read_text(templates->folder, file, GK_MAX_TEMPLATE_BYTES, &text, err));

    int status = text ? add(templates, file, name, text, err) : 0;
    free(text);
    return status;
}

static int add_files(struct templates *templates, struct gk_error *err)
{
    struct gk_buffer names = { 0 };
    const char *name;

    GK_TRY(add_file(templates, "chat_template" EXTENSION, gk_text_of("default"), err));

    int status = gk_folder_list(templates->folder, SUBFOLDER, &names, err);
    for (size_t i = 0; !status && (name = gk_string_at(&names, i)); i++) {
        char *file;

        if (!gk_text_ends_with(gk_text_of(name), EXTENSION))
            continue;
        if (asprintf(&file, SUBFOLDER "/%s", name) < 0) {
            status = gk_fail_memory(err);
        } else {
            status =
                add_file(templates, file, (struct gk_text){ name, strlen(name) - strlen(EXTENSION) }, err);
            free(file);
        }
    }
    gk_free_strings(&names);
    return status;
}

/* The value is a template, a list of names with templates, or an object of them. */
static int add_json(struct templates *templates, const char *file, const json_t *settings,
                    struct gk_error *err)
{
    json_t *value = gk_json_get(settings, "chat_template"), *entry;
    const char *name;

    if (value && !json_is_array(value) && !json_is_object(value))
        return add(templates, file, gk_text_of("default"), json_string_value(value), err);
    for (size_t i = 0; (entry = json_array_get(value, i)); i++)
        GK_TRY(add(templates, file, gk_text_of(gk_json_text(entry, "name")),
                   json_string_value(gk_json_get(entry, "template")), err));
    json_object_foreach(value, name, entry)
    {
        GK_TRY(add(templates, file, gk_text_of(name), json_string_value(entry), err));
    }
    return 0;
}

int gk_read_chat_templates(struct gk_folder *folder, const json_t *settings, struct gk_metadata *metadata,
                           struct gk_error *err)
{
    struct templates templates = { .folder = folder, .metadata = metadata };
    json_t *processor = NULL;
    int status = add_files(&templates, err);

    if (!status && !templates.count)
        status = add_json(&templates, "tokenizer_config.json", settings, err);
    if (!status && !templates.count)
        status = gk_folder_read_json(folder, "chat_template.json", &processor, err);
    if (!status)
        status = add_json(&templates, "chat_template.json", processor, err);
    if (!status && templates.names.size)
        status = gk_metadata_set_texts(metadata, KEY "s", &templates.names, err);
    gk_free_strings(&templates.names);
    json_decref(processor);
    return status;
}
