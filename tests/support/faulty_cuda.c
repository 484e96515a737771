/* The Makefile wraps each name that follows one of this file's macros. */
#include "faulty_cuda.h"

#include <cuda_runtime_api.h>
#include <stdatomic.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */
static struct cuda_faults faults;
static _Atomic long calls, held, streams;
static _Atomic size_t allocated;
static _Thread_local cudaError_t last_error;

void give_cuda_faults(struct cuda_faults given)
{
    faults = given;
    calls = held = streams = 0;
    allocated = 0;
    last_error = cudaSuccess;
}

struct cuda_tally cuda_tally(void)
{
    return (struct cuda_tally){ calls, held, streams };
}

static cudaError_t due_error(void)
{
    long call = ++calls;

    if (!faults.nth || call < faults.nth || (call > faults.nth && !faults.for_good))
        return cudaSuccess;
    return last_error = faults.for_good ? cudaErrorLaunchFailure : cudaErrorMemoryAllocation;
}

static cudaError_t count_taken(cudaError_t result)
{
    held += result == cudaSuccess;
    return result;
}

#define OWN(name, parameters)             \
    cudaError_t __real_##name parameters; \
    cudaError_t __wrap_##name parameters

/* A call that fails does nothing, so a failure that is overlooked shows in the results. */
#define CALL(name, parameters, ...)                        \
    OWN(name, parameters)                                  \
    {                                                      \
        cudaError_t error = due_error();                   \
        return error ? error : __real_##name(__VA_ARGS__); \
    }

#define TAKE(name, parameters, ...)                                     \
    OWN(name, parameters)                                               \
    {                                                                   \
        cudaError_t error = due_error();                                \
        return error ? error : count_taken(__real_##name(__VA_ARGS__)); \
    }

#define GIVE(name, type)                           \
    OWN(name, (type thing))                        \
    {                                              \
        cudaError_t result = __real_##name(thing); \
        held -= thing != NULL;                     \
        return result ? result : due_error();      \
    }

/* clang-format off */
CALL(cudaDeviceGetAttribute, (int *a, enum cudaDeviceAttr b, int c), a, b, c)
CALL(cudaDriverGetVersion, (int *a), a)
CALL(cudaEventElapsedTime, (float *a, cudaEvent_t b, cudaEvent_t c), a, b, c)
CALL(cudaEventRecord, (cudaEvent_t a, cudaStream_t b), a, b)
CALL(cudaEventSynchronize, (cudaEvent_t a), a)
CALL(cudaFuncGetAttributes, (struct cudaFuncAttributes *a, const void *b), a, b)
CALL(cudaFuncSetAttribute, (const void *a, enum cudaFuncAttribute b, int c), a, b, c)
CALL(cudaGetDevice, (int *a), a)
CALL(cudaGetDeviceCount, (int *a), a)
#if CUDART_VERSION >= 13000
CALL(cudaGetDeviceProperties, (struct cudaDeviceProp *a, int b), a, b)
#else
CALL(cudaGetDeviceProperties_v2, (struct cudaDeviceProp *a, int b), a, b)
#endif
CALL(cudaGraphLaunch, (cudaGraphExec_t a, cudaStream_t b), a, b)
CALL(cudaLaunchKernelExC, (const cudaLaunchConfig_t *a, const void *b, void **c), a, b, c)
CALL(cudaMemcpyAsync, (void *a, const void *b, size_t c, enum cudaMemcpyKind d, cudaStream_t e), a, b, c, d, e)
CALL(cudaMemsetAsync, (void *a, int b, size_t c, cudaStream_t d), a, b, c, d)
CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, (int *a, const void *b, int c, size_t d, unsigned e),
     a, b, c, d, e)
CALL(cudaSetDevice, (int a), a)
CALL(cudaStreamBeginCapture, (cudaStream_t a, enum cudaStreamCaptureMode b), a, b)
#if CUDART_VERSION >= 13000
CALL(__cudaLaunchKernel, (cudaKernel_t a, dim3 b, dim3 c, void **d, size_t e, cudaStream_t f), a, b, c, d, e, f)
#endif
CALL(cudaLaunchKernel, (const void *a, dim3 b, dim3 c, void **d, size_t e, cudaStream_t f), a, b, c, d, e, f)

TAKE(cudaEventCreate, (cudaEvent_t *a), a)
TAKE(cudaEventCreateWithFlags, (cudaEvent_t *a, unsigned b), a, b)
TAKE(cudaGraphInstantiate, (cudaGraphExec_t *a, cudaGraph_t b, unsigned long long c), a, b, c)
TAKE(cudaHostAlloc, (void **a, size_t b, unsigned c), a, b, c)

GIVE(cudaEventDestroy, cudaEvent_t)
GIVE(cudaFree, void *)
GIVE(cudaFreeHost, void *)
GIVE(cudaGraphDestroy, cudaGraph_t)
GIVE(cudaGraphExecDestroy, cudaGraphExec_t)
GIVE(cudaStreamDestroy, cudaStream_t)
/* clang-format on */

OWN(cudaGetLastError, (void))
{
    cudaError_t real = __real_cudaGetLastError(), given = last_error;

    last_error = cudaSuccess;
    return given ? given : real;
}

OWN(cudaStreamCreateWithFlags, (cudaStream_t * stream, unsigned flags))
{
    cudaError_t error = due_error();

    streams++;
    return error ? error : count_taken(__real_cudaStreamCreateWithFlags(stream, flags));
}

/* The capture ends even so. */
OWN(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t *graph))
{
    cudaError_t result = count_taken(__real_cudaStreamEndCapture(stream, graph));

    return result ? result : due_error();
}

/* What is freed is not counted as free again, which only makes memory shorter. */
OWN(cudaMalloc, (void **memory, size_t bytes))
{
    cudaError_t error = due_error();

    if (!error && faults.memory && atomic_fetch_add(&allocated, bytes) + bytes > faults.memory) {
        allocated -= bytes;
        error = last_error = cudaErrorMemoryAllocation;
    }
    return error ? error : count_taken(__real_cudaMalloc(memory, bytes));
}

OWN(cudaMemGetInfo, (size_t * free_bytes, size_t *all_bytes))
{
    cudaError_t error = due_error();
    size_t used = allocated;

    if (!error)
        error = __real_cudaMemGetInfo(free_bytes, all_bytes);
    if (!error && faults.memory)
        *free_bytes = used < faults.memory ? faults.memory - used : 0;
    return error;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */
