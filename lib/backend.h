/* What the pipeline asks of a back end. There are two: lib/cpu and cuda. */
#ifndef GK_BACKEND_H
#define GK_BACKEND_H

#include "codec/types.h"
#include "ggufkit.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One chunk's worth of work: ROWS rows of COLS weights, from a slot's input to its output. */
struct gk_task {
    const struct gk_type *from;
    const struct gk_type *to; /* NULL only checks that the weights are finite */
    uint32_t rows, cols;
    float factor; /* every weight is multiplied by it */
};

struct gk_outcome {
    bool refused; /* some weight is not finite, or not within the target's range; the output is then void */
};

/* Buffers for one chunk in flight. Only one thread uses a slot at a time. */
struct gk_slot {
    uint8_t *input, *output;
};

struct gk_backend {
    char name[32];
    char description[512];
    unsigned slots;    /* how many are worth using at once */
    size_t slot_bytes; /* of a slot's input, and of its output */

    int (*open_slot)(struct gk_backend *backend, struct gk_slot **out, struct gk_error *err);
    void (*close_slot)(struct gk_slot *slot);
    int (*convert)(struct gk_slot *slot, const struct gk_task *task, struct gk_outcome *outcome,
                   struct gk_error *err);
};

/* A longer row is converted in pieces of this length, so that memory does not depend on any shape. */
#define GK_ROW_PIECE 65536
#define GK_MIN_SLOT_BYTES (GK_ROW_PIECE * sizeof(double))

/* A back end is one allocation, released with free(). ISA NULL is the best that this CPU has. */
int gk_cpu_open(const char *isa, unsigned threads, struct gk_backend **out, struct gk_error *err);
int gk_cuda_open(int ordinal, unsigned threads, struct gk_backend **out, struct gk_error *err);

static inline enum gk_type_id gk_id_of(const struct gk_type *type)
{
    return type ? (enum gk_type_id)type->id : GK_TYPE_NONE;
}

#ifdef __cplusplus
}
#endif

#endif
