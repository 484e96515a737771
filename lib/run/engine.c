/* The calls for engines. A kernel cannot refuse its arguments, so the host checks all that it can. */
#include "backend/engine.h"

#include "base/error.h"
#include "codec/encode/trellis_book.h"
#include "model/header.h"

#define DEVICE_ALIGNMENT 16
#define MOST_COUNT INT32_MAX

/* A step's number times a split's fits 32 bits, and so does a row's length in bytes. */
#define MOST_COLS (1u << 30)
#define MOST_ELEMENTS ((uint64_t)1 << 35)

static bool is_layout(enum gk_layout layout)
{
    return layout == GK_LAYOUT_GGUF || layout == GK_LAYOUT_MMQ;
}

static bool is_within_limits(uint64_t experts, uint64_t rows, uint64_t cols)
{
    return experts <= MOST_COUNT && rows <= MOST_COUNT && cols <= MOST_COLS && experts * rows <= MOST_COUNT &&
           experts * rows * cols <= MOST_ELEMENTS;
}

int gk_check_matrix(const struct gk_matrix *matrix, uint32_t batch, struct gk_error *err)
{
    if (!gk_is_quantized(matrix->type) || !is_layout(matrix->layout))
        return gk_fail(err, GK_EUSAGE, "the matrix needs a quantized type and a layout");
    if (!matrix->rows || !matrix->cols || !matrix->experts || !batch)
        return gk_fail(err, GK_EUSAGE, "the counts of rows, columns, experts and vectors must not be 0");
    if (matrix->cols % matrix->type->block_weights)
        return gk_fail(err, GK_EUSAGE, "rows of %" PRIu64 " are not a multiple of %s's block size, %" PRIu32,
                       matrix->cols, matrix->type->name, matrix->type->block_weights);
    if (!is_within_limits(matrix->experts, matrix->rows, matrix->cols) ||
        !is_within_limits(matrix->experts, batch, matrix->cols))
        return gk_fail(
            err, GK_ELIMIT,
            "the matrix or the batch is past the limits in libggufkit-engine(3); take it in parts");
    return 0;
}

static int check_values(const struct gk_request *request, struct gk_error *err)
{
    const struct gk_type *type = request->value_type;

    if (!type || type->kind != GK_KIND_FLOAT || type->id == GK_TYPE_F64)
        return gk_fail(err, GK_EUSAGE, "values and activations must be F32, F16 or BF16");
    if (request->operation == GK_MULTIPLY ? !request->activations : !request->refused)
        return gk_fail(err, GK_EUSAGE, "only the importances may be NULL");
    return 0;
}

static int check_encoding(const struct gk_request *request, struct gk_error *err)
{
    const struct gk_matrix *matrix = &request->matrix;

    if (gk_trellis_of((enum gk_type_id)matrix->type->id).width)
        return gk_fail(err, GK_EUNSUPPORTED, "%s needs tables on the device, so only a conversion encodes it",
                       matrix->type->name);
    if (matrix->cols > GK_ROW_PIECE)
        return gk_fail(err, GK_ELIMIT, "rows to encode may have %d weights at most", GK_ROW_PIECE);
    return (unsigned)request->effort <= GK_EFFORT_MAX ? 0
                                                      : gk_fail(err, GK_EUSAGE, "there is no such effort");
}

static int check_kernel(const struct gk_request *request, struct gk_error *err)
{
    enum gk_kernel kernel = request->kernel;

    if ((unsigned)kernel >= GK_KERNELS)
        return gk_fail(err, GK_EUSAGE, "there is no such kernel");
    if (kernel != GK_KERNEL_AUTO && gk_takes_tiles(kernel) != (request->matrix.layout == GK_LAYOUT_MMQ))
        return gk_fail(err, GK_EUSAGE, "the %s kernel is for the other layout", gk_kernel_name(kernel));
    return 0;
}

static size_t scratch_bytes(const struct gk_request *request)
{
#ifdef HAVE_CUDA
    struct gk_error ignored;

    if (gk_check_matrix(&request->matrix, request->batch, &ignored) == 0)
        return gk_cuda_scratch_bytes(request);
#endif
    (void)request;
    return 0;
}

