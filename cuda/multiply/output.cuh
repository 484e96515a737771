/* Where a product's sums go: [vector][row] of F32, F16 or BF16, with a bias of that type added. */
#ifndef GK_CUDA_MULTIPLY_OUTPUT_CUH
#define GK_CUDA_MULTIPLY_OUTPUT_CUH

#include <cuda_bf16.h>

#include "codec/floats.h"
#include "multiply/product.cuh"

struct product_output {
    void *values;
    const void *bias;
    gk_type_id type;
    uint32_t rows;

    __device__ __forceinline__ float bias_of(uint32_t expert, uint32_t row) const
    {
        size_t at = (size_t)expert * rows + row;

        if (!bias || expert == NO_ID)
            return 0;
        if (type == GK_TYPE_F32)
            return ((const float *)bias)[at];

        uint32_t bits = ((const uint16_t *)bias)[at];
        return type == GK_TYPE_F16 ? gk_from_f16(bits) : gk_from_bf16(bits);
    }

    /* Two values of a 16-bit type. */
    __device__ __forceinline__ uint32_t pair(float low, float high) const
    {
        __half2 halves = __floats2half2_rn(low, high);
        __nv_bfloat162 brains = __floats2bfloat162_rn(low, high);

        return type == GK_TYPE_F16 ? *(const uint32_t *)&halves : *(const uint32_t *)&brains;
    }

    __device__ __forceinline__ void store(uint32_t vector, uint32_t row, float value) const
    {
        size_t at = (size_t)vector * rows + row;

        if (type == GK_TYPE_F32)
            ((float *)values)[at] = value;
        else
            ((uint16_t *)values)[at] = (uint16_t)pair(value, value);
    }
};

inline product_output output_of(const gpu_product &product)
{
    return { product.out, product.bias, product.out_type, product.rows };
}

#endif
