/* The GPU back end: a slot is a stream, with pinned buffers on the host and their twins on the device. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "launch.cuh"

#define CUDA_TRY(call, doing) GK_TRY(check(call, doing, err))

namespace
{

/* Pinning costs 0.4 s a GiB, and larger chunks are no faster. */
constexpr size_t SLOT_BYTES = 4 << 20;

/* Even on one core, a second slot hides the device's time behind the first one's reads and writes. */
constexpr unsigned LEAST_SLOTS = 2, MOST_SLOTS = 16;

struct cuda_backend {
    gk_backend base;
    int ordinal;
};

struct cuda_slot {
    gk_slot base;
    int ordinal;
    cudaStream_t stream;
    cudaEvent_t finished;
    uint8_t *input, *output; /* on the device */
    uint32_t *refused;       /* on the host, where kernels write it directly */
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

    cudaSetDevice(slot->ordinal);
    if (slot->finished)
        cudaEventDestroy(slot->finished);
    if (slot->stream)
        cudaStreamDestroy(slot->stream);
    cudaFree(slot->input);
    cudaFreeHost(slot->base.input);
    free(slot);
}

int fill_slot(cuda_slot *slot, gk_error *err)
{
    CUDA_TRY(cudaSetDevice(slot->ordinal), "start");
    CUDA_TRY(cudaStreamCreateWithFlags(&slot->stream, cudaStreamNonBlocking), "create a stream");
    /* Sleeping on it, not spinning, leaves the cores to the threads that read and write. */
    CUDA_TRY(cudaEventCreateWithFlags(&slot->finished, cudaEventBlockingSync | cudaEventDisableTiming),
             "create an event");
    CUDA_TRY(cudaMalloc(&slot->input, 2 * SLOT_BYTES), "allocate memory");
    CUDA_TRY(cudaHostAlloc(&slot->base.input, 2 * SLOT_BYTES + sizeof *slot->refused, cudaHostAllocMapped),
             "pin host memory");
    slot->output = slot->input + SLOT_BYTES;
    slot->base.output = slot->base.input + SLOT_BYTES;
    slot->refused = (uint32_t *)(slot->base.output + SLOT_BYTES);
    return 0;
}

int open_slot(gk_backend *backend, gk_slot **out, gk_error *err)
{
    cuda_slot *slot = (cuda_slot *)calloc(1, sizeof *slot);

    if (!slot)
        return gk_fail_memory(err);
    slot->ordinal = ((cuda_backend *)backend)->ordinal;

    int status = fill_slot(slot, err);
    if (status)
        close_slot(&slot->base);
    else
        *out = &slot->base;
    return status;
}

int convert(gk_slot *base, const gk_task *task, gk_outcome *outcome, gk_error *err)
{
    cuda_slot *slot = (cuda_slot *)base;

    *slot->refused = 0;
    CUDA_TRY(cudaSetDevice(slot->ordinal), "start");
    CUDA_TRY(cudaMemcpyAsync(slot->input, base->input, task->rows * gk_row_bytes(task->from, task->cols),
                             cudaMemcpyHostToDevice, slot->stream),
             "take a chunk");
    CUDA_TRY(gk_launch_decode(*task, slot->input, slot->output, slot->refused, slot->stream), "decode");
    if (task->to)
        CUDA_TRY(cudaMemcpyAsync(base->output, slot->output, task->rows * gk_row_bytes(task->to, task->cols),
                                 cudaMemcpyDeviceToHost, slot->stream),
                 "return a chunk");
    CUDA_TRY(cudaEventRecord(slot->finished, slot->stream), "convert");
    CUDA_TRY(cudaEventSynchronize(slot->finished), "convert");
    outcome->refused = *slot->refused;
    return 0;
}

int unusable(gk_error *err, const char *why)
{
    cudaGetLastError();
    return gk_fail(err, GK_EDEVICE, "no GPU can be used: %s", why);
}

int find_device(int ordinal, cudaDeviceProp *properties, gk_error *err)
{
    int driver = 0, count = 0;

    if (cudaDriverGetVersion(&driver) != cudaSuccess || !driver)
        return unusable(err, "no NVIDIA driver is installed");

    cudaError_t result = cudaGetDeviceCount(&count);
    if (result == cudaSuccess && ordinal >= count)
        return gk_fail(err, GK_EDEVICE, "there is no GPU cuda:%d; this machine has %d, numbered from 0",
                       ordinal, count);
    if (result == cudaSuccess)
        result = cudaGetDeviceProperties(properties, ordinal);
    if (result == cudaSuccess)
        result = cudaSetDevice(ordinal);
    if (result == cudaSuccess)
        result = gk_probe_kernels();
    if (result == cudaErrorNoKernelImageForDevice || result == cudaErrorInvalidDeviceFunction)
        return unusable(err, "this build has no code for it; see --with-cuda-arch in configure --help");
    return result == cudaSuccess ? 0 : unusable(err, cudaGetErrorString(result));
}

} // namespace

int gk_cuda_open(int ordinal, unsigned threads, gk_backend **out, gk_error *err)
{
    cudaDeviceProp properties;

    GK_TRY(find_device(ordinal, &properties, err));

    cuda_backend *cuda = (cuda_backend *)calloc(1, sizeof *cuda);
    if (!cuda)
        return gk_fail_memory(err);
    cuda->ordinal = ordinal;
    cuda->base.slots = GK_MIN(GK_MAX(threads, LEAST_SLOTS), MOST_SLOTS);
    cuda->base.slot_bytes = SLOT_BYTES;
    cuda->base.open_slot = open_slot;
    cuda->base.close_slot = close_slot;
    cuda->base.convert = convert;
    snprintf(cuda->base.name, sizeof cuda->base.name, "cuda:%d", ordinal);
    snprintf(cuda->base.description, sizeof cuda->base.description, "%s, sm_%d%d", properties.name,
             properties.major, properties.minor);
    *out = &cuda->base;
    return 0;
}
