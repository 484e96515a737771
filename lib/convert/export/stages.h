/* Putting stages together and writing them, on many threads. A stage is written in pieces by all workers,
 * each of which does so before it takes on anything else. */
#ifndef GK_CONVERT_EXPORT_STAGES_H
#define GK_CONVERT_EXPORT_STAGES_H

#include <pthread.h>

#include "convert/export/runs.h"
#include "io/output.h"
#include "model/tensor.h"

/* Where one of the folder's tensors starts. */
struct gk_place {
    struct gk_output *output;
    uint64_t offset;
};

struct gk_staging {
    const struct gk_place *places;
    struct gk_stage *stages;

    pthread_mutex_t lock; /* guards the rest, and the stages' counts */
    pthread_cond_t changed;
    size_t oldest, begun; /* only the stages between these hold memory */
    size_t held_bytes;
    bool failed;
};

/* Waits until the stage has memory. *IS_READY is false if another chunk has failed. */
int gk_begin_stage(struct gk_staging *staging, size_t index, bool *is_ready, struct gk_error *err);

/* The weights of WINDOW, in the folder's type. Those of each row go to its start plus their columns' STEPS,
 * which a transposed stage does not need. */
struct gk_staged_rows {
    struct gk_window window;
    const uint8_t *weights;
    const uint64_t *starts;
    const int64_t *steps;
};

/* Then writes what is complete. */
int gk_stage_rows(struct gk_staging *staging, size_t index, struct gk_staged_rows rows, struct gk_error *err);

/* Ends all waiting, once a chunk has failed. */
void gk_abandon_staging(struct gk_staging *staging);

void gk_free_staging(struct gk_staging *staging);

#endif
