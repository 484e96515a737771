#include "format/hf/card.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "base/util.h"
#include "format/hf/front_matter.h"
#include "format/hf/json.h"
#include "format/hf/model_id.h"

#define HUB "https://huggingface.co/"
#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define KEY_BYTES 64

struct card {
    struct gk_folder *folder;
    struct gk_metadata *metadata;
    char file[sizeof "README.md"];
    json_t *fields;
};

/* Appends the texts of a field, which may be one or a list, to a buffer of strings. */
static int collect(const struct card *card, const char *field, struct gk_buffer *texts, struct gk_error *err)
{
    const json_t *item;

    for (size_t i = 0; (item = gk_json_item(gk_json_get(card->fields, field), i)); i++) {
        if (i == GK_MAX_CARD_ENTRIES || json_string_length(item) > GK_MAX_CARD_TEXT_BYTES) {
            gk_folder_warn(card->folder, card->file,
                           "%s: entry %zu and any after it are left out: the limits are "
                           "%zu entries and %zu bytes",
                           field, i + 1, GK_MAX_CARD_ENTRIES, GK_MAX_CARD_TEXT_BYTES);
            break;
        }

        const char *text = json_string_value(item), *other;
        for (size_t j = 0; text && (other = gk_string_at(texts, j)); j++)
            text = strcmp(text, other) == 0 ? NULL : text;
        if (text && *text)
            GK_TRY(gk_keep_string(texts, strdup(text), err));
    }
    return 0;
}

/* Sets general.GROUP PART, unless TEXT is empty. */
static int set(const struct card *card, const char *group, const char *part, const char *text,
               struct gk_error *err)
{
    char key[KEY_BYTES];

    snprintf(key, sizeof key, "general.%s%s", group, part);
    return *text ? gk_metadata_set_text(card->metadata, key, text, err) : 0;
}

static int set_joined(const struct card *card, const char *part, const char *field, struct gk_error *err)
{
    struct gk_buffer texts = { 0 }, joined = { 0 };
    int status = collect(card, field, &texts, err);
    const char *text;

    for (size_t i = 0; (text = gk_string_at(&texts, i)); i++) {
        gk_buffer_append(&joined, ",", i > 0);
        gk_buffer_append(&joined, text, strlen(text));
    }
    gk_buffer_append(&joined, "", 1);
    if (!status)
        status = joined.failed ? gk_fail_memory(err) : set(card, "", part, (const char *)joined.bytes, err);
    gk_buffer_free(&joined);
    gk_free_strings(&texts);
    return status;
}

static int set_list(const struct card *card, const char *key, const char *field, const char *other_field,
                    struct gk_error *err)
{
    struct gk_buffer texts = { 0 };
    int status = collect(card, field, &texts, err);

    if (!status)
        status = collect(card, other_field, &texts, err);
    if (!status && texts.size)
        status = gk_metadata_set_texts(card->metadata, key, &texts, err);
    gk_free_strings(&texts);
    return status;
}

/* Training tools also write the path that they loaded from, which is no one else's business. */
static bool is_hub_id(const char *id)
{
    const char *rest = id + strspn(id, ID_CHARACTERS);

    if (rest == id || *id == '.')
        return false;
    return !*rest || (*rest == '/' && rest[1] && !rest[1 + strspn(rest + 1, ID_CHARACTERS)]);
}

static int set_source(const struct card *card, const char *kind, uint32_t index, const char *id,
                      struct gk_error *err)
{
    char group[KEY_BYTES / 2], url[sizeof HUB "datasets/" + GK_ID_BYTES];
    struct gk_model_id parts;

    gk_split_model_id(id, &parts);
    snprintf(group, sizeof group, "%s.%" PRIu32 ".", kind, index);
    snprintf(url, sizeof url, HUB "%s%s", strcmp(kind, "dataset") == 0 ? "datasets/" : "", id);
    GK_TRY(set(card, group, "name", parts.name, err));
    GK_TRY(set(card, group, "version", parts.version, err));
    GK_TRY(set(card, group, "organization", parts.organization, err));
    return set(card, group, "repo_url", *parts.organization ? url : "", err);
}

