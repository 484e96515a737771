/* The kernel families, as gk_launch_multiply finds them. */
#ifndef GK_CUDA_MULTIPLY_FAMILIES_CUH
#define GK_CUDA_MULTIPLY_FAMILIES_CUH

#include "launch.cuh"

cudaError_t gk_launch_dmmv(const gk_product &product, const gk_product_buffers &buffers, cudaStream_t stream);

size_t gk_mmvq_scratch_bytes(const gk_product &product);
cudaError_t gk_launch_mmvq(const gk_product &product, const gk_product_buffers &buffers, cudaStream_t stream);

size_t gk_mmq_scratch_bytes(const gk_product &product);
cudaError_t gk_launch_mmq(const gk_product &product, const gk_product_buffers &buffers, cudaStream_t stream);

size_t gk_tiled_scratch_bytes(const gk_product &product);
cudaError_t gk_launch_tiled(const gk_product &product, const gk_product_buffers &buffers,
                            cudaStream_t stream);

#endif
