/* Keeping side files true while the files that they list are edited in place.
 *
 * An entry is renewed only if it was true before the edit, so a damaged file is never vouched for. An edit
 * and its side files cannot change in one step. So the edit is first noted in a journal, under the hash that
 * the file has then, and a run that finds the journal finishes the work of one that was stopped. */
#ifndef WRITING_UPKEEP_H
#define WRITING_UPKEEP_H

#include "writing/entry.h"

struct kept_file {
    /* The caller fills in these two, and zeroes the rest. */
    const struct gk_model *model;
    const struct gk_edit *edit;

    char *path; /* with links resolved */
    bool is_listed;
    json_t *journal; /* for each hash that it has had, the edits since; NULL if there are none */
    char sha256[GK_SHA256_SIZE];
};

struct upkeep {
    struct kept_file *files;
    size_t count;
    const struct output *asked; /* the options of the edit, and the files that they name */
    struct words named;         /* the paths on the command line, with links resolved */
    struct gk_device *device;

    json_t *side_files; /* that list any of the files, each with its kind */
    json_t *inputs;     /* those named files, as the manifest has them */
    json_t *warnings;   /* the caller's array, which gets any entry that is wrong already */
};

/* Before any file changes. It refuses a side file that could not be written. A dry run hashes nothing. */
int begin_upkeep(struct upkeep *upkeep, bool dry_run, struct gk_error *err);

/* Just before that file is edited. */
int note_edit(struct upkeep *upkeep, size_t index, struct gk_error *err);

/* After the edits, even if one failed. The paths of the side files that change are added to UPDATED. */
int finish_upkeep(struct upkeep *upkeep, json_t *updated, struct gk_error *err);

void free_upkeep(struct upkeep *upkeep);

#endif
