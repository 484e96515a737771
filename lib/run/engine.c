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

/* A CUDA stream is an aligned address, or a number below 3. The host's is this far into its gk_host. */
#define HOST_TAG 3

void *gk_host_stream(const struct gk_host *host)
{
    return (char *)host + HOST_TAG;
}

static const struct gk_host *host_of(const struct gk_queue *queue)
{
    return (uintptr_t)queue->stream % _Alignof(struct gk_host) == HOST_TAG
               ? (const struct gk_host *)((char *)queue->stream - HOST_TAG)
               : NULL;
}

static bool is_layout(enum gk_layout layout)
{
    return layout == GK_LAYOUT_GGUF || layout == GK_LAYOUT_MMQ;
}

static bool is_within_limits(uint64_t experts, uint64_t rows, uint64_t cols)
{
    return experts <= MOST_COUNT && rows <= MOST_COUNT && cols <= MOST_COLS && experts * rows <= MOST_COUNT &&
           experts * rows * cols <= MOST_ELEMENTS;
}

/* There are BATCH vectors for each of SETS. */
static int check_counts(const struct gk_matrix *matrix, uint64_t sets, uint32_t batch, struct gk_error *err)
{
    if (!gk_is_quantized(matrix->type) || !is_layout(matrix->layout))
        return gk_fail(err, GK_EUSAGE, "the matrix needs a quantized type and a layout");
    if (!matrix->rows || !matrix->cols || !matrix->experts || !batch)
        return gk_fail(err, GK_EUSAGE, "the counts of rows, columns, experts and vectors must not be 0");
    if (matrix->cols % matrix->type->block_weights)
        return gk_fail(err, GK_EUSAGE, "rows of %" PRIu64 " are not a multiple of %s's block size, %" PRIu32,
                       matrix->cols, matrix->type->name, matrix->type->block_weights);
    if (!is_within_limits(matrix->experts, matrix->rows, matrix->cols) ||
        !is_within_limits(sets, batch, matrix->cols))
        return gk_fail(
            err, GK_ELIMIT,
            "the matrix or the batch is past the limits in libggufkit-engine(3); take it in parts");
    return 0;
}

int gk_check_matrix(const struct gk_matrix *matrix, uint32_t batch, struct gk_error *err)
{
    return check_counts(matrix, matrix->experts, batch, err);
}

static bool has_ids(const struct gk_request *request)
{
    return request->operation == GK_ROUTE || request->operation == GK_LOOK_UP;
}

static int check_sizes(const struct gk_request *request, struct gk_error *err)
{
    return check_counts(&request->matrix, has_ids(request) ? request->top_k : request->matrix.experts,
                        request->batch, err);
}

static int fail_for_null(struct gk_error *err)
{
    return gk_fail(err, GK_EUSAGE, "only the importances and the bias may be NULL");
}

static bool is_product(const struct gk_request *request)
{
    return request->operation == GK_MULTIPLY || request->operation == GK_ROUTE;
}

static bool is_value_type(const struct gk_type *type)
{
    return type && type->kind == GK_KIND_FLOAT && type->id != GK_TYPE_F64;
}

static int check_values(const struct gk_request *request, struct gk_error *err)
{
    if (!is_value_type(request->value_type) || (is_product(request) && !is_value_type(request->out_type)))
        return gk_fail(err, GK_EUSAGE, "values, activations and products must be F32, F16 or BF16");
    return (is_product(request) ? !request->activations : !request->refused) ? fail_for_null(err) : 0;
}

static int check_ids(const struct gk_request *request, struct gk_error *err)
{
    enum gk_type_id type = gk_id_of(request->id_type);

    if (type != GK_TYPE_I32 && type != GK_TYPE_I64)
        return gk_fail(err, GK_EUSAGE, "ids must be I32 or I64");
    if (!request->top_k)
        return gk_fail(err, GK_EUSAGE, "each vector needs at least one expert");
    return request->ids ? 0 : fail_for_null(err);
}

