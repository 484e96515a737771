/* What is published beside a model: a manifest, checksums, a section of its card, and its recipe. */
#ifndef WRITING_SIDE_FILES_H
#define WRITING_SIDE_FILES_H

#include <jansson.h>

#include "common/words.h"
#include "report/plan_report.h"
#include "writing/section.h"

enum side_file {
    MANIFEST,
    CHECKSUMS,
    CARD,
    SIDE_FILES
};

struct side_files {
    const char *paths[SIDE_FILES]; /* NULL for those that are not wanted */
    const char *recipe;            /* likewise; one for each plan, with {type} filled in */
    json_t *options;               /* for the manifest */
    bool force;                    /* they may replace anything */

    const char *release, *scored_on; /* inputs that the plans do not know of, or NULL */
    bool awaits_folders;             /* that have a field in their names, and so are made after planning */
};

/* Whether a manifest, checksums or a card is wanted. */
bool describes_whole_files(const struct side_files *files);

/* Before any work, so that none is lost to a mistyped name. A dry run has only recipes. */
int check_side_files(const struct side_files *files, const struct plan_report *report, struct gk_error *err);

/* Adds the paths of the files that they list from earlier runs, and that will have to be hashed. */
int find_earlier_files(const struct side_files *files, const struct plan_report *report, struct words *paths,
                       struct gk_error *err);

/* For the outputs that have entries. FOLDER is where hashes are remembered. */
int write_side_files(const struct side_files *files, const struct plan_report *report, const char *folder,
                     struct gk_device *device, unsigned flags, struct gk_error *err);

/* The card at PATH, which has TEXT, with these entries in its SECTION; and its plot. */
int rewrite_card(const char *path, const char *text, struct section section, json_t *entries, bool force,
                 unsigned flags, struct gk_error *err);

/* So that two runs which end together keep each other's entries. Returns a descriptor to close, or -1: a
 * folder that cannot be locked is written to all the same. */
int lock_folder_of(const char *path);

#endif
