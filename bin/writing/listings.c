#include "writing/listings.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/json.h"
#include "common/paths.h"
#include "common/tool.h"
#include "writing/card.h"
#include "writing/checksums.h"
#include "writing/entry.h"
#include "writing/manifest.h"

/* Shards have a folder of their own, and that may be in one for a model's variant. */
#define FOLDERS_ABOVE 2

#define DIGITS (GK_SHA256_SIZE - 1)
#define MOST_BYTES ((size_t)1 << 30)
#define HEX "0123456789abcdefABCDEF"
#define TAG "SHA256 ("
#define AFTER_TAG ") = "

/* If sha256sum -c reads the first line of TEXT, returns it as gguf-convert would write it, to be freed.
 * *DIGITS_AT is then the place of its hash in TEXT. */
static char *plain_checksum(const char *text, size_t *digits_at)
{
    int escapes = *text == '\\';
    const char *name = text + escapes, *end = text + strcspn(text, "\r\n"), *digits = name;

    if (strspn(digits, HEX) == DIGITS && digits[DIGITS] == ' ') {
        name += DIGITS + 1;
        name += *name == ' ' || *name == '*';
    } else if (strncmp(name, TAG, strlen(TAG)) == 0 &&
               (size_t)(end - name) > strlen(TAG AFTER_TAG) + DIGITS) {
        name += strlen(TAG);
        digits = end - DIGITS;
        end = digits - strlen(AFTER_TAG);
    } else {
        return NULL;
    }
    *digits_at = (size_t)(digits - text);
    return new_string("%.*s%.*s  %.*s", escapes, text, DIGITS, digits, (int)(end - name), name);
}

static const char *past_comments(const char *text)
{
    while (*(text += strspn(text, " \t\r\n")) == '#')
        text += strcspn(text, "\r\n");
    return text;
}

/* SIDE_FILES if it is none. */
static enum side_file kind_of(const char *path, const char *start)
{
    size_t digits_at;
    char *first = plain_checksum(past_comments(start), &digits_at);
    bool is_list = first != NULL;

    free(first);
    if (is_list)
        return CHECKSUMS;
    if (*start == '{' && strstr(start, "\"tool\": \"gguf-convert\""))
        return MANIFEST;
    return fnmatch("*.md", path, FNM_CASEFOLD) == 0 || strstr(start, "ggufkit:begin") ? CARD : SIDE_FILES;
}

/* What the user may not read is not theirs to keep true. */
static int examine(const char *path, json_t *found, struct gk_error *err)
{
    char start[512] = "";
    struct stat file;

    if (stat(path, &file) || !S_ISREG(file.st_mode) || (uint64_t)file.st_size > MOST_BYTES)
        return 0;

    FILE *in = fopen(path, "re");
    if (!in)
        return errno == EACCES || errno == ENOENT ? 0 : fail_for_errno(err, path);

    int status = !fread(start, 1, sizeof start - 1, in) && ferror(in) ? fail_for_errno(err, path) : 0;
    enum side_file kind = kind_of(path, after_byte_order_mark(start));
    fclose(in);
    if (kind != SIDE_FILES) {
        char *way = relative_path("here", path);

        if (json_object_set_new_nocheck(found, way, count_json(kind)))
            allocated(NULL);
        free(way);
    }
    return status;
}

static bool is_named_as_side_file(const char *name)
{
    return fnmatch("@(*sums*|*checksum*|*sha256*|*manifest*|*.json|*.md)", name,
                   FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static int search_folder(const char *folder, bool takes_any_name, json_t *found, struct gk_error *err)
{
    DIR *entries = opendir(folder);
    int status = 0;

    if (!entries)
        return errno == EACCES ? 0 : fail_for_errno(err, folder);
    for (const struct dirent *entry; !status && (entry = readdir(entries));) {
        char path[PATH_MAX + NAME_MAX + 1];

        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        if (*entry->d_name != '.' && (takes_any_name || is_named_as_side_file(entry->d_name)))
            status = examine(path, found, err);
    }
    closedir(entries);
    return status;
}

static bool is_within(const char *folder, const struct words *named)
{
    for (size_t i = 0; i < named->count; i++) {
        size_t size = strlen(named->all[i]);

        if (strncmp(folder, named->all[i], size) == 0 && (!folder[size] || folder[size] == '/'))
            return true;
    }
    return false;
}

int find_listings(const char *path, const struct words *named, json_t *searched, json_t *found,
                  struct gk_error *err)
{
    char *way = beside(path, "."), *folder = realpath(way, NULL);
    int status = folder ? 0 : fail_for_errno(err, way);

    for (int level = 0; !status && folder && *folder && level <= FOLDERS_ABOVE; level++) {
        bool takes_any_name = !level || is_within(folder, named);
        const json_t *earlier = json_object_get(searched, folder);

        if (!earlier || (takes_any_name && !json_is_true(earlier))) {
            status = search_folder(folder, takes_any_name, found, err);
            if (json_object_set_new_nocheck(searched, folder, json_boolean(takes_any_name)))
                allocated(NULL);
        }
        *strrchr(folder, '/') = '\0';
    }
    free(folder);
    free(way);
    return status;
}

struct revising {
    const char *path;
    revise_fn *revise;
    void *context;
    bool has_changed;
};

static bool revise_all(struct revising *revising, json_t *entries)
{
    bool has_changed = false;

    for (size_t i = 0; i < json_array_size(entries); i++)
        has_changed |= revising->revise(revising->context, revising->path, json_array_get(entries, i));
    revising->has_changed |= has_changed;
    return has_changed;
}

/* Another program may have written the list, so only the digits change. */
static int revise_checksums(struct revising *revising, char *text, struct gk_error *err)
{
    for (char *line = (char *)after_byte_order_mark(text); *line; line += strspn(line, "\r\n")) {
        size_t digits_at = 0;
        char *alone = plain_checksum(line, &digits_at);
        json_t *entries = read_checksums(alone ? alone : "");

        if (revise_all(revising, entries))
            memcpy(line + digits_at,
                   string_field(json_array_get(files_of(json_array_get(entries, 0)), 0), "sha256"), DIGITS);
        line += strcspn(line, "\r\n");
        json_decref(entries);
        free(alone);
    }
    return revising->has_changed ? gk_write_file(revising->path, text, strlen(text), GK_CONVERT_SYNC, err)
                                 : 0;
}

static int revise_manifest(struct revising *revising, const char *text, struct gk_error *err)
{
    json_t *manifest = parse_json(after_byte_order_mark(text));
    struct draft draft;
    int status = 0;

    if (revise_all(revising, json_object_get(manifest, "outputs"))) {
        dump_manifest(begin_draft(&draft), manifest);
        status = save_draft(&draft, revising->path, GK_CONVERT_SYNC, err);
    }
    json_decref(manifest);
    return status;
}

static int revise_card(struct revising *revising, const char *text, struct gk_error *err)
{
    struct section section;

    if (find_section(revising->path, text, &section, err)) {
        complain("warning: %s", err->message);
        return 0;
    }

    json_t *entries = read_card(section);
    int status = revise_all(revising, entries)
                     ? rewrite_card(revising->path, text, section, entries, false, GK_CONVERT_SYNC, err)
                     : 0;
    json_decref(entries);
    return status;
}

int revise_listing(const char *path, enum side_file kind, revise_fn *revise, void *context, bool *has_changed,
                   struct gk_error *err)
{
    struct revising revising = { path, revise, context, false };
    char *text;
    int status = read_text_if_any(path, MOST_BYTES, &text, err);

    if (text)
        status = kind == CHECKSUMS ? revise_checksums(&revising, text, err)
                                   : (kind == MANIFEST ? revise_manifest : revise_card)(&revising, text, err);
    free(text);
    *has_changed = revising.has_changed;
    return status == GK_EFORMAT ? 0 : status;
}
