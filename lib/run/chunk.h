/* One chunk's way from a model's file into a slot's output. */
#ifndef GK_RUN_CHUNK_H
#define GK_RUN_CHUNK_H

#include "format/imatrix/imatrix.h"
#include "run/rows.h"

struct gk_chunk {
    const struct gk_model *model;
    const struct gk_tensor *tensor;
    struct gk_window window;
    struct gk_task task;
};

/* A chunk that is only to be checked. To convert it, fill in the rest of its task. */
struct gk_chunk gk_chunk_of(const struct gk_model *model, const struct gk_tensor *tensor,
                            struct gk_window window);

/* These two are for a chunk within one slice. FACTORS has one value for all slices, or one for each. */
int gk_chunk_read_factor(struct gk_chunk *chunk, const struct gk_tensor *factors, struct gk_reader *reader,
                         struct gk_error *err);
int gk_chunk_read_importance(struct gk_chunk *chunk, const struct gk_imatrix *imatrix,
                             const struct gk_imatrix_entry *entry, struct gk_worker *worker,
                             struct gk_error *err);

/* Importances that are guessed from the GAINS of the norm that the chunk's matrix reads. */
int gk_chunk_guess_importance(struct gk_chunk *chunk, const struct gk_tensor *gains, struct gk_worker *worker,
                              struct gk_error *err);

/* Back ends say only that some weight was refused. This names the first in ROWS, with GK_EVALUE, and gives
 * its row in the tensor. Returns 0 if there is none. */
int gk_chunk_find_refused(const struct gk_chunk *chunk, const uint8_t *rows, uint64_t *row,
                          struct gk_error *err);

/* The error for a refusal that no weight explains. */
int gk_chunk_blame_device(const struct gk_chunk *chunk, struct gk_error *err);

/* ROWS of the task's source type to f32, on the calling thread. A weight that is not finite is named. */
int gk_chunk_decode(const struct gk_chunk *chunk, const uint8_t *rows, float *out, struct gk_error *err);

/* Runs the chunk's task on its rows, in the input of the worker's slot. A weight that is refused is named in
 * the error. */
int gk_chunk_convert(const struct gk_chunk *chunk, struct gk_worker *worker, struct gk_outcome *outcome,
                     struct gk_error *err);

#endif
