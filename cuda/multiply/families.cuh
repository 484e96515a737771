/* The families of kernels that inference engines run, as gk_launch_multiply finds them. Q8_1 here keeps its
 * scales and sums as f32. The CPU rounds activations alike but adds in another order, so its last bits
 * differ. */
#ifndef GK_CUDA_MULTIPLY_FAMILIES_CUH
#define GK_CUDA_MULTIPLY_FAMILIES_CUH

#include "codec/activations.h"
#include "multiply/product.cuh"

cudaError_t gk_launch_dmmv(const gpu_product &product, cudaStream_t stream);

/* They leave some of mmvq's lanes idle. */
inline bool has_short_rows(const gpu_product &product)
{
    return product.cols < WARP * GK_ACTIVATION_RUN;
}

size_t gk_mmvq_scratch_bytes(const gpu_product &product);
cudaError_t gk_launch_mmvq(const gpu_product &product, cudaStream_t stream);

size_t gk_mmq_scratch_bytes(const gpu_product &product);
cudaError_t gk_launch_mmq(const gpu_product &product, cudaStream_t stream);

size_t gk_tiled_scratch_bytes(const gpu_product &product);
cudaError_t gk_launch_tiled(const gpu_product &product, cudaStream_t stream);

#endif
