/* Makes our GPU the thread's current one for a while, and then gives the thread back what it had.
 *
 * What is restored is the driver's context, and not the device's number. Setting the number again would
 * replace a context that the caller made, and would start GPU 0 for a thread that had used none, which takes
 * hundreds of megabytes there. */
#ifndef GK_CUDA_GPU_SCOPE_CUH
#define GK_CUDA_GPU_SCOPE_CUH

#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

struct gpu_handle {
    int ordinal;
    decltype(&cuCtxGetCurrent) get_context;
    decltype(&cuCtxSetCurrent) set_context;

    /* The runtime has loaded the driver by now. Linking to it would stop the tools where there is none. */
    cudaError_t open(int device)
    {
        void *driver = dlopen("libcuda.so.1", RTLD_LAZY);

        if (!driver)
            return cudaErrorSharedObjectInitFailed;
        ordinal = device;
        get_context = (decltype(get_context))dlsym(driver, "cuCtxGetCurrent");
        set_context = (decltype(set_context))dlsym(driver, "cuCtxSetCurrent");
        return cudaSuccess;
    }
};

class gpu_scope
{
    const gpu_handle gpu;
    CUcontext callers = nullptr;

  public:
    cudaError_t failure;

    explicit gpu_scope(const gpu_handle &ours) : gpu(ours)
    {
        gpu.get_context(&callers);
        failure = cudaSetDevice(gpu.ordinal);
    }

    gpu_scope(const gpu_scope &) = delete;

    ~gpu_scope()
    {
        gpu.set_context(callers);
    }
};

#endif
