/* What follows an output's conversion: its entry, its score, and the command of --each. Under --resume, what
 * an earlier run did of that is not done again. */
#ifndef WRITING_FINISHING_H
#define WRITING_FINISHING_H

#include "writing/job.h"

/* Before any pass. It starts to hash the inputs, gives their entries to the outputs that an earlier run
 * handed over and that are gone, and runs the reference if anything is left to score. */
int prepare_finishing(struct job *job, struct gk_error *err);

/* After a pass has converted these outputs. Each must then be finished, in the same order. */
int begin_finishing(struct job *job, const size_t *indices, size_t count, struct gk_error *err);
int finish_output(struct job *job, size_t index, struct gk_error *err);
void end_finishing(struct job *job);

#endif
