/* Hopper's warpgroup product: 64 rows from registers, times WIDTH vectors from a panel. For sm_90a. */
#ifndef GK_CUDA_TILED_WGMMA_CUH
#define GK_CUDA_TILED_WGMMA_CUH

#include "tiled/fragments.cuh"

/* PTX names every accumulator of the instruction. */
/* clang-format off */
#define NAMES_8 "%0, %1, %2, %3, %4, %5, %6, %7"
#define NAMES_16 NAMES_8 \
    ", %8, %9, %10, %11, %12, %13, %14, %15"
#define NAMES_32 NAMES_16 \
    ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_64 NAMES_32 \
    ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
    ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_128 NAMES_64 \
    ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79" \
    ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95" \
    ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
    ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
/* clang-format on */
#define SUMS_4(at) "+f"(sums[at]), "+f"(sums[(at) + 1]), "+f"(sums[(at) + 2]), "+f"(sums[(at) + 3])
#define SUMS_8(at) SUMS_4(at), SUMS_4((at) + 4)
#define SUMS_16(at) SUMS_8(at), SUMS_8((at) + 8)
#define SUMS_32(at) SUMS_16(at), SUMS_16((at) + 16)
#define SUMS_64(at) SUMS_32(at), SUMS_32((at) + 32)
#define SUMS_128(at) SUMS_64(at), SUMS_64((at) + 64)

#define MULTIPLY_ASYNC(width, count, operands)                                                         \
    __device__ __forceinline__ void multiply_async(float(&sums)[count], const fragment &rows,          \
                                                   uint64_t panel)                                     \
    {                                                                                                  \
        asm volatile("wgmma.mma_async.sync.aligned.m64n" #width "k16.f32.bf16.bf16 {" NAMES_##count    \
                     "}, " operands ", 1, 1, 1, 0;"                                                    \
                     : SUMS_##count(0)                                                                 \
                     : "r"(rows.pairs[0]), "r"(rows.pairs[1]), "r"(rows.pairs[2]), "r"(rows.pairs[3]), \
                       "l"(panel));                                                                    \
    }
MULTIPLY_ASYNC(16, 8, "{%8, %9, %10, %11}, %12")
MULTIPLY_ASYNC(32, 16, "{%16, %17, %18, %19}, %20")
MULTIPLY_ASYNC(64, 32, "{%32, %33, %34, %35}, %36")
MULTIPLY_ASYNC(128, 64, "{%64, %65, %66, %67}, %68")
MULTIPLY_ASYNC(256, 128, "{%128, %129, %130, %131}, %132")

/* UNITS is an address in shared memory over 16. */
__device__ __forceinline__ uint64_t panel_descriptor(const tiled_job &job, uint32_t units)
{
    return (uint64_t)job.panel_format << 32 | units;
}

__device__ __forceinline__ void begin_products()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void end_products()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int STILL_RUNNING> __device__ __forceinline__ void await_products()
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(STILL_RUNNING) : "memory");
}

/* Keeps the compiler from moving a use of the accumulators past this point. */
template <unsigned COUNT> __device__ __forceinline__ void fence_accumulators(float (&sums)[COUNT])
{
#pragma unroll
    for (float &sum : sums)
        asm volatile("" : "+f"(sum));
}

#endif
