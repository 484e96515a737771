/* The GPU back end: a slot is a stream, with pinned buffers on the host and matching ones on the device. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "gpu_scope.cuh"
#include "multiply/multiply.cuh"

#define CUDA_TRY(call, doing) GK_TRY(check(call, doing, err))

namespace
{

/* Pinning costs 0.4 s a GiB, and larger chunks are no faster. */
constexpr size_t SLOT_BYTES = 4 << 20;

/* Even on one core, a second slot hides the device's time behind the first one's reads and writes. */
constexpr unsigned LEAST_SLOTS = 2, MOST_SLOTS = 16;

/* More than a slot ever takes of the device, with its largest workspace. */
constexpr size_t MOST_SLOT_BYTES = 128 << 20;

struct cuda_backend {
    gk_backend base;
    gpu_handle gpu;
    unsigned open_slots;
};

constexpr size_t SLOT_WEIGHTS = SLOT_BYTES / 2;

/* Kernels write their few results here directly, which saves copying them. */
struct host_buffers {
    uint8_t input[SLOT_BYTES], output[SLOT_BYTES];
    float importance[GK_ROW_PIECE];
    gk_distance distances[GK_DISTANCE_PARTS];
    uint32_t refused;
};

/* An encoder's scratch follows. */
struct device_buffers {
    uint8_t input[SLOT_BYTES], output[SLOT_BYTES];
    float importance[GK_ROW_PIECE];
    float weights[SLOT_WEIGHTS], decoded[SLOT_WEIGHTS + GK_RECODE_SLACK];
    gk_trellis_book book;
};

struct cuda_slot {
    gk_slot base;
    gpu_handle gpu;
    cudaStream_t stream;
    cudaEvent_t finished;
    host_buffers *host;
    device_buffers *device;
    const gk_type *book_type; /* whose trellis book the device has */

    /* For comparisons, and null until the first. The workspace holds findings, ids, activations and a
     * scratch. */
    gk_findings *findings;
    uint8_t *workspace;
    size_t workspace_bytes;
};

int check(cudaError_t result, const char *doing, gk_error *err)
{
    if (result == cudaSuccess)
        return 0;
    cudaGetLastError();
    return gk_fail(err, result == cudaErrorMemoryAllocation ? GK_ENOMEM : GK_EDEVICE,
                   "the GPU failed to %s: %s; --device cpu does without it", doing,
                   cudaGetErrorString(result));
}

void close_slot(gk_slot *base)
{
    cuda_slot *slot = (cuda_slot *)base;
    gpu_scope scope(slot->gpu);

    if (slot->finished)
        cudaEventDestroy(slot->finished);
    if (slot->stream)
        cudaStreamDestroy(slot->stream);
    cudaFree(slot->workspace);
    cudaFreeHost(slot->findings);
    cudaFree(slot->device);
    cudaFreeHost(slot->host);
    free(slot);
}

/* Workspaces come later, when going without is no choice. So a slot needs room for everyone's. */
int check_room(unsigned others, gk_error *err)
{
    size_t free_bytes, all_bytes;

    CUDA_TRY(cudaMemGetInfo(&free_bytes, &all_bytes), "start");
    if (others && free_bytes < (others + 1) * MOST_SLOT_BYTES)
        return check(cudaErrorMemoryAllocation, "allocate memory", err);
    return 0;
}

int fill_slot(cuda_slot *slot, unsigned others, gk_error *err)
{
    gpu_scope scope(slot->gpu);

    CUDA_TRY(scope.failure, "start");
    GK_TRY(check_room(others, err));
    CUDA_TRY(cudaStreamCreateWithFlags(&slot->stream, cudaStreamNonBlocking), "create a stream");
    /* Sleeping on it, not spinning, leaves the cores to the threads that read and write. */
    CUDA_TRY(cudaEventCreateWithFlags(&slot->finished, cudaEventBlockingSync | cudaEventDisableTiming),
             "create an event");
    CUDA_TRY(cudaMalloc(&slot->device, sizeof *slot->device + gk_encode_scratch_bytes(SLOT_WEIGHTS)),
             "allocate memory");
    CUDA_TRY(cudaHostAlloc(&slot->host, sizeof *slot->host, cudaHostAllocMapped), "pin host memory");
    slot->base = { slot->host->input, slot->host->output, slot->host->importance };
    return 0;
}

