/* Running single tasks on each back end that this machine has. */
#ifndef TESTS_RIG_H
#define TESTS_RIG_H

#include "run/device.h"

struct rig {
    const char *name;
    struct gk_device *device;
    struct gk_slot *slot;
};

/* Bails out if the device is missing. */
struct rig rig_open(const char *name);
void rig_close(struct rig *rig);

/* A TAP skip, or with REQUIRE_GPU=1 a failure. */
void skip_without_gpu(const char *why);

/* Calls TEST for each instruction set and for the GPU, with a TAP skip for those that are missing. */
void for_each_rig(void (*test)(struct rig *rig));

/* Runs TASK over a poisoned output, which is then in rig->slot->output. */
struct gk_outcome rig_run(struct rig *rig, struct gk_task task, const void *input);

/* Likewise from f32. IMPORTANCE may be NULL. */
struct gk_outcome rig_encode(struct rig *rig, const struct gk_type *type, const struct gk_encoding *encoding,
                             const float *weights, const float *importance, uint32_t rows, uint32_t cols);

struct gk_task task_of(enum gk_type_id from, enum gk_type_id to, uint32_t rows, uint32_t cols);
size_t task_output_bytes(struct gk_task task);

#endif
