/* Streams a job's tensors through a device, a chunk at a time.
 *
 * Each worker thread owns one slot, and takes it through all stages: read, convert, write. The stages overlap
 * because the workers are in different ones. Memory is the slots' alone, whatever the model. */
#ifndef GK_RUN_PIPELINE_H
#define GK_RUN_PIPELINE_H

#include "model/tensor.h"
#include "run/device.h"

struct gk_pipeline;

struct gk_worker {
    struct gk_backend *backend;
    struct gk_slot *slot;
    struct gk_reader reader, reference_reader, imatrix_reader;
    struct gk_pipeline *pipeline;
    uint64_t chunk; /* the number of the one in hand */
};

/* How chunks are cut where tiles are read or written. Either way, none spans two matrices of a stack. */
enum gk_banding {
    GK_ANY_ROWS,
    GK_BANDS_THAT_FIT, /* whole bands, unless a slot cannot hold one */
    GK_WHOLE_BANDS     /* even then */
};

static inline enum gk_banding gk_banding_to_read(const struct gk_tensor *tensor)
{
    return tensor && tensor->layout == GK_LAYOUT_MMQ ? GK_BANDS_THAT_FIT : GK_ANY_ROWS;
}

/* A tensor to stream, and the other type its chunks must fit a slot in, if any. */
struct gk_item {
    const struct gk_tensor *tensor; /* NULL to pass over */
    const struct gk_type *also;
    bool by_slice;         /* no chunk may span two matrices of a stack */
    uint32_t most_rows;    /* in a chunk; 0 for as many as fit */
    uint32_t rows_at_once; /* a chunk has a multiple of this, if so many fit; 0 for any */
    enum gk_banding banding;
    const struct gk_tensor *gains, *factors; /* NULL, or others of the model's that its chunks read */
};

/* How many of the item's rows a slot takes. */
uint32_t gk_rows_that_fit(const struct gk_backend *backend, struct gk_item item);

typedef int gk_stage_fn(void *context, size_t item, struct gk_window window, struct gk_worker *worker,
                        struct gk_error *err);

struct gk_job {
    size_t items;
    void *context;
    struct gk_item (*describe)(void *context, size_t item);

    /* Called on many threads at once. The first and the last may be NULL. */
    gk_stage_fn *read, *process;
    void (*abandon)(void *context); /* after either has failed */

    bool ordered;          /* its chunks take turns */
    unsigned most_workers; /* 0 for one a slot */
};

/* In an ordered job, waits until every earlier chunk is done. No later one gets further until this one is. */
void gk_await_turn(struct gk_worker *worker);

/* If several chunks fail, the error is that of the first in the job's order, so it repeats. */
int gk_pipeline_run(struct gk_device *device, const struct gk_job *job, struct gk_error *err);

#endif
