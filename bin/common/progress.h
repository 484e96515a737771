/* Showing how far a job is, and stopping it cleanly on a signal. */
#ifndef COMMON_PROGRESS_H
#define COMMON_PROGRESS_H

#include <ggufkit.h>

struct progress {
    const char *verb, *next_verb; /* the second is for a job that passes over the weights again */
    uint64_t bytes;               /* that the whole job moves, for the rate; or 0 */
    const struct gk_device *device;
    enum gk_phase phase;
    uint64_t done, weights_done;
    double started, pass_started;
    double elapsed, shown; /* in this pass */
    bool terminal, drawn;
};

/* From here to progress_end, a signal that would kill the tool cancels the job on DEVICE instead. */
void progress_begin(struct progress *progress, struct gk_device *device, const char *verb, uint64_t bytes);

/* Undoes that, for the rest of the job. */
void let_signals_kill(void);

/* Clears the bar, and returns the seconds taken. */
double progress_end(struct progress *progress);

/* As gk_hashes_wait, between those two. */
int await_hashes(struct gk_hashes *hashes, struct gk_device *device, struct gk_error *err);

/* In seconds, from any start. */
double now(void);

/* If a signal came during a job, dies of it, as the shell expects. */
void die_if_signalled(void);
bool was_signalled(void);

#endif
