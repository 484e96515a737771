/* What becomes of the files that are already under an output's name: which are kept, which are replaced or
 * removed, and whether the job must be refused for their sake. */
#ifndef GK_CONVERT_CLEARANCE_H
#define GK_CONVERT_CLEARANCE_H

#include "convert/earlier.h"
#include "convert/stamp.h"

/* While planning: refuses what headers and a sample can show, and warns of the files that will be left. The
 * plan need not be finished, and then nothing is warned of. */
int gk_clearance_preview(struct gk_plan *plan, struct gk_error *err);

/* One output of a job. */
struct gk_clearance {
    struct gk_plan *plan;
    struct gk_delivery *deliveries; /* for all its stored files */
    struct gk_earlier earlier;      /* to be freed */
};

/* Before any work. With RESUME, the files that this job has finished before are marked as kept. */
int gk_clearance_begin(struct gk_clearance *clearance, struct gk_stamps *stamps, bool resume,
                       struct gk_error *err);

/* Refuses a delivery that has begun if the file that it would replace is not the one that was judged. */
int gk_clearance_check_judged(const struct gk_clearance *clearance, const struct gk_delivery *delivery,
                              struct gk_error *err);

/* Just before a single shard gets its name: finds the others in its set that are not this job's. */
int gk_clearance_find_stale_shards(struct gk_clearance *clearance, struct gk_stamps *stamps,
                                   struct gk_error *err);

/* Whether the job will replace or remove any file. */
bool gk_clearance_replaces(const struct gk_clearance *clearance);

#endif
