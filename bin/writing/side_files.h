/* What is published beside a model: a manifest, checksums, a table for its card, and its recipe. */
#ifndef WRITING_SIDE_FILES_H
#define WRITING_SIDE_FILES_H

#include <jansson.h>
#include <stdio.h>

#include "report/plan_report.h"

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
};

/* Whether a manifest, checksums or a card is wanted. */
bool describes_whole_files(const struct side_files *files);

/* The flags of gk_convert that they need. */
unsigned side_file_flags(const struct side_files *files);

/* Before any work, so that none is lost to a mistyped folder. A dry run has only recipes. */
int check_side_files(const struct side_files *files, const struct plan_report *report, struct gk_error *err);
int write_side_files(const struct side_files *files, const struct plan_report *report, unsigned flags,
                     struct gk_error *err);

#endif
