/* The search kernels: a thread holds one part of a block in registers. They are compiled in three files,
 * because some are slow to compile. */
#ifndef GK_CUDA_ENCODE_SEARCH_CUH
#define GK_CUDA_ENCODE_SEARCH_CUH

#include "launch.cuh"

#include "codec/encode/search.h"
#include "codec/fit.h"

struct gk_search_buffers {
    uint32_t rows, cols;
    const float *weights, *importance, *row_means; /* the last two may be null */
    int8_t *codes;
    gk_group_fit *groups;
    float *emphasis;    /* for a trellis */
    bool has_row_scale; /* see gk_run_search */
};

cudaError_t gk_launch_scalar_search(const gk_encoding &encoding, const gk_search_buffers &buffers,
                                    cudaStream_t stream);
cudaError_t gk_launch_codebook_search(const gk_encoding &encoding, const gk_search_buffers &buffers,
                                      cudaStream_t stream);

/* With all their passes. */
cudaError_t gk_launch_ik_search(const gk_encoding &encoding, gk_search_buffers buffers,
                                const gk_trellis_book *book, cudaStream_t stream);

constexpr unsigned GK_SEARCH_THREADS = 128;

__device__ __forceinline__ gk_row gk_row_at(const gk_search_buffers &buffers, uint32_t n)
{
    uint32_t at = n * buffers.cols;

    return { buffers.weights + at, buffers.importance, buffers.cols, buffers.codes + at,
             buffers.groups + at / GK_GROUP_WEIGHTS };
}

template <int COUNT> __device__ __forceinline__ void gk_load_part(const float *from, float *to)
{
#pragma unroll
    for (int i = 0; i < COUNT; i += 4) {
        float4 four = from ? *(const float4 *)(from + i) : float4{};
        to[i] = four.x, to[i + 1] = four.y, to[i + 2] = four.z, to[i + 3] = four.w;
    }
}

template <int COUNT> __device__ __forceinline__ void gk_store_codes(const float *codes, int8_t *to)
{
#pragma unroll
    for (int first = 0; first < COUNT; first += 8) {
        uint64_t eight = 0;
#pragma unroll
        for (int i = 0; i < 8; i++)
            eight |= (uint64_t)(gk_float_bits(codes[first + i] + GK_ROUNDER) & 255) << 8 * i;
        *(uint64_t *)(to + first) = eight;
    }
}

/* Teams past the end search the last block again, so that every warp stays whole. */
template <enum gk_search SEARCH, int WEIGHTS, int PARTS>
__global__ void __launch_bounds__(GK_SEARCH_THREADS)
    gk_search_kernel(gk_encoding encoding, gk_search_buffers buffers)
{
    uint32_t part = blockIdx.x * GK_SEARCH_THREADS + threadIdx.x,
             parts = buffers.rows * buffers.cols / WEIGHTS;
    uint32_t first = (part < parts ? part : parts - PARTS + part % PARTS) * WEIGHTS;
    const gk_shape shape = gk_shape_of(SEARCH);
    gk_search_block block;

    gk_load_part<WEIGHTS>(buffers.weights + first, block.x);
    gk_load_part<WEIGHTS>(buffers.importance ? buffers.importance + first % buffers.cols : nullptr, block.w);
    block.row_mean = buffers.row_means ? buffers.row_means[first / buffers.cols] : 0;
    block.entries = nullptr;
    if (gk_has_table(shape)) {
        __shared__ float entries[2 * GK_HALF_STEPS];

        gk_fill_entries(shape, &encoding, threadIdx.x, GK_SEARCH_THREADS, entries);
        __syncthreads();
        block.entries = entries;
    }

    /* A spare team must not read what the real one is writing. */
    bool takes_fit = gk_is_under_row(shape) && buffers.has_row_scale && part < parts;
    block.carried[0][0] = takes_fit ? buffers.groups[first / GK_GROUP_WEIGHTS].scale : 1;
    block.carried[0][1] = takes_fit ? buffers.groups[first / GK_GROUP_WEIGHTS].min_scale : 1;
    gk_run_search(SEARCH, &encoding, buffers.has_row_scale, &block);
    if (part >= parts)
        return;
    if (!gk_is_under_row(shape) || buffers.has_row_scale)
        gk_store_codes<WEIGHTS>(block.x, buffers.codes + first);
#pragma unroll
    for (int i = 0; i < WEIGHTS; i += 4)
        if (shape.levels == GK_LEVELS_TRELLIS)
            *(float4 *)(buffers.emphasis + first + i) = { block.w[i], block.w[i + 1], block.w[i + 2],
                                                          block.w[i + 3] };
#pragma unroll
    for (int at = 0; at < WEIGHTS; at += GK_GROUP_WEIGHTS)
        if (first % GK_GROUP_WEIGHTS == 0)
            buffers.groups[(first + at) / GK_GROUP_WEIGHTS] = {
                gk_is_under_row(shape) ? block.carried[0][0] : block.scale,
                gk_is_under_row(shape) ? block.carried[0][1] : block.min_scale,
                block.importance,
                (int8_t)block.sub_scale[0],
                (int8_t)block.sub_min[0],
                false
            };
}

template <enum gk_search SEARCH, int WEIGHTS, int PARTS>
cudaError_t gk_launch_search(const gk_encoding &encoding, const gk_search_buffers &buffers,
                             cudaStream_t stream)
{
    unsigned blocks = (unsigned)pieces_of(buffers.rows * buffers.cols / WEIGHTS, GK_SEARCH_THREADS);

    gk_search_kernel<SEARCH, WEIGHTS, PARTS><<<blocks, GK_SEARCH_THREADS, 0, stream>>>(encoding, buffers);
    return cudaGetLastError();
}

#define GK_LAUNCH_SEARCH(name, levels, weights, sub_parts, parts) \
    case GK_SEARCH_##name:                                        \
        return gk_launch_search<GK_SEARCH_##name, weights, parts>(encoding, buffers, stream);

#endif