static int set_sources(const struct card *card, const char *kind, const char *field, struct gk_error *err)
{
    struct gk_buffer ids = { 0 };
    int status = collect(card, field, &ids, err);
    char key[KEY_BYTES];
    uint32_t count = 0;
    const char *id;

    for (size_t i = 0; !status && (id = gk_string_at(&ids, i)); i++) {
        const char *bare = id + (gk_text_starts_with(gk_text_of(id), HUB) ? strlen(HUB) : 0);

        if (bare > id && gk_text_starts_with(gk_text_of(bare), "datasets/"))
            bare += strlen("datasets/");
        if (is_hub_id(bare))
            status = set_source(card, kind, count++, bare, err);
        else
            gk_folder_warn(card->folder, card->file, "%s: '%s' is left out, since it is no name on the hub",
                           field, id);
    }
    gk_free_strings(&ids);
    snprintf(key, sizeof key, "general.%s.count", kind);
    return status || !count ? status : gk_metadata_set_u32(card->metadata, key, count, err);
}

/* The hub's cache has models--ORGANIZATION--NAME/snapshots/COMMIT. PATH is changed. */
static void name_path(char *path, char id[GK_ID_BYTES])
{
    const char *name = gk_base_name(path), *dashes = NULL;
    size_t parent = (size_t)(name - path);

    if (gk_text_ends_with((struct gk_text){ path, parent }, "/snapshots/")) {
        path[parent - strlen("/snapshots/")] = '\0';
        if (gk_text_starts_with(gk_text_of(gk_base_name(path)), "models--")) {
            name = gk_base_name(path) + strlen("models--");
            dashes = strstr(name, "--");
        }
    }
    if (dashes)
        snprintf(id, GK_ID_BYTES, "%.*s/%s", (int)(dashes - name), name, dashes + strlen("--"));
    else
        snprintf(id, GK_ID_BYTES, "%s", name);
}

static bool is_name(const char *text)
{
    return *text && strlen(text) < GK_ID_BYTES && gk_is_utf8(gk_text_of(text));
}

/* The configuration's name comes last, since a fine-tune keeps that of its base there. */
static int find_id(const struct card *card, const json_t *config, char id[GK_ID_BYTES], struct gk_error *err)
{
    const struct gk_folder *folder = card->folder;
    const char *place = folder->is_archived ? folder->name : folder->path;
    const char *given = gk_base_name(place), *saved = gk_json_text(config, "_name_or_path");
    bool is_commit = strlen(given) == 40 && !given[strspn(given, "0123456789abcdef")];
    char *path =
        !folder->is_archived && (is_commit || !given[strspn(given, ".")]) ? realpath(place, NULL) : NULL;

    if (!path && !(path = strdup(place)))
        return gk_fail_memory(err);
    name_path(path, id);
    free(path);
    if (!is_name(id) || (is_commit && strcmp(id, given) == 0))
        snprintf(id, GK_ID_BYTES, "%s", is_name(saved) && is_hub_id(saved) ? saved : "");
    return 0;
}

/* With at least two digits, as 7.6B or 135M. */
static void label_size(uint64_t weights, char label[GK_ID_BYTES])
{
    const char *unit = "KMBT";
    uint64_t scale = 1000;

    for (; unit[1] && weights >= 1000 * scale - scale / 2; unit++)
        scale *= 1000;

    uint64_t tenths = (weights + scale / 20) / (scale / 10);
    if (tenths < 100)
        snprintf(label, GK_ID_BYTES, "%" PRIu64 ".%" PRIu64 "%c", tenths / 10, tenths % 10, *unit);
    else
        snprintf(label, GK_ID_BYTES, "%" PRIu64 "%c", (weights + scale / 2) / scale, *unit);
}

/* The card's PART or model_PART, if it has one. */
static const char *stated(const struct card *card, const char *part, const char *otherwise)
{
    char field[KEY_BYTES];

    snprintf(field, sizeof field, "model_%s", part);
    if (is_name(gk_json_text(card->fields, field)))
        return gk_json_text(card->fields, field);
    return is_name(gk_json_text(card->fields, part)) ? gk_json_text(card->fields, part) : otherwise;
}