int open_slot(gk_backend *backend, gk_slot **out, gk_error *err)
{
    cuda_slot *slot = (cuda_slot *)calloc(1, sizeof *slot);

    if (!slot)
        return gk_fail_memory(err);

    cuda_backend *cuda = (cuda_backend *)backend;
    slot->gpu = cuda->gpu;

    int status = fill_slot(slot, __atomic_fetch_add(&cuda->open_slots, 1, __ATOMIC_RELAXED), err);
    if (status) {
        __atomic_fetch_sub(&cuda->open_slots, 1, __ATOMIC_RELAXED);
        close_slot(&slot->base);
    } else {
        *out = &slot->base;
    }
    return status;
}

int queue_upload(cuda_slot *slot, void *to, const void *from, size_t bytes, gk_error *err)
{
    return check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, slot->stream), "take a chunk", err);
}

int queue_importance(cuda_slot *slot, uint32_t cols, gk_error *err)
{
    return queue_upload(slot, slot->device->importance, slot->host->importance, cols * sizeof(float), err);
}

/* Takes the task's rows from ON_HOST to ON_DEVICE, and decodes them. */
int queue_decoding(cuda_slot *slot, const gk_task &task, const uint8_t *on_host, uint8_t *on_device,
                   void *out, gk_error *err)
{
    GK_TRY(queue_upload(slot, on_device, on_host, task.rows * gk_row_bytes(task.from, task.cols), err));
    return check(gk_launch_decode(task, on_device, (uint8_t *)out, &slot->host->refused, slot->stream),
                 "decode", err);
}

int wait_for(cuda_slot *slot, const char *doing, gk_error *err)
{
    CUDA_TRY(cudaEventRecord(slot->finished, slot->stream), doing);
    return check(cudaEventSynchronize(slot->finished), doing, err);
}

int queue_decoding_back(cuda_slot *slot, const gk_task &task, gk_error *err)
{
    return check(gk_launch_decode(gk_task_back(&task), slot->device->output, (uint8_t *)slot->device->decoded,
                                  &slot->host->refused, slot->stream),
                 "decode", err);
}

/* Decodes what it has just written too, so the error is that of the file's own bytes. */
int queue_encoding(cuda_slot *slot, const gk_task &task, gk_error *err)
{
    device_buffers *device = slot->device;
    const float *importance = task.has_importance ? device->importance : nullptr;

    if (importance)
        GK_TRY(queue_importance(slot, task.cols, err));
    if (task.encoding->trellis.width && slot->book_type != task.to) {
        GK_TRY(queue_upload(slot, &device->book, gk_trellis_book_of(gk_id_of(task.to)), sizeof device->book,
                            err));
        slot->book_type = task.to;
    }

    gk_encode_buffers buffers = {
        device->weights,         task.compensation ? task.compensation->importance : importance,
        (uint8_t *)(device + 1), device->output,
        &device->book,           device->decoded
    };
    CUDA_TRY(gk_launch_encode(task, buffers, slot->stream), "encode");
    GK_TRY(queue_decoding_back(slot, task, err));
    if (task.compensation) {
        CUDA_TRY(gk_launch_recode(task, buffers, device->decoded, slot->stream), "encode");
        GK_TRY(queue_decoding_back(slot, task, err));
    }
    CUDA_TRY(gk_launch_compare(task, device->weights, device->decoded, importance, slot->host->distances,
                               slot->stream),
             "compare");
    return 0;
}

