/* What all kernels know of a warp, and how they count blocks. */
#ifndef GK_CUDA_WARP_CUH
#define GK_CUDA_WARP_CUH

#include <stddef.h>

constexpr unsigned WARP = 32, ALL_LANES = 0xffffffff;

/* For a VALUE that all lanes have. This shows the compiler so, which then keeps it once for the warp. */
__device__ __forceinline__ unsigned uniform(unsigned value)
{
    return __shfl_sync(ALL_LANES, value, 0);
}

/* COUNT over PIECE, rounded up. */
__host__ __device__ constexpr size_t pieces_of(size_t count, size_t piece)
{
    return (count + piece - 1) / piece;
}

#endif