static int check_encoding(const struct gk_request *request, struct gk_error *err)
{
    if (request->matrix.cols > GK_ROW_PIECE)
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

static int check_gpu_kernel(const struct gk_request *request, struct gk_error *err)
{
    const struct gk_type *type = request->matrix.type;

    if (request->operation == GK_ENCODE && gk_trellis_of(gk_id_of(type)).width)
        return gk_fail(err, GK_EUNSUPPORTED,
                       "%s needs tables on the device, so only the host or a conversion encodes it",
                       type->name);
    return 0;
}

static size_t scratch_bytes(const struct gk_request *request)
{
#ifdef HAVE_CUDA
    struct gk_error ignored;

    if (check_sizes(request, &ignored) == 0)
        return gk_cuda_scratch_bytes(request);
#endif
    (void)request;
    return 0;
}

static int check_gpu_memory(const struct gk_request *request, const struct gk_queue *queue,
                            struct gk_error *err)
{
    size_t needed = scratch_bytes(request);
    uintptr_t addresses = (uintptr_t)request->in | (uintptr_t)request->out | (uintptr_t)request->activations |
                          (uintptr_t)request->importance | (uintptr_t)request->bias |
                          (uintptr_t)request->ids | (needed ? (uintptr_t)queue->scratch : 0);

    if (addresses % DEVICE_ALIGNMENT || (uintptr_t)request->refused % sizeof *request->refused)
        return gk_fail(err, GK_EUSAGE, "device memory must start on a multiple of %d bytes",
                       DEVICE_ALIGNMENT);
    if (needed && (!queue->scratch || queue->scratch_bytes < needed))
        return gk_fail(err, GK_EUSAGE, "the scratch has %zu bytes, and needs %zu",
                       queue->scratch ? queue->scratch_bytes : 0, needed);
    return 0;
}

static int queue_on_gpu(const struct gk_request *request, const struct gk_queue *queue, struct gk_error *err)
{
    GK_TRY(check_gpu_kernel(request, err));
    GK_TRY(check_gpu_memory(request, queue, err));
#ifdef HAVE_CUDA
    return gk_cuda_queue(request, queue, err);
#else
    return gk_fail(err, GK_EDEVICE, "no GPU can be used: this build has no CUDA back end");
#endif
}

static bool is_aligned(const void *array, const struct gk_type *type)
{
    return !type || (uintptr_t)array % type->block_bytes == 0;
}

static int run_on_host(const struct gk_request *request, const struct gk_host *host, struct gk_error *err)
{
    const void *values = is_product(request)               ? request->activations
                         : request->operation == GK_ENCODE ? request->in
                                                           : request->out;

    if (host->size != sizeof *host)
        return gk_fail(err, GK_EUSAGE, "gk_host has a size of %zu, where this version's is %zu", host->size,
                       sizeof *host);
    if (!is_aligned(values, request->value_type) || !is_aligned(request->out, request->out_type) ||
        !is_aligned(request->bias, request->out_type) || !is_aligned(request->ids, request->id_type))
        return gk_fail(err, GK_EUSAGE, "an array must start on a multiple of the size of its elements");
    return gk_cpu_queue(request, host, err);
}

static int submit(const struct gk_queue *queue, const struct gk_request *request, struct gk_error *err)
{
    GK_TRY(check_sizes(request, err));
    if (!is_layout(request->to))
        return gk_fail(err, GK_EUSAGE, "there is no such layout");
    if (request->operation != GK_REPACK)
        GK_TRY(check_values(request, err));
    if (has_ids(request))
        GK_TRY(check_ids(request, err));
    if (request->operation == GK_ENCODE)
        GK_TRY(check_encoding(request, err));
    GK_TRY(check_kernel(request, err));
    if (!request->in || !request->out)
        return fail_for_null(err);
    if (request->in == request->out || request->activations == request->out)
        return gk_fail(err, GK_EUSAGE, "the output needs memory of its own");
    return host_of(queue) ? run_on_host(request, host_of(queue), err) : queue_on_gpu(request, queue, err);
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

size_t gk_experts_scratch(const struct gk_matrix *matrix, uint32_t batch, uint32_t top_k)
{
    return scratch_bytes(
        &(struct gk_request){ .operation = GK_ROUTE, .matrix = *matrix, .batch = batch, .top_k = top_k });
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

static int submit_product(const struct gk_queue *queue, struct gk_request request,
                          const struct gk_linear *linear, struct gk_error *err)
{
    if (linear->size != sizeof *linear)
        return gk_fail(err, GK_EUSAGE, "gk_linear has a size of %zu, where this version's is %zu",
                       linear->size, sizeof *linear);
    request.value_type = linear->activation_type;
    request.out_type = linear->out_type;
    request.activations = linear->activations;
    request.bias = linear->bias;
    request.out = linear->out;
    request.batch = linear->batch;
    request.kernel = linear->kernel;
    return submit(queue, &request, err);
}

int gk_queue_linear(const struct gk_queue *queue, const struct gk_matrix *matrix, const void *weights,
                    const struct gk_linear *linear, struct gk_error *err)
{
    return submit_product(queue,
                          (struct gk_request){ .operation = GK_MULTIPLY, .matrix = *matrix, .in = weights },
                          linear, err);
}

int gk_queue_multiply(const struct gk_queue *queue, const struct gk_matrix *matrix, const void *weights,
                      const struct gk_type *activation_type, const void *activations, uint32_t batch,
                      enum gk_kernel kernel, float *out, struct gk_error *err)
{
    struct gk_linear linear = {
        sizeof linear, activation_type, gk_type_by_id(GK_TYPE_F32), activations, NULL, out, batch, kernel
    };

    return gk_queue_linear(queue, matrix, weights, &linear, err);
}

int gk_queue_experts(const struct gk_queue *queue, const struct gk_matrix *matrix, const void *weights,
                     const struct gk_linear *linear, const struct gk_type *id_type, const void *ids,
                     uint32_t top_k, struct gk_error *err)
{
    return submit_product(queue,
                          (struct gk_request){ .operation = GK_ROUTE,
                                               .matrix = *matrix,
                                               .in = weights,
                                               .id_type = id_type,
                                               .ids = ids,
                                               .top_k = top_k },
                          linear, err);
}

int gk_queue_lookup(const struct gk_queue *queue, const struct gk_matrix *matrix, const void *weights,
                    const struct gk_type *id_type, const void *ids, uint32_t count,
                    const struct gk_type *value_type, void *values, uint32_t *refused, struct gk_error *err)
{
    return submit(queue,
                  &(struct gk_request){ .operation = GK_LOOK_UP,
                                        .matrix = *matrix,
                                        .in = weights,
                                        .out = values,
                                        .value_type = value_type,
                                        .refused = refused,
                                        .batch = count,
                                        .id_type = id_type,
                                        .ids = ids,
                                        .top_k = 1 },
                  err);
}