/* With phi3 in its name, llama.cpp gives any model the special tokens of Phi-3, or fails to load it. */
static int set_name(const struct card *card, const char *name, struct gk_error *err)
{
    char safe[2 * GK_ID_BYTES], *end = safe;

    for (const char *at = name; *at; at++) {
        if (*at == '3' && at - name >= 3 && strncasecmp(at - 3, "phi", 3) == 0)
            *end++ = ' ';
        *end++ = *at;
    }
    *end = '\0';
    return set(card, "", "name", safe, err);
}

static int set_names(const struct card *card, const json_t *config, uint64_t weights, struct gk_error *err)
{
    struct gk_model_id folder, parts;
    char id[GK_ID_BYTES];

    GK_TRY(find_id(card, config, id, err));
    gk_split_model_id(id, &folder);
    gk_split_model_id(stated(card, "name", id), &parts);
    if (!*parts.size_label && weights)
        label_size(weights, parts.size_label);
    GK_TRY(set_name(card, parts.name, err));
    GK_TRY(set(card, "", "version", stated(card, "version", parts.version), err));
    GK_TRY(set(card, "", "organization",
               stated(card, "organization", *parts.organization ? parts.organization : folder.organization),
               err));
    GK_TRY(set(card, "", "finetune", stated(card, "finetune", parts.finetune), err));
    GK_TRY(set(card, "", "basename", stated(card, "basename", parts.basename), err));
    return set(card, "", "size_label", stated(card, "size_label", parts.size_label), err);
}

static int set_sampling(const struct card *card, const json_t *generation, struct gk_error *err)
{
    static const char *const reals[][2] = { { "general.sampling.temp", "temperature" },
                                            { "general.sampling.top_p", "top_p" },
                                            { "general.sampling.min_p", "min_p" } };
    uint32_t top_k;

    if (gk_json_u32(gk_json_get(generation, "top_k"), &top_k) && top_k <= INT32_MAX)
        GK_TRY(gk_metadata_set(card->metadata, "general.sampling.top_k", GK_VALUE_I32, &top_k, sizeof top_k,
                               err));
    for (size_t i = 0; i < GK_COUNT(reals); i++) {
        const json_t *value = gk_json_get(generation, reals[i][1]);
        float real = (float)json_number_value(value);

        if (json_is_number(value) && isfinite(real))
            GK_TRY(gk_metadata_set(card->metadata, reals[i][0], GK_VALUE_F32, &real, sizeof real, err));
    }
    return 0;
}

/* Its name may be in any case. */
static int read_fields(struct card *card, struct gk_error *err)
{
    struct gk_buffer names = { 0 };
    int status = gk_folder_list(card->folder, "", &names, err);
    const char *name;

    for (size_t i = 0; !*card->file && (name = gk_string_at(&names, i)); i++)
        if (strcasecmp(name, "readme.md") == 0)
            memcpy(card->file, name, sizeof card->file);
    gk_free_strings(&names);
    return status || !*card->file ? status
                                  : gk_read_front_matter(card->folder, card->file, &card->fields, err);
}

static int set_fields(const struct card *card, struct gk_error *err)
{
    GK_TRY(set_joined(card, "license", "license", err));
    GK_TRY(set_joined(card, "license.name", "license_name", err));
    GK_TRY(set_joined(card, "license.link", "license_link", err));
    GK_TRY(set_sources(card, "base_model", "base_model", err));
    GK_TRY(set_sources(card, "dataset", "datasets", err));
    GK_TRY(set_list(card, "general.tags", "tags", "pipeline_tag", err));
    return set_list(card, "general.languages", "language", "languages", err);
}

int gk_card_read(struct gk_folder *folder, const json_t *config, uint64_t weights,
                 struct gk_metadata *metadata, struct gk_error *err)
{
    struct card card = { .folder = folder, .metadata = metadata };
    json_t *generation = NULL;
    int status = read_fields(&card, err);

    if (!status)
        status = set_names(&card, config, weights, err);
    if (!status)
        status = set_fields(&card, err);
    if (!status)
        status = gk_folder_read_json(folder, "generation_config.json", &generation, err);
    if (!status)
        status = set_sampling(&card, generation, err);
    json_decref(generation);
    json_decref(card.fields);
    return status;
}
