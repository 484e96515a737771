#include "rig.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "tap.h"

static bool try_open(const char *name, struct rig *rig, struct gk_error *err)
{
    *rig = (struct rig){ .name = name };
    if (gk_device_open(name, 1, &rig->device, err))
        return false;
    if (rig->device->backend->open_slot(rig->device->backend, &rig->device->slots[0], err))
        bail_out(err->message);
    rig->slot = rig->device->slots[0];
    return true;
}

struct rig rig_open(const char *name)
{
    struct gk_error err;
    struct rig rig;

    if (!try_open(name, &rig, &err))
        bail_out(err.message);
    return rig;
}

void rig_close(struct rig *rig)
{
    gk_device_close(rig->device);
}

void skip_without_gpu(const char *why)
{
    const char *required = getenv("REQUIRE_GPU");

    if (required && *required && strcmp(required, "0") != 0)
        ok(false, "REQUIRE_GPU is set: %s", why);
    else
        skip("cuda: %s", why);
}

void for_each_rig(void (*test)(struct rig *rig))
{
#ifdef __aarch64__
    static const char *const names[] = { "cpu:portable", "cpu:neon", "cuda" };
#else
    static const char *const names[] = { "cpu:portable", "cpu:avx2", "cpu:avx512", "cuda" };
#endif

    for (size_t i = 0; i < GK_COUNT(names); i++) {
        struct gk_error err;
        struct rig rig;

        if (try_open(names[i], &rig, &err)) {
            test(&rig);
            rig_close(&rig);
        } else if (strcmp(names[i], "cuda") == 0) {
            skip_without_gpu(err.message);
        } else {
            skip("%s: %s", names[i], err.message);
        }
    }
}

struct gk_task task_of(enum gk_type_id from, enum gk_type_id to, uint32_t rows, uint32_t cols)
{
    return (struct gk_task){ .from = gk_type_by_id((uint32_t)from),
                             .to = gk_type_by_id((uint32_t)to),
                             .rows = rows,
                             .cols = cols,
                             .factor = 1 };
}

size_t task_output_bytes(struct gk_task task)
{
    return task.to ? task.rows * gk_row_bytes(task.to, task.cols) : 0;
}

static struct gk_outcome run_once(struct rig *rig, struct gk_task task)
{
    struct gk_outcome outcome;
    struct gk_error err;

    if (rig->device->backend->convert(rig->slot, &task, &outcome, &err))
        bail_out(err.message);
    return outcome;
}

struct gk_outcome rig_run(struct rig *rig, struct gk_task task, const void *input)
{
    /* Copying the poison through the back end leaves it in a GPU's own buffer too. */
    uint32_t poison_words = (uint32_t)(task_output_bytes(task) / sizeof(float) + 1);

    memset(rig->slot->input, 0x5a, poison_words * sizeof(float));
    run_once(rig, task_of(GK_TYPE_F32, GK_TYPE_F32, 1, poison_words));
    memcpy(rig->slot->input, input, task.rows * gk_row_bytes(task.from, task.cols));
    return run_once(rig, task);
}

struct gk_outcome rig_encode(struct rig *rig, const struct gk_type *type, const struct gk_encoding *encoding,
                             const float *weights, const float *importance, uint32_t rows, uint32_t cols)
{
    struct gk_task task = task_of(GK_TYPE_F32, gk_id_of(type), rows, cols);

    task.encoding = encoding;
    task.has_importance = importance;
    if (importance)
        memcpy(rig->slot->importance, importance, cols * sizeof *importance);
    return rig_run(rig, task, weights);
}
