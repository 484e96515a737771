/* The files that are already there under an output's name: the whole file, and shards of any count. */
#ifndef GK_CONVERT_EARLIER_H
#define GK_CONVERT_EARLIER_H

#include <sys/stat.h>

#include "plan/plan.h"

struct gk_earlier_file {
    char *path;
    struct stat identity;
    size_t shard, shards; /* by its name, counting from 1; both are 0 for the whole file */
    bool is_current;      /* is what this job would write there */
    bool is_obsolete;     /* must go when the job's own files come */
};

/* Some of them, sorted by their count of shards and then by shard. A set is those with one count. */
struct gk_earlier {
    struct gk_earlier_file *first, *end;
};

/* The plan need not be finished. On failure OUT still needs freeing. */
int gk_earlier_list(const struct gk_plan *plan, struct gk_earlier *out, struct gk_error *err);
void gk_earlier_free(struct gk_earlier *earlier);

/* The set that starts at FIRST. */
struct gk_earlier gk_earlier_set(struct gk_earlier all, struct gk_earlier_file *first);

/* Whether a file of EARLIER has since been replaced or removed. */
bool gk_earlier_has_changed(struct gk_earlier earlier);

/* The count of shards in the names of a finished plan's files, or 0. */
size_t gk_named_shards(const struct gk_plan *plan);

#endif
