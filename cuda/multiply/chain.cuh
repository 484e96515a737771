/* A product is two or three short kernels in a row. From sm_90 on, each may start while the one before it
 * ends, and use that time to prefetch its weights into the L2 cache. */
#ifndef GK_CUDA_MULTIPLY_CHAIN_CUH
#define GK_CUDA_MULTIPLY_CHAIN_CUH

#include "launch.cuh"

__device__ __forceinline__ void let_next_kernel_start()
{
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/* A thread of a chained kernel must call this before it reads or writes memory. */
__device__ __forceinline__ void await_earlier_results()
{
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
}

__device__ __forceinline__ void await_earlier_kernels()
{
    let_next_kernel_start();
    await_earlier_results();
}

__device__ __forceinline__ void prefetch(const uint8_t *byte)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(byte)));
}

template <typename Job>
cudaError_t launch_chained(void (*kernel)(Job), const Job &job, size_t blocks, unsigned threads,
                           size_t shared_bytes, cudaStream_t stream)
{
    cudaFuncAttributes compiled;
    cudaLaunchAttribute early = {};
    cudaLaunchConfig_t config = { dim3((unsigned)blocks), dim3(threads), shared_bytes, stream, &early, 0 };

    if (blocks > INT32_MAX)
        return cudaErrorInvalidConfiguration;
    RETURN_IF_FAILED(cudaFuncGetAttributes(&compiled, kernel));
    /* The code decides, not the GPU: older code does not wait, even when a new GPU runs it. */
    config.numAttrs = compiled.ptxVersion >= 90;
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    return cudaLaunchKernelEx(&config, kernel, job);
}

#endif
