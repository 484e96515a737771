#include "writing/upkeep.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/json.h"
#include "common/paths.h"
#include "common/progress.h"
#include "common/tool.h"
#include "writing/listings.h"
#include "writing/records.h"

struct visit {
    struct upkeep *upkeep;
    bool lists_any;
};

static bool will_change(const struct kept_file *file)
{
    return gk_edit_method_of(file->edit) != GK_EDIT_NOTHING;
}

static bool needs_upkeep(const struct kept_file *file)
{
    return will_change(file) || file->journal;
}

/* NULL unless LISTED is one of the files. */
static struct kept_file *find_file(const struct upkeep *upkeep, const char *side_file, const json_t *listed)
{
    const char *name = string_field(listed, "path");
    char *way = *name == '/' ? new_string("%s", name) : beside(side_file, name), *path = realpath(way, NULL);
    struct kept_file *found = NULL;

    if (!path && errno == ENOMEM)
        allocated(NULL);
    for (struct kept_file *file = upkeep->files; path && file < upkeep->files + upkeep->count; file++)
        if (needs_upkeep(file) && strcmp(file->path, path) == 0)
            found = file;
    free(path);
    free(way);
    return found;
}

static struct phrase listed_hash(const json_t *listed)
{
    struct phrase hash;

    snprintf(hash.text, sizeof hash.text, "%s", string_field(listed, "sha256"));
    for (char *c = hash.text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return hash;
}

static bool mark_listed(void *context, const char *side_file, json_t *entry)
{
    struct visit *visit = context;

    for (size_t i = 0; i < json_array_size(files_of(entry)); i++) {
        struct kept_file *file = find_file(visit->upkeep, side_file, json_array_get(files_of(entry), i));

        if (file)
            file->is_listed = visit->lists_any = true;
    }
    return false;
}

static int find_side_files(struct upkeep *upkeep, struct gk_error *err)
{
    json_t *searched = allocated(json_object()), *kind;
    const char *path;
    bool has_changed;
    int status = 0;
    void *next;

    for (struct kept_file *file = upkeep->files; !status && file < upkeep->files + upkeep->count; file++) {
        const char *named = gk_model_file(file->model, 0)->path;

        file->path = realpath(named, NULL);
        status = file->path ? load_journal(file->path, &file->journal, err) : fail_for_errno(err, named);
        if (!status && needs_upkeep(file))
            status = find_listings(named, &upkeep->named, searched, upkeep->side_files, err);
        if (!status && needs_upkeep(file))
            status = find_listings(file->path, &upkeep->named, searched, upkeep->side_files, err);
    }
    json_decref(searched);
    json_object_foreach_safe(upkeep->side_files, next, path, kind)
    {
        struct visit visit = { upkeep, false };

        if (!status)
            status = revise_listing(path, (enum side_file)json_integer_value(kind), mark_listed, &visit,
                                    &has_changed, err);
        if (!status && visit.lists_any)
            status = gk_check_side_files(NULL, 0, &path, 1, err);
        if (!visit.lists_any)
            json_object_del(upkeep->side_files, path);
    }
    return status;
}

/* Before the edits, the files that the options name are hashed too. */
static int hash_files(struct upkeep *upkeep, bool is_before, struct gk_error *err)
{
    char *folder = beside(json_object_iter_key(json_object_iter(upkeep->side_files)), "");
    struct gk_hashes *hashes = NULL;
    struct words paths = { 0 };

    for (struct kept_file *file = upkeep->files; file < upkeep->files + upkeep->count; file++)
        if (file->is_listed && (is_before || file->journal))
            add_word(&paths, new_string("%s", file->path));
    if (is_before)
        add_named_files(&paths, upkeep->asked);

    int status = gk_hashes_start(NULL, 0, (const char *const *)paths.all, paths.count, folder, &hashes, err);
    if (!status)
        status = await_hashes(hashes, upkeep->device, err);
    for (struct kept_file *file = upkeep->files; !status && file < upkeep->files + upkeep->count; file++)
        if (gk_hashes_find(hashes, file->path))
            memcpy(file->sha256, gk_hashes_find(hashes, file->path), GK_SHA256_SIZE);
    if (!status && is_before)
        upkeep->inputs = inputs_json(NULL, upkeep->asked, hashes);
    gk_hashes_free(hashes);
    free_words(&paths);
    free(folder);
    return status;
}

static bool warn_if_wrong(void *context, const char *side_file, json_t *entry)
{
    struct upkeep *upkeep = context;
    const json_t *listed;

    for (size_t i = 0; (listed = json_array_get(files_of(entry), i)); i++) {
        const struct kept_file *file = find_file(upkeep, side_file, listed);
        struct phrase hash = listed_hash(listed);

        if (!file || strcmp(hash.text, file->sha256) == 0 || json_object_get(file->journal, hash.text))
            continue;

        char *warning = new_string(
            "%s: differs already from what %s lists, and may be damaged; that entry is left as it is",
            gk_model_file(file->model, 0)->path, side_file);
        append_element(upkeep->warnings, text_json(text_of(warning)));
        free(warning);
    }
    return false;
}

int begin_upkeep(struct upkeep *upkeep, bool dry_run, struct gk_error *err)
{
    const char *path;
    bool has_changed;
    json_t *kind;

    upkeep->side_files = allocated(json_object());

    int status = find_side_files(upkeep, err);
    if (status || dry_run || !json_object_size(upkeep->side_files))
        return status;
    status = hash_files(upkeep, true, err);
    json_object_foreach(upkeep->side_files, path, kind) if (!status) status = revise_listing(
        path, (enum side_file)json_integer_value(kind), warn_if_wrong, upkeep, &has_changed, err);
    return status;
}

/* As an element of an entry's "edits". */
static json_t *describe_edit(const struct upkeep *upkeep, const struct gk_edit *edit)
{
    json_t *keys = allocated(json_array());

    for (size_t i = 0; gk_edit_key_change(edit, i); i++)
        append_element(keys, text_json(gk_edit_key_change(edit, i)->name));
    return allocated(json_pack("{ss sO sO so}", "version", gk_version(), "options", upkeep->asked->options,
                               "inputs", upkeep->inputs, "keys", keys));
}

int note_edit(struct upkeep *upkeep, size_t index, struct gk_error *err)
{
    struct kept_file *file = &upkeep->files[index];
    const char *hash;
    json_t *edits;

    if (!file->is_listed || !will_change(file))
        return 0;

    json_t *edit = describe_edit(upkeep, file->edit);
    if (!file->journal)
        file->journal = allocated(json_object());
    set_field(file->journal, file->sha256, json_array());
    /* A run that was stopped may have noted this edit, and not made it. */
    json_object_foreach(file->journal, hash,
                        edits) if (json_is_array(edits) &&
                                   !json_equal(json_array_get(edits, json_array_size(edits) - 1), edit))
        append_element(edits, json_incref(edit));
    json_decref(edit);
    return save_journal(file->path, file->journal, err);
}

/* The keys that say how a model computes start with its architecture. */
static bool changes_scores(const struct gk_model *model, const json_t *edit)
{
    const struct gk_key *key = gk_model_find_key(model, "general.architecture");
    const json_t *keys = json_object_get(edit, "keys");
    struct gk_text own;

    for (size_t i = 0; key && gk_value_text(key->value, &own) && json_string_value(json_array_get(keys, i));
         i++) {
        const char *name = json_string_value(json_array_get(keys, i));

        if (strcmp(name, key->name.bytes) == 0 ||
            (strcspn(name, ".") == own.size && memcmp(name, own.bytes, own.size) == 0))
            return true;
    }
    return false;
}

static void add_edits(const struct kept_file *file, const char *side_file, json_t *entry, const json_t *edits)
{
    if (!json_is_array(json_object_get(entry, "edits")))
        set_field(entry, "edits", json_array());
    for (size_t i = 0; i < json_array_size(edits); i++) {
        append_element(json_object_get(entry, "edits"), json_incref(json_array_get(edits, i)));
        if (changes_scores(file->model, json_array_get(edits, i)) && json_object_del(entry, "score") == 0)
            note("%s: now computes otherwise, so %s drops its score", gk_model_file(file->model, 0)->path,
                 side_file);
    }
}

static bool renew(void *context, const char *side_file, json_t *entry)
{
    bool has_changed = false;
    json_t *listed;

    for (size_t i = 0; (listed = json_array_get(files_of(entry), i)); i++) {
        const struct kept_file *file = find_file(context, side_file, listed);
        struct phrase hash = listed_hash(listed);
        const json_t *edits = file ? json_object_get(file->journal, hash.text) : NULL;
        struct stat now;

        if (!edits || !*file->sha256 || strcmp(hash.text, file->sha256) == 0 || stat(file->path, &now))
            continue;
        set_field(listed, "bytes", count_json((uint64_t)now.st_size));
        set_field(listed, "sha256", json_string(file->sha256));
        add_edits(file, side_file, entry, edits);
        has_changed = true;
    }
    return has_changed;
}

static int update(struct upkeep *upkeep, const char *path, enum side_file kind, json_t *updated,
                  struct gk_error *err)
{
    int lock = lock_folder_of(path);
    bool has_changed;
    int status = revise_listing(path, kind, renew, upkeep, &has_changed, err);

    if (lock >= 0)
        close(lock);
    if (!status && has_changed)
        append_element(updated, text_json(text_of(path)));
    return status;
}

int finish_upkeep(struct upkeep *upkeep, json_t *updated, struct gk_error *err)
{
    int status = json_object_size(upkeep->side_files) ? hash_files(upkeep, false, err) : 0;
    const char *path;
    json_t *kind;

    json_object_foreach(upkeep->side_files, path, kind) if (!status) status =
        update(upkeep, path, (enum side_file)json_integer_value(kind), updated, err);
    for (size_t i = 0; !status && i < upkeep->count; i++)
        if (upkeep->files[i].journal)
            remove_journal(upkeep->files[i].path);
    return status;
}

void free_upkeep(struct upkeep *upkeep)
{
    for (size_t i = 0; i < upkeep->count; i++) {
        free(upkeep->files[i].path);
        json_decref(upkeep->files[i].journal);
    }
    json_decref(upkeep->side_files);
    json_decref(upkeep->inputs);
    free_words(&upkeep->named);
    free(upkeep->files);
}
