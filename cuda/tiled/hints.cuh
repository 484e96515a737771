/* Facts about types that only make products faster. */
#ifndef GK_CUDA_TILED_HINTS_CUH
#define GK_CUDA_TILED_HINTS_CUH

#include <initializer_list>

#include "codec/types.h"

/* A power of two that makes every code positive or 0. If the codec has just taken it off, the two cancel. */
__host__ __device__ constexpr unsigned code_bias(gk_type_id type)
{
    switch (type) {
    case GK_TYPE_Q1_0:
    case GK_TYPE_Q2_0:
    case GK_TYPE_TQ1_0:
    case GK_TYPE_TQ2_0:
    case GK_TYPE_IQ1_BN:
    case GK_TYPE_IQ2_BN:
        return 1;
    case GK_TYPE_Q3_K:
        return 4;
    case GK_TYPE_Q4_0:
        return 8;
    case GK_TYPE_Q5_0:
        return 16;
    case GK_TYPE_Q6_0:
    case GK_TYPE_Q6_K:
        return 32;
    default:
        return 128;
    }
}

/* How far up in their stored bytes a round's codes are. They may stay there, and the scale make up for it. */
__host__ __device__ constexpr unsigned code_shift(gk_type_id type, unsigned round)
{
    return type == GK_TYPE_Q4_K                           ? 4 * (round / 2)
           : type == GK_TYPE_Q4_0 || type == GK_TYPE_Q4_1 ? 4 * (round % 2)
                                                          : 0;
}

/* Its codes come from a codebook or a generator, or it measures as slow as those. */
constexpr bool unpacks_slowly(gk_type_id type)
{
    for (gk_type_id slow :
         { GK_TYPE_IQ1_S, GK_TYPE_IQ1_M, GK_TYPE_IQ2_XXS, GK_TYPE_IQ2_XS, GK_TYPE_IQ2_S, GK_TYPE_IQ3_XXS,
           GK_TYPE_IQ3_S, GK_TYPE_IQ4_XS, GK_TYPE_IQ1_KT, GK_TYPE_IQ2_KT, GK_TYPE_IQ3_KT, GK_TYPE_IQ4_KT })
        if (type == slow)
            return true;
    return false;
}

#endif
