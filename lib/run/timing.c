/* The job of timing one tensor's product in both layouts. */
#include <stdlib.h>

#include "backend/engine.h"
#include "base/error.h"
#include "base/util.h"
#include "model/tensor.h"
#include "run/device.h"

/* About as many as a token goes through. */
#define MOST_EXPERTS 8u

int gk_time_product(const struct gk_model *model, const struct gk_tensor *tensor, uint32_t batch,
                    struct gk_device *device, double seconds[2], struct gk_error *err)
{
    struct gk_backend *backend = device->backend;
    struct gk_matrix all, timed;

    if (!backend->time_product)
        return gk_fail(err, GK_EDEVICE, "timing products needs a GPU, and the device is the CPU");
    gk_matrix_of(tensor, &all);
    timed = all;
    timed.experts = GK_MIN(all.experts, MOST_EXPERTS);
    GK_TRY(gk_check_matrix(&timed, batch, err));

    uint8_t *weights = malloc(gk_matrix_bytes(&timed));
    int status = weights ? gk_model_read_start(model, tensor, gk_matrix_bytes(&timed), weights, err)
                         : gk_fail_memory(err);
    if (!status)
        status = backend->time_product(backend, &timed, weights, batch, seconds, err);
    free(weights);
    for (int layout = 0; !status && layout < 2; layout++)
        seconds[layout] *= (double)all.experts / (double)timed.experts;
    return status;
}