int convert(gk_slot *base, const gk_task *task, gk_outcome *outcome, gk_error *err)
{
    cuda_slot *slot = (cuda_slot *)base;
    host_buffers *host = slot->host;
    device_buffers *device = slot->device;
    gpu_scope scope(slot->gpu);

    host->refused = 0;
    CUDA_TRY(scope.failure, "start");
    GK_TRY(queue_decoding(slot, *task, host->input, device->input,
                          task->encoding ? (uint8_t *)device->weights : device->output, err));
    if (task->encoding)
        GK_TRY(queue_encoding(slot, *task, err));
    if (task->to)
        CUDA_TRY(cudaMemcpyAsync(host->output, device->output,
                                 task->rows * gk_row_bytes(task->to, task->cols), cudaMemcpyDeviceToHost,
                                 slot->stream),
                 "return a chunk");
    GK_TRY(wait_for(slot, "convert", err));

    *outcome = { host->refused != 0, {} };
    for (unsigned part = 0; task->encoding && part < GK_DISTANCE_PARTS; part++)
        gk_add_distance(&outcome->distance, host->distances[part]);
    return 0;
}

int keep(gk_slot *base, const void *bytes, size_t size, void **place, gk_error *err)
{
    cuda_slot *slot = (cuda_slot *)base;
    gpu_scope scope(slot->gpu);

    CUDA_TRY(scope.failure, "start");
    if (!*place)
        CUDA_TRY(cudaMalloc(place, size), "allocate memory");
    GK_TRY(queue_upload(slot, *place, bytes, size, err));
    return wait_for(slot, "take a chunk", err);
}

void drop(const gk_backend *backend, void *place)
{
    gpu_scope scope(((const cuda_backend *)backend)->gpu);

    cudaFree(place);
}

int repack(gk_slot *base, const gk_repacking *repacking, const uint8_t *in, uint8_t *out, gk_error *err)
{
    cuda_slot *slot = (cuda_slot *)base;
    size_t bytes =
        (size_t)repacking->experts * repacking->rows * gk_row_bytes(repacking->type, repacking->cols);
    gpu_scope scope(slot->gpu);

    CUDA_TRY(scope.failure, "start");
    GK_TRY(queue_upload(slot, slot->device->input, in, bytes, err));
    CUDA_TRY(gk_launch_repack(*repacking, slot->device->input, slot->device->output, slot->stream), "repack");
    CUDA_TRY(cudaMemcpyAsync(out, slot->device->output, bytes, cudaMemcpyDeviceToHost, slot->stream),
             "return a chunk");
    return wait_for(slot, "repack", err);
}

int time_product(gk_backend *backend, const gk_matrix *matrix, const uint8_t *weights, uint32_t batch,
                 double seconds[2], gk_error *err)
{
    gpu_scope scope(((cuda_backend *)backend)->gpu);

    CUDA_TRY(scope.failure, "start");
    return check(gk_time_layouts(*matrix, weights, batch, seconds), "time a product", err);
}

constexpr size_t PART_ALIGNMENT = 256, WORKSPACE_STEP = 16 << 20;

/* An expert's rows are multiplied as a stack of two halves, where those are whole bands. Every vector is
 * routed to both, which lays the output out as a plain product's. */
constexpr uint32_t HALVES = 2;

gpu_product product_of(const gk_comparison &comparison, gk_kernel kernel)
{
    gpu_product product(gk_product_of(&comparison, kernel));

    if (comparison.is_expert) {
        product.experts = product.top_k = comparison.rows % (HALVES * GK_TILE_ROWS) ? 1 : HALVES;
        product.rows /= product.experts;
    }
    return product;
}

size_t ids_at()
{
    return gk_round_up(sizeof(gk_findings), PART_ALIGNMENT);
}

size_t activations_at()
{
    return ids_at() + gk_round_up(sizeof(uint32_t) * HALVES * GK_MOST_VECTORS, PART_ALIGNMENT);
}

size_t scratch_at(const gk_comparison &comparison)
{
    return activations_at() + gk_round_up(sizeof(float) * comparison.batch * comparison.cols, PART_ALIGNMENT);
}

