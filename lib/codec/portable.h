/* What lets one codec source compile as C11 for the CPU and as CUDA for the GPU. */
#ifndef GK_CODEC_PORTABLE_H
#define GK_CODEC_PORTABLE_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef GK_NEON
#include <arm_neon.h>
#endif

#ifdef __CUDACC__
#define GK_CODEC static __device__ __forceinline__
#define GK_TABLE static __device__ const
#define GK_UNROLL _Pragma("unroll")
#else
/* The CPU's loops are specialised for each type by inlining and unrolling them, which takes most of the time
 * to compile. -DGK_QUICK_BUILD leaves that out, for builds that are only checked: the same bytes come
 * slower. */
#ifdef GK_QUICK_BUILD
#define GK_CODEC static inline __attribute__((unused))
#define GK_GCC_UNROLL(times)
#else
#define GK_CODEC static inline __attribute__((always_inline, unused))
#define GK_PRAGMA(words) _Pragma(#words)
#define GK_GCC_UNROLL(times) GK_PRAGMA(GCC unroll times)
#endif
#define GK_TABLE static const __attribute__((unused))
#define GK_UNROLL GK_GCC_UNROLL(16)
#endif

GK_CODEC uint32_t gk_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

GK_CODEC float gk_bits_float(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#endif
