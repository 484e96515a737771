/* The entries that earlier runs left in a side file. One still holds if each of its files is there with the
 * same hash, or was taken by the command of --each. */
#ifndef WRITING_EARLIER_ENTRIES_H
#define WRITING_EARLIER_ENTRIES_H

#include "common/words.h"
#include "report/plan_report.h"

/* Adds the paths of the files that EARLIER lists and that are there, but for those of the report's plans. */
void find_listed_files(const char *side_file, json_t *earlier, const struct plan_report *report,
                       struct words *paths);

struct merging {
    const char *side_file;
    const struct plan_report *report;
    const char *folder; /* for remembering hashes */
    struct gk_device *device;
};

/* *OUT is a new array of listed entries: those of EARLIER that hold, and then the job's finished outputs. */
int merge_entries(const struct merging *merging, json_t *earlier, json_t **out, struct gk_error *err);

#endif
