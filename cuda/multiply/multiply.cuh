/* The host's entry point for all products. The rules of launch.cuh apply. */
#ifndef GK_CUDA_MULTIPLY_MULTIPLY_CUH
#define GK_CUDA_MULTIPLY_MULTIPLY_CUH

#include "multiply/product.cuh"

/* The scratch depends on the layout and the counts alone. Unless the product is routed, it never shrinks as
 * one grows. */
size_t gk_multiply_scratch_bytes(const gpu_product &product);
cudaError_t gk_launch_multiply(const gpu_product &product, cudaStream_t stream);

#endif
