#include "synth_moments.h"

#include <stdlib.h>

#include "synth.h"
#include "tap.h"

struct gk_damped_moments synth_moments(uint32_t cols, uint32_t rank)
{
    float *room = calloc((size_t)(rank + 2) * cols, sizeof *room);
    uint64_t state = 3;

    if (!room)
        bail_out("out of memory");

    struct gk_damped_moments moments = { room, room + cols, room + 2 * cols };
    for (size_t col = 0; col < cols; col++) {
        uint64_t bits = synth_next(&state);
        float size = (float)((8 + (bits & 7)) << (bits >> 58 ? 0 : 2)) / 8;

        moments.importance[col] = moments.diagonal[col] = size * size / 4;
        for (size_t t = 0; t < rank; t++) {
            float element = size * (float)((int)(synth_next(&state) & 255) - 128) / (float)(64 + 8 * t);

            moments.vectors[t * cols + col] = element;
            moments.importance[col] += element * element;
        }
    }
    return moments;
}

struct gk_compensation synth_compensation(const struct gk_damped_moments *moments, uint32_t cols,
                                          uint32_t rank, unsigned width)
{
    void *bytes = malloc(gk_compensation_bytes(cols, rank));
    struct gk_error err;

    if (!bytes)
        bail_out("out of memory");

    struct gk_compensation compensation = gk_compensation_at(bytes, cols, rank);
    if (gk_cpu_factor(moments, width, &compensation, &err))
        bail_out(err.message);
    return compensation;
}

void rig_compensate(struct rig *rig, const struct gk_type *type, const struct gk_encoding *encoding,
                    const float *weights, const struct gk_compensation *compensation, uint32_t rows)
{
    const struct gk_backend *backend = rig->device->backend;
    uint32_t cols = compensation->cols, rank = compensation->rank;
    struct gk_task task = task_of(GK_TYPE_F32, gk_id_of(type), rows, cols);
    void *place = NULL;
    struct gk_error err;

    if (backend->keep &&
        backend->keep(rig->slot, compensation->gains, gk_compensation_bytes(cols, rank), &place, &err))
        bail_out(err.message);

    struct gk_compensation kept = place ? gk_compensation_at(place, cols, rank) : *compensation;
    task.encoding = encoding;
    task.compensation = &kept;
    if (rig_run(rig, task, weights).refused)
        bail_out("sound weights were refused");
    if (place)
        backend->drop(backend, place);
}
