/* What the calls for engines ask of a back end, once their arguments are checked. */
#ifndef GK_BACKEND_ENGINE_H
#define GK_BACKEND_ENGINE_H

#include "backend/backend.h"

#ifdef __cplusplus
extern "C" {
#endif

enum gk_operation {
    GK_DECODE,
    GK_ENCODE,
    GK_REPACK,
    GK_MULTIPLY,
    GK_ROUTE,
    GK_LOOK_UP
};

/* The matrix has weights, and its counts are below 2^31. An operation uses the fields that its call has. */
struct gk_request {
    enum gk_operation operation;
    struct gk_matrix matrix;
    const void *in, *activations;
    void *out;
    const struct gk_type *value_type; /* of the values, or the activations */
    const float *importance;
    uint32_t *refused;
    enum gk_effort effort;
    enum gk_layout to;
    enum gk_kernel kernel;
    uint32_t batch; /* of vectors, or of rows to look up */
    const struct gk_type *out_type, *id_type;
    const void *bias, *ids;
    uint32_t top_k;
};

/* Whether the kernels take this matrix, with so many vectors. */
int gk_check_matrix(const struct gk_matrix *matrix, uint32_t batch, struct gk_error *err);

size_t gk_cuda_scratch_bytes(const struct gk_request *request);
int gk_cuda_queue(const struct gk_request *request, const struct gk_queue *queue, struct gk_error *err);
int gk_cpu_queue(const struct gk_request *request, const struct gk_host *host, struct gk_error *err);

/* On the host. A negative id becomes too large. */
static inline uint64_t gk_id_at(const struct gk_request *request, size_t index)
{
    return (uint64_t)(gk_id_of(request->id_type) == GK_TYPE_I32 ? ((const int32_t *)request->ids)[index]
                                                                : ((const int64_t *)request->ids)[index]);
}

static inline struct gk_product gk_product_for(const struct gk_matrix *matrix,
                                               const struct gk_type *activation_type, uint32_t batch,
                                               enum gk_kernel kernel)
{
    struct gk_product product = { matrix->type,
                                  activation_type,
                                  (uint32_t)matrix->rows,
                                  (uint32_t)matrix->cols,
                                  batch,
                                  (uint32_t)matrix->experts,
                                  kernel == GK_KERNEL_AUTO && matrix->layout == GK_LAYOUT_MMQ ? GK_KERNEL_TILE
                                                                                              : kernel };
    return product;
}

static inline struct gk_repacking gk_repacking_for(const struct gk_matrix *matrix, enum gk_layout to)
{
    struct gk_repacking repacking = { matrix->type, (uint32_t)matrix->rows, (uint32_t)matrix->cols,
                                      (uint32_t)matrix->experts, to };
    return repacking;
}

#ifdef __cplusplus
}
#endif

#endif
