/* Carrying out a job. Each pass reads the model once, and leaves some of the outputs finished and described.
 */
#ifndef WRITING_PASSES_H
#define WRITING_PASSES_H

#include "writing/job.h"

/* Gives each output that is not gone its pass. It refuses one that exceeds the budget. */
int plan_passes(struct job *job, struct gk_error *err);

int run_passes(struct job *job, struct gk_error *err);

/* A shard that can stay open needs no hidden name, which a kill would leave behind. */
void allow_many_files(void);

#endif