/* Freeing waits for the whole device, so the workspace grows in large steps. */
int make_room(cuda_slot *slot, const gk_comparison &comparison, gk_error *err)
{
    size_t needed = scratch_at(comparison);

    if (comparison.kernels)
        needed += GK_MAX(gk_multiply_scratch_bytes(product_of(comparison, GK_KERNEL_AUTO)),
                         gk_multiply_scratch_bytes(product_of(comparison, GK_KERNEL_TILE)));
    if (!slot->findings)
        CUDA_TRY(cudaMallocHost(&slot->findings, sizeof *slot->findings), "pin host memory");
    if (needed <= slot->workspace_bytes)
        return 0;
    if (slot->workspace)
        cudaFree(slot->workspace);
    slot->workspace = nullptr;
    slot->workspace_bytes = 0;
    needed = gk_round_up(needed, WORKSPACE_STEP);
    CUDA_TRY(cudaMalloc(&slot->workspace, needed), "allocate memory");
    slot->workspace_bytes = needed;
    return 0;
}

/* Their outputs start as NaN, so that a row which a kernel passes over keeps no earlier answer. */
int queue_kernels(cuda_slot *slot, const gk_comparison &comparison, gk_error *err)
{
    gk_findings *findings = (gk_findings *)slot->workspace;
    device_buffers *device = slot->device;

    CUDA_TRY(cudaMemsetAsync(findings->of_kernel, 0xff, sizeof findings->of_kernel, slot->stream),
             "multiply");
    /* The reference's bytes have been decoded, so tiles can take their place. */
    if (gk_any_takes_tiles(comparison.kernels))
        CUDA_TRY(gk_launch_repack(gk_tiling_for(&comparison), device->input, device->output, slot->stream),
                 "repack");

    gpu_product product = product_of(comparison, GK_KERNEL_AUTO);
    product.activations = slot->workspace + activations_at();
    product.scratch = slot->workspace + scratch_at(comparison);
    if (product.top_k) {
        uint32_t *ids = (uint32_t *)(slot->workspace + ids_at());

        product.ids = { ids, false, product.experts };
        CUDA_TRY(gk_launch_probe_ids(ids, product.output_vectors(), product.experts, slot->stream),
                 "multiply");
    }
    for (unsigned kernel = 0; kernel < GK_KERNELS; kernel++) {
        product.kernel = (gk_kernel)kernel;
        product.weights = gk_takes_tiles(product.kernel) ? device->output : device->input;
        product.out = findings->of_kernel[kernel];
        if (comparison.kernels >> kernel & 1)
            CUDA_TRY(gk_launch_multiply(product, slot->stream), "multiply");
    }
    return 0;
}

static_assert(offsetof(gk_findings, of_kernel) % 16 == 0, "the kernels need aligned outputs");

int compare(gk_slot *base, const gk_comparison *comparison, gk_findings **out, gk_error *err)
{
    cuda_slot *slot = (cuda_slot *)base;
    host_buffers *host = slot->host;
    device_buffers *device = slot->device;
    gpu_scope scope(slot->gpu);

    host->refused = 0;
    CUDA_TRY(scope.failure, "start");
    GK_TRY(make_room(slot, *comparison, err));
    GK_TRY(queue_decoding(slot, gk_own_task(comparison), host->input, device->input, device->decoded, err));
    if (comparison->reference_type)
        GK_TRY(queue_decoding(slot, gk_reference_task(comparison), host->output, device->output,
                              device->weights, err));
    if (comparison->has_importance)
        GK_TRY(queue_importance(slot, comparison->cols, err));

    gk_examined_buffers buffers = { comparison->reference_type ? device->weights : device->decoded,
                                    device->decoded,
                                    comparison->has_importance ? device->importance : nullptr,
                                    (float *)(slot->workspace + activations_at()),
                                    (gk_findings *)slot->workspace };
    CUDA_TRY(gk_launch_examine(*comparison, buffers, slot->stream), "compare");
    if (comparison->kernels)
        GK_TRY(queue_kernels(slot, *comparison, err));
    CUDA_TRY(cudaMemcpyAsync(slot->findings, buffers.findings,
                             comparison->kernels ? sizeof *slot->findings : sizeof slot->findings->rows,
                             cudaMemcpyDeviceToHost, slot->stream),
             "return its findings");
    GK_TRY(wait_for(slot, "compare", err));
    *out = host->refused ? nullptr : slot->findings;
    return 0;
}