static int check_memory(const struct gk_request *request, const struct gk_queue *queue, struct gk_error *err)
{
    size_t needed = scratch_bytes(request);
    uintptr_t addresses = (uintptr_t)request->in | (uintptr_t)request->out | (uintptr_t)request->activations |
                          (uintptr_t)request->importance | (needed ? (uintptr_t)queue->scratch : 0);

    if (!request->in || !request->out)
        return gk_fail(err, GK_EUSAGE, "only the importances may be NULL");
    if (request->in == request->out)
        return gk_fail(err, GK_EUSAGE, "the output needs memory of its own");
    if (addresses % DEVICE_ALIGNMENT || (uintptr_t)request->refused % sizeof *request->refused)
        return gk_fail(err, GK_EUSAGE, "device memory must start on a multiple of %d bytes",
                       DEVICE_ALIGNMENT);
    if (needed && (!queue->scratch || queue->scratch_bytes < needed))
        return gk_fail(err, GK_EUSAGE, "the scratch has %zu bytes, and needs %zu",
                       queue->scratch ? queue->scratch_bytes : 0, needed);
    return 0;
}

static int submit(const struct gk_queue *queue, const struct gk_request *request, struct gk_error *err)
{
    GK_TRY(gk_check_matrix(&request->matrix, request->batch, err));
    if (!is_layout(request->to))
        return gk_fail(err, GK_EUSAGE, "there is no such layout");
    if (request->operation != GK_REPACK)
        GK_TRY(check_values(request, err));
    if (request->operation == GK_ENCODE)
        GK_TRY(check_encoding(request, err));
    GK_TRY(check_kernel(request, err));
    GK_TRY(check_memory(request, queue, err));
#ifdef HAVE_CUDA
    return gk_cuda_queue(request, queue, err);
#else
    return gk_fail(err, GK_EDEVICE, "no GPU can be used: this build has no CUDA back end");
#endif
}

size_t gk_decode_scratch(const struct gk_matrix *matrix)
{
    return scratch_bytes(&(struct gk_request){ .operation = GK_DECODE, .matrix = *matrix, .batch = 1 });
}

size_t gk_encode_scratch(const struct gk_matrix *matrix)
{
    return scratch_bytes(&(struct gk_request){ .operation = GK_ENCODE, .matrix = *matrix, .batch = 1 });
}

size_t gk_multiply_scratch(const struct gk_matrix *matrix, uint32_t batch)
{
    return scratch_bytes(&(struct gk_request){ .operation = GK_MULTIPLY, .matrix = *matrix, .batch = batch });
}

int gk_queue_decode(const struct gk_queue *queue, const struct gk_matrix *matrix, const void *weights,
                    const struct gk_type *value_type, void *values, uint32_t *refused, struct gk_error *err)
{
    return submit(queue,
                  &(struct gk_request){ .operation = GK_DECODE,
                                        .matrix = *matrix,
                                        .in = weights,
                                        .out = values,
                                        .value_type = value_type,
                                        .refused = refused,
                                        .batch = 1 },
                  err);
}

int gk_queue_encode(const struct gk_queue *queue, const struct gk_matrix *matrix, void *weights,
                    const struct gk_type *value_type, const void *values, const float *importance,
                    enum gk_effort effort, uint32_t *refused, struct gk_error *err)
{
    return submit(queue,
                  &(struct gk_request){ .operation = GK_ENCODE,
                                        .matrix = *matrix,
                                        .in = values,
                                        .out = weights,
                                        .value_type = value_type,
                                        .importance = importance,
                                        .refused = refused,
                                        .effort = effort,
                                        .batch = 1 },
                  err);
}

int gk_queue_repack(const struct gk_queue *queue, const struct gk_matrix *matrix, const void *weights,
                    enum gk_layout to, void *out, struct gk_error *err)
{
    return submit(
        queue,
        &(struct gk_request){
            .operation = GK_REPACK, .matrix = *matrix, .in = weights, .out = out, .to = to, .batch = 1 },
        err);
}

int gk_queue_multiply(const struct gk_queue *queue, const struct gk_matrix *matrix, const void *weights,
                      const struct gk_type *activation_type, const void *activations, uint32_t batch,
                      enum gk_kernel kernel, float *out, struct gk_error *err)
{
    return submit(queue,
                  &(struct gk_request){ .operation = GK_MULTIPLY,
                                        .matrix = *matrix,
                                        .in = weights,
                                        .out = out,
                                        .activations = activations,
                                        .value_type = activation_type,
                                        .kernel = kernel,
                                        .batch = batch },
                  err);
}
