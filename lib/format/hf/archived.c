#include "format/hf/archived.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "format/hf/bounds.h"
#include "format/hf/weights.h"
#include "format/safetensors/safetensors.h"

#define CONFIG "config.json"

static bool matches_any(const char *name, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, FNM_PERIOD) != 0)
        patterns++;
    return *patterns;
}

bool gk_may_be_in_folder(const char *name, const struct gk_open_options *options)
{
    const char *wanted = options->member ? options->member : "";
    size_t size;

    wanted += strncmp(wanted, "./", 2) ? 0 : 2;
    for (size = strlen(wanted); size && wanted[size - 1] == '/';)
        size--;
    if (size && (strncmp(name, wanted, size) != 0 || name[size] != '/'))
        return false;
    return gk_is_pickle_name(gk_base_name(name)) ||
           matches_any(gk_base_name(name),
                       GK_WORDS("*.safetensors", "model.safetensors.index.json", CONFIG, "*_config.json",
                                "modules.json", "README.md", "tokenizer.json", "special_tokens_map.json",
                                "added_tokens.json", "chat_template.json", "*.jinja", "*.model", "vocab.json",
                                "vocab.txt", "merges.txt"));
}

/* Weights end where their table says, and no other file is read past the limit of JSON. */
static int find_end(const struct gk_input *start, const struct gk_open_options *options, uint64_t *end,
                    struct gk_error *err)
{
    struct gk_input endless = gk_input_range(start, 0, INT64_MAX);
    char bytes[GK_SNIFF_BYTES];
    struct gk_header header;
    struct gk_text text;

    *end = GK_MAX_JSON_BYTES;
    GK_TRY(gk_input_sniff(start, bytes, &text, err));
    if (!gk_is_safetensors(text))
        return 0;

    int status = gk_safetensors_read(&endless, options, &header, err);
    *end = status ? 0 : header.data_end;
    gk_header_free(&header);
    return status;
}

int gk_keep_member(struct gk_folder *members, struct gk_spool *spool, const char *archive, const char *name,
                   struct gk_stream *member, const struct gk_open_options *options, struct gk_error *err)
{
    struct gk_input input = { 0 };
    char *shown;

    members->is_archived = true;
    members->options = options;
    if (gk_folder_file(members, GK_MAX_MEMBERS - 1))
        return gk_fail(err, GK_ELIMIT,
                       "%s: exceeds the limit of %zu files of models; choose one with --member", archive,
                       GK_MAX_MEMBERS);
    if ((!members->path && !(members->path = strdup(archive))) ||
        asprintf(&shown, "%s(%s)", archive, name) < 0)
        return gk_fail_memory(err);

    /* A pickle is only ever named. */
    int status = gk_is_pickle_name(gk_base_name(name))
                     ? 0
                     : gk_spool_keep(spool, member, shown, options, find_end, &input, err);
    free(shown);
    input.is_member = true;
    if (!status)
        return gk_folder_adopt(members, name, input, err);
    gk_input_free(&input);
    return status;
}

/* Whether there are weights in the folder that the first SIZE bytes of PATH name. */
static bool has_weights(const struct gk_folder *members, const char *path, size_t size)
{
    const struct gk_folder_file *file;

    for (size_t i = 0; (file = gk_folder_file(members, i)); i++)
        if (strncmp(file->name, path, size) == 0 && file->name + size == gk_base_name(file->name) &&
            (matches_any(file->name + size, GK_WORDS("model*.safetensors*")) ||
             gk_is_pickle_name(file->name + size)))
            return true;
    return false;
}

/* The folder's own name, or else the archive's without its extensions. */
static char *name_model(const char *archive, char *subfolder)
{
    char *name = strdup(gk_base_name(*subfolder ? subfolder : archive)), *dot;

    while (name && !*subfolder && (dot = strrchr(name, '.')) &&
           gk_is_one_of(dot, GK_WORDS(".tar", ".tgz", ".zip", ".gz", ".xz", ".zst")))
        *dot = '\0';
    return name;
}

static int narrow(struct gk_folder *members, const char *config, struct gk_error *err)
{
    size_t size = (size_t)(gk_base_name(config) - config);
    char *subfolder = strndup(config, size ? size - 1 : 0), *path;

    if (!subfolder || !(members->name = name_model(members->path, subfolder)) ||
        asprintf(&path, size ? "%s(%s)" : "%s%s", members->path, subfolder) < 0) {
        free(subfolder);
        return gk_fail_memory(err);
    }
    free(members->path);
    members->path = path;
    if (size)
        gk_folder_enter(members, subfolder);
    free(subfolder);
    return 0;
}

int gk_narrow_to_folder(struct gk_folder *members, bool *found, struct gk_error *err)
{
    const struct gk_folder_file *file;
    const char *config = NULL;

    for (size_t i = 0; (file = gk_folder_file(members, i)); i++) {
        const char *name = gk_base_name(file->name);

        if (strcmp(name, CONFIG) != 0 || !has_weights(members, file->name, (size_t)(name - file->name)))
            continue;
        if (config)
            return gk_fail(err, GK_EFORMAT,
                           "%s: holds more than one model, such as those of %s and %s; choose a "
                           "folder with --member",
                           members->path, config, file->name);
        config = file->name;
    }
    *found = config != NULL;
    return config ? narrow(members, config, err) : 0;
}