int unusable(gk_error *err, const char *why)
{
    cudaGetLastError();
    return gk_fail(err, GK_EDEVICE, "no GPU can be used: %s", why);
}

/* A driver runs the machine code of any toolkit of its major version, but no PTX that is newer than itself.
 */
int driver_too_old(gk_error *err, int driver)
{
    int needed = driver / 1000 < CUDART_VERSION / 1000 ? CUDART_VERSION / 1000 * 1000 : CUDART_VERSION;
    char why[160];

    snprintf(why, sizeof why,
             "the NVIDIA driver is too old: it supports CUDA %d.%d, and this build needs %d.%d; update it",
             driver / 1000, driver % 1000 / 10, needed / 1000, needed % 1000 / 10);
    return unusable(err, why);
}

cudaError_t probe(const gpu_handle &gpu)
{
    gpu_scope scope(gpu);

    return scope.failure ? scope.failure : gk_probe_kernels();
}

int find_device(int ordinal, gpu_handle *gpu, cudaDeviceProp *properties, gk_error *err)
{
    int driver = 0, count = 0;

    cudaError_t result = cudaDriverGetVersion(&driver);
    if (result == cudaSuccess && !driver)
        return unusable(err, "no NVIDIA driver is installed");
    if (result == cudaSuccess)
        result = cudaGetDeviceCount(&count);
    if (result == cudaSuccess && ordinal >= count)
        return gk_fail(err, GK_EDEVICE, "there is no GPU cuda:%d; this machine has %d, numbered from 0",
                       ordinal, count);
    if (result == cudaSuccess)
        result = cudaGetDeviceProperties(properties, ordinal);
    if (result == cudaSuccess)
        result = gpu->open(ordinal);
    if (result == cudaSuccess)
        result = probe(*gpu);
    if (driver && driver < CUDART_VERSION &&
        (result == cudaErrorInsufficientDriver || result == cudaErrorUnsupportedPtxVersion))
        return driver_too_old(err, driver);
    if (result == cudaErrorNoKernelImageForDevice || result == cudaErrorInvalidDeviceFunction)
        return unusable(err, "this build has no code for it; see --with-cuda-arch in configure --help");
    return result == cudaSuccess ? 0 : unusable(err, cudaGetErrorString(result));
}

} // namespace

int gk_cuda_open(int ordinal, unsigned threads, gk_backend **out, gk_error *err)
{
    cudaDeviceProp properties;
    gpu_handle gpu;

    GK_TRY(find_device(ordinal, &gpu, &properties, err));

    cuda_backend *cuda = (cuda_backend *)calloc(1, sizeof *cuda);
    if (!cuda)
        return gk_fail_memory(err);
    cuda->gpu = gpu;
    cuda->base.slots = GK_MIN(GK_MAX(threads, LEAST_SLOTS), MOST_SLOTS);
    cuda->base.comparing_slots = cuda->base.slots;
    cuda->base.slot_bytes = SLOT_BYTES;
    cuda->base.open_slot = open_slot;
    cuda->base.close_slot = close_slot;
    cuda->base.convert = convert;
    cuda->base.keep = keep;
    cuda->base.drop = drop;
    cuda->base.repack = repack;
    cuda->base.time_product = time_product;
    cuda->base.compare = compare;
    snprintf(cuda->base.name, sizeof cuda->base.name, "cuda:%d", ordinal);
    snprintf(cuda->base.description, sizeof cuda->base.description, "%s, sm_%d%d", properties.name,
             properties.major, properties.minor);
    *out = &cuda->base;
    return 0;
}
