/* Activations: as they come, and as Q8_1 in the order that the kernels read them. */
#ifndef GK_CUDA_MULTIPLY_ACTIVATIONS_CUH
#define GK_CUDA_MULTIPLY_ACTIVATIONS_CUH

#include "multiply/chain.cuh"
#include "multiply/runs.cuh"

__device__ __forceinline__ void load_activations(float (&values)[GK_GROUP_WEIGHTS], gk_type_id type,
                                                 const uint8_t *activations, size_t group)
{
    if (type == GK_TYPE_F32) {
#pragma unroll
        for (int n = 0; n < 4; n++) {
            float4 four = ((const float4 *)activations)[4 * group + n];
            memcpy(values + 4 * n, &four, sizeof four);
        }
        return;
    }

    uint32_t pairs[8];
    gk_load_words(pairs, 4, activations, 2 * group, 16);
    gk_load_words(pairs + 4, 4, activations, 2 * group + 1, 16);
#pragma unroll
    for (int n = 0; n < GK_GROUP_WEIGHTS; n++) {
        uint32_t bits = pairs[n / 2] >> 16 * (n % 2) & 0xffff;
        values[n] = type == GK_TYPE_F16 ? gk_from_f16(bits) : gk_from_bf16(bits);
    }
}

/* What a kernel takes in one step: RUNS runs of WIDTH vectors, zeros past the ends of both.
 *
 *   codes    16 bytes  [group of the run][run][vector]
 *   scales   f32       [run][vector]
 *   sums     f32       [span of the run][run][vector]    of code * scale; only where weights have an offset
 *
 * Panels follow one another by step, then by tile of WIDTH vectors, then by expert. */
struct panel_shape {
    unsigned runs, width; /* powers of two */
    scaling weights;

    __host__ __device__ constexpr unsigned scales_at() const
    {
        return runs * width * GK_ACTIVATION_RUN;
    }
    __host__ __device__ constexpr unsigned sums_at() const
    {
        return scales_at() + runs * width * 4;
    }
    __host__ __device__ constexpr unsigned bytes() const
    {
        return sums_at() + (weights.offset ? weights.spans : 0) * runs * width * 4;
    }
    uint32_t steps(const gk_product &product) const
    {
        return (uint32_t)pieces_of(product.cols, runs * GK_ACTIVATION_RUN);
    }
    uint32_t vector_tiles(const gk_product &product) const
    {
        return (uint32_t)pieces_of(product.batch, width);
    }
    size_t count(const gk_product &product) const
    {
        return (size_t)product.experts * vector_tiles(product) * steps(product);
    }
};

cudaError_t gk_launch_panels(const gk_product &product, panel_shape shape, const uint8_t *activations,
                             uint8_t *panels, cudaStream_t stream);

__device__ __forceinline__ int dot_group(const gk_codes &weights, const uint4 &activations, int sum)
{
    sum = __dp4a((int)weights.word[0], (int)activations.x, sum);
    sum = __dp4a((int)weights.word[1], (int)activations.y, sum);
    sum = __dp4a((int)weights.word[2], (int)activations.z, sum);
    return __dp4a((int)weights.word[3], (int)activations.w, sum);
}

#endif
