/* The process that runs the model for --refine, and how it is spoken to. It is gguf-calibrate, since the
 * library must work without libllama.
 *
 * It meets the model's matrices in the order that they are used. For each run of rows it may offer a
 * correction, and is told how far the rounded rows then are from the original ones. */
#ifndef GK_CONVERT_REFINER_H
#define GK_CONVERT_REFINER_H

#include <sys/types.h>

#include "convert/runnable.h"
#include "model/bounds.h"
#include "recipe/recipe.h"
#include "run/device.h"

/* Its first argument. Then come these, the texts, and the model's files. */
#define GK_REFINER_OPTION "--refining-for-gguf-convert"

enum gk_refiner_argument {
    GK_REFINER_VERSION = 2,
    GK_REFINER_DEVICE,
    GK_REFINER_THREADS,
    GK_REFINER_TOKENS,
    GK_REFINER_GPU_LAYERS,
    GK_REFINER_NAME,
    GK_REFINER_TEXT_COUNT,
    GK_REFINER_TEXTS
};

/* It has a socket as its standard input, and as its standard output a file of this many floats, which both
 * sides map. */
#define GK_EXCHANGED_WEIGHTS ((size_t)1 << 26)

enum gk_refiner_topic {
    GK_ASKS_STATE,  /* of the tensor */
    GK_ASKS_ERRORS, /* of its rows, which are rounded first unless they have been */
    GK_HAS_ENDED
};

/* Every question's answer. */
enum gk_rounding_state {
    GK_STAYS_EXACT,
    GK_TAKES_CORRECTION,
    GK_TAKES_NONE
};

/* A tensor's rows are asked for in order, and never across two matrices of a stack. */
struct gk_refiner_message {
    enum gk_refiner_topic topic;
    char tensor[GK_MAX_NAME_BYTES + 1];
    uint64_t first_row, rows;
    float share; /* of the correction that is in the shared floats; the errors take its place */
    struct gk_error result;
};

struct gk_refiner {
    pid_t pid;
    int socket;
    float *exchange;
};

/* On failure it still needs stopping. */
int gk_refiner_start(struct gk_refiner *refiner, const struct gk_runnable *model,
                     const struct gk_refining *refining, const struct gk_device *device,
                     struct gk_error *err);

/* Waits for a message, while DEVICE's callback is told that DONE of TOTAL is done. */
int gk_refiner_listen(const struct gk_refiner *refiner, const struct gk_device *device, uint64_t done,
                      uint64_t total, struct gk_refiner_message *out, struct gk_error *err);
void gk_refiner_answer(const struct gk_refiner *refiner, enum gk_rounding_state state);
void gk_refiner_stop(struct gk_refiner *refiner);

#endif
