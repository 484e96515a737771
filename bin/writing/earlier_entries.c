#include "writing/earlier_entries.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/json.h"
#include "common/paths.h"
#include "common/progress.h"
#include "common/tool.h"
#include "writing/entry.h"
#include "writing/records.h"

static bool is_there(const char *path)
{
    struct stat file;

    return stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

/* The way to one of ENTRY's files from here, to be freed. */
static char *way_to(const char *side_file, const json_t *entry, size_t index)
{
    return beside(side_file, string_field(json_array_get(files_of(entry), index), "path"));
}

/* An object with a key for each file of the plans, or of the finished ones, whose value is the plan's index.
 */
static json_t *own_files(const char *side_file, const struct plan_report *report, bool only_finished)
{
    json_t *own = allocated(json_object());
    const struct gk_planned_file *file;

    for (size_t i = 0; i < report->count; i++) {
        for (size_t n = 0;
             (!only_finished || report->outcomes[i].entry) && (file = stored_file(report->plans[i], n));
             n++) {
            char *path = relative_path(side_file, file->path);

            if (json_object_set_new_nocheck(own, path, count_json(i)))
                allocated(NULL);
            free(path);
        }
    }
    return own;
}

/* The value in OWN for the first of ENTRY's files that it has, or NULL. */
static const json_t *find_owner(const char *side_file, const json_t *entry, const json_t *own)
{
    const json_t *owner = NULL;

    for (size_t i = 0; !owner && i < json_array_size(files_of(entry)); i++) {
        char *way = way_to(side_file, entry, i), *path = relative_path(side_file, way);

        owner = json_object_get(own, path);
        free(path);
        free(way);
    }
    return owner;
}

static void add_files_there(const char *side_file, const json_t *earlier, const json_t *own,
                            struct words *paths)
{
    for (size_t i = 0; i < json_array_size(earlier); i++) {
        const json_t *entry = json_array_get(earlier, i);
        size_t count = find_owner(side_file, entry, own) ? 0 : json_array_size(files_of(entry));

        for (size_t n = 0; n < count; n++) {
            char *path = way_to(side_file, entry, n);

            if (is_there(path))
                add_word(paths, path);
            else
                free(path);
        }
    }
}

void find_listed_files(const char *side_file, json_t *earlier, const struct plan_report *report,
                       struct words *paths)
{
    json_t *own = own_files(side_file, report, false);

    add_files_there(side_file, earlier, own, paths);
    json_decref(own);
}

static int hash_files_there(const struct merging *merging, const json_t *earlier, const json_t *own,
                            struct gk_hashes **out, struct gk_error *err)
{
    struct words paths = { 0 };

    add_files_there(merging->side_file, earlier, own, &paths);

    int status =
        gk_hashes_start(NULL, 0, (const char *const *)paths.all, paths.count, merging->folder, out, err);
    free_words(&paths);
    return status ? status : await_hashes(*out, merging->device, err);
}

static int check_file(const char *side_file, const json_t *entry, size_t index,
                      const struct gk_hashes *hashes, bool *holds, struct gk_error *err)
{
    char *path = way_to(side_file, entry, index);
    const char *listed = string_field(json_array_get(files_of(entry), index), "sha256");
    const char *found = gk_hashes_find(hashes, path);
    int status = 0;

    if (found)
        *holds = strcmp(found, listed) == 0;
    else
        status = find_receipt(path, listed, NULL, holds, err);
    if (!*holds && found)
        complain("warning: %s: has changed since %s listed it as %s, so it is no longer listed", path,
                 side_file, listed);
    else if (!*holds && !status)
        note("%s: is gone, so %s no longer lists it", path, side_file);
    free(path);
    return status;
}

static int keep_if_it_holds(const char *side_file, json_t *entry, const struct gk_hashes *hashes,
                            json_t *kept, struct gk_error *err)
{
    bool holds = json_array_size(files_of(entry)) > 0;
    int status = 0;

    for (size_t i = 0; !status && holds && i < json_array_size(files_of(entry)); i++)
        status = check_file(side_file, entry, i, hashes, &holds, err);
    if (!status && holds)
        append_element(kept, json_incref(entry));
    return status;
}

/* A run that scores nothing does not cost a file its score. */
static json_t *list_own(const struct merging *merging, size_t index, const json_t *earlier)
{
    json_t *entry =
        list_entry(merging->report->outcomes[index].entry, merging->report->plans[index], merging->side_file);

    for (size_t i = 0; i < json_array_size(earlier) && !json_object_get(entry, "score"); i++)
        if (have_same_files(entry, json_array_get(earlier, i)))
            copy_field(entry, json_array_get(earlier, i), "score");
    return entry;
}

int merge_entries(const struct merging *merging, json_t *earlier, json_t **out, struct gk_error *err)
{
    json_t *own = own_files(merging->side_file, merging->report, true);
    struct gk_hashes *hashes = NULL;
    int status = json_array_size(earlier) ? hash_files_there(merging, earlier, own, &hashes, err) : 0;

    *out = allocated(json_array());
    for (size_t i = 0; !status && i < json_array_size(earlier); i++)
        if (!find_owner(merging->side_file, json_array_get(earlier, i), own))
            status = keep_if_it_holds(merging->side_file, json_array_get(earlier, i), hashes, *out, err);
    for (size_t i = 0; i < merging->report->count; i++)
        if (merging->report->outcomes[i].entry)
            append_element(*out, list_own(merging, i, earlier));
    gk_hashes_free(hashes);
    json_decref(own);
    return status;
}
