/* The PTX that the tensor-core kernels share, each with its stand-in for sm_75. */
#ifndef GK_CUDA_MULTIPLY_INSTRUCTIONS_CUH
#define GK_CUDA_MULTIPLY_INSTRUCTIONS_CUH

#include <stdint.h>

__device__ __forceinline__ uint32_t shared_address(const void *pointer)
{
    return (uint32_t)__cvta_generic_to_shared(pointer);
}

/* Goes on in the background. Whatever lies beside FROM will be wanted next, so L2 may as well fetch it. */
__device__ __forceinline__ void copy_to_shared(uint4 *to, const uint4 *from)
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16;" ::"r"(shared_address(to)),
                 "l"(__cvta_generic_to_global(from))
                 : "memory");
#else
    *to = *from;
#endif
}

__device__ __forceinline__ void end_batch_of_copies()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/* Waits for this thread's copies, but for the batches that it ended last. */
template <int STILL_RUNNING> __device__ __forceinline__ void await_copies()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(STILL_RUNNING) : "memory");
#endif
}

__device__ __forceinline__ void await_all_copies()
{
    end_batch_of_copies();
    await_copies<0>();
}

/* Lanes 8m to 8m + 7 point at the rows of matrix m. Lane 4r + w receives word w of row r, of each matrix. */
template <unsigned COUNT> __device__ __forceinline__ void load_matrices(uint32_t *out, const uint4 *row)
{
    if constexpr (COUNT == 4)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                     : "r"(shared_address(row)));
    else if constexpr (COUNT == 2)
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                     : "=r"(out[0]), "=r"(out[1])
                     : "r"(shared_address(row)));
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
                     : "=r"(out[0])
                     : "r"(shared_address(row)));
}

/* START plus the dot products of 16 rows and 8 vectors, over GROUPS groups of int8. ROWS has two matrices
 * for each group, and VECTORS one. Lane 4r + p receives rows r and r + 8, of vectors 2p and 2p + 1. */
template <unsigned GROUPS>
__device__ __forceinline__ void multiply_matrices(int *dots, const uint32_t *rows, const uint32_t *vectors,
                                                  int start)
{
#if __CUDA_ARCH__ >= 800
    if constexpr (GROUPS == 2)
        asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
            "{%10, %10, %10, %10};"
            : "=r"(dots[0]), "=r"(dots[1]), "=r"(dots[2]), "=r"(dots[3])
            : "r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3]), "r"(vectors[0]), "r"(vectors[1]),
              "r"(start));
    else
        asm("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
            "{%7, %7, %7, %7};"
            : "=r"(dots[0]), "=r"(dots[1]), "=r"(dots[2]), "=r"(dots[3])
            : "r"(rows[0]), "r"(rows[1]), "r"(vectors[0]), "r"(start));
#else
    dots[0] = dots[1] = dots[2] = dots[3] = start;
#pragma unroll
    for (unsigned m = 0; m < 2 * GROUPS; m++)
        asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+r"(dots[m % 2 * 2]), "+r"(dots[m % 2 * 2 + 1])
            : "r"(rows[m]), "r"(vectors[m / 2]));
#endif
}

/* VALUE, as something that the compiler cannot compute ahead of a loop. */
__device__ __forceinline__ unsigned opaque(unsigned value)
{
    asm volatile("" : "+r"(value));
    return value;
}

#endif
