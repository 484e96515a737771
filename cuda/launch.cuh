/* The kernels' host entry points. They queue work on a stream, and neither allocate nor wait.
 * Device buffers start on a multiple of 16 bytes, and are a multiple of 4 long. */
#ifndef GK_CUDA_LAUNCH_CUH
#define GK_CUDA_LAUNCH_CUH

#include <cuda_runtime.h>

#include "backend.h"

/* Converts up to 2^35 weights to a float type. Sets *REFUSED to 1 if one does not fit it. */
cudaError_t gk_launch_decode(const gk_task &task, const uint8_t *in, uint8_t *out, uint32_t *refused,
                             cudaStream_t stream);

/* Succeeds if this build has code that the current device can run. */
cudaError_t gk_probe_kernels();

#endif
