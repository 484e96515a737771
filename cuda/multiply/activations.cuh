/* Activations: as they come, and as Q8_1 in the order that the kernels read them. */
#ifndef GK_CUDA_MULTIPLY_ACTIVATIONS_CUH
#define GK_CUDA_MULTIPLY_ACTIVATIONS_CUH

#include "multiply/routes.cuh"
#include "multiply/runs.cuh"

/* A group as it is stored. Loading and widening are apart, so that many loads can wait together. */
struct stored_activations {
    uint32_t words[GK_GROUP_WEIGHTS];

    __device__ __forceinline__ void load(gk_type_id type, const uint8_t *activations, size_t group)
    {
        const uint8_t *start = activations + group * (type == GK_TYPE_F32 ? sizeof words : sizeof words / 2);

#pragma unroll
        for (int n = 0; n < 4; n++)
            if (n < 2 || type == GK_TYPE_F32)
                gk_load_words(words + 4 * n, 4, start, n, 16);
    }

    __device__ __forceinline__ void widen(float (&values)[GK_GROUP_WEIGHTS], gk_type_id type) const
    {
        if (type == GK_TYPE_F32) {
            memcpy(values, words, sizeof words);
            return;
        }
#pragma unroll
        for (int n = 0; n < GK_GROUP_WEIGHTS; n++) {
            uint32_t bits = words[n / 2] >> 16 * (n % 2) & 0xffff;
            values[n] = type == GK_TYPE_F16 ? gk_from_f16(bits) : gk_from_bf16(bits);
        }
    }
};

__device__ __forceinline__ void load_activations(float (&values)[GK_GROUP_WEIGHTS], gk_type_id type,
                                                 const uint8_t *activations, size_t group)
{
    stored_activations stored = {};

    stored.load(type, activations, group);
    stored.widen(values, type);
}

/* What a kernel takes in one step: RUNS runs of WIDTH vectors. Past the end of a row it has zeros, and past
 * the last vector anything.
 *
 *   codes    16 bytes  [group of the run][run][vector]
 *   scales   f32       [run][vector]
 *   sums     f32       [span of the run][run][vector]    of code * scale; only where weights have an offset
 *
 * Panels follow one another by step, and then by tile of vectors. A tile of few routes has narrower
 * panels, but the room of a full one. */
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
    size_t count(const gk_product &product, const vector_tiling &vectors) const
    {
        return (size_t)vectors.most * steps(product);
    }
};

cudaError_t gk_launch_panels(const gpu_product &product, const vector_tiling &vectors, panel_shape shape,
                             uint8_t *panels, cudaStream_t stream);

__device__ __forceinline__ int dot_group(const gk_codes &weights, const uint4 &activations, int sum)
{
    sum = __dp4a((int)weights.word[0], (int)activations.x, sum);
    sum = __dp4a((int)weights.word[1], (int)activations.y, sum);
    sum = __dp4a((int)weights.word[2], (int)activations.z, sum);
    return __dp4a((int)weights.word[3], (int)activations.w, sum);
}

#endif
