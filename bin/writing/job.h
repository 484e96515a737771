/* A job's plans, and what it has going while it carries them out. */
#ifndef WRITING_JOB_H
#define WRITING_JOB_H

#include "writing/entry.h"
#include "writing/scorer.h"
#include "writing/side_files.h"

struct writing {
    const char *verb; /* for the progress bar */
    const char *output;
    bool dry_run, verify;
    bool has_target; /* so that planning needs the device */
    unsigned flags;  /* of gk_convert */
    struct side_files side_files;

    struct output *outputs; /* in step with the recipes; NULL for one that nothing describes */
    uint64_t disk_budget;   /* or 0 */
    const char *each;       /* or NULL */
    struct scoring scoring;
};

struct job {
    const struct writing *writing;
    const struct gk_model *model;
    struct plan_report report;
    struct gk_device *device;

    char *folder;             /* that the outputs share */
    struct words new_folders; /* to be removed if they stay empty */
    struct gk_hashes *inputs; /* NULL unless they are needed */
    json_t **records;         /* of earlier runs, in step with the plans; NULL where there is none */
    struct scorer scorer;
};

#endif
