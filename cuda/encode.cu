/* Encoding in three steps: the rows' means where a type's objective has them, a search, and packing. */
#include "search.cuh"

#include "base/util.h"
#include "codec/pack.h"

namespace
{

constexpr unsigned THREADS = 256;

/* A warp a row. */
__global__ void mean_squares(const float *weights, uint32_t rows, uint32_t cols, float *means)
{
    uint32_t row = (blockIdx.x * THREADS + threadIdx.x) / GK_ROW_PARTIALS;
    float sum = 0;

    if (row >= rows)
        return;
#pragma unroll 8
    for (uint32_t col = threadIdx.x % GK_ROW_PARTIALS; col < cols; col += GK_ROW_PARTIALS)
        sum = fmaf(weights[row * cols + col], weights[row * cols + col], sum);
    sum = gk_team_sum(&sum, GK_ROW_PARTIALS);
    if (threadIdx.x % GK_ROW_PARTIALS == 0)
        means[row] = sum / (float)cols;
}

template <gk_type_id TYPE, unsigned WEIGHTS, unsigned BYTES, unsigned HEADER>
__device__ __forceinline__ uint8_t pack_byte(gk_fit fit, uint32_t cols, uint32_t at)
{
    if constexpr (HEADER > 0) {
        uint32_t row_bytes = HEADER + cols / WEIGHTS * BYTES, row = at / row_bytes, n = at % row_bytes;

        if (n < HEADER)
            return gk_pack_header(HEADER, fit.groups + row * (cols / GK_GROUP_WEIGHTS), n);
        at -= (row + 1) * HEADER;
    }
    return gk_pack(TYPE, fit, at / BYTES, at % BYTES);
}

/* A thread a byte. */
__global__ void pack_bytes(gk_type_id type, gk_fit fit, uint32_t cols, uint32_t bytes, uint8_t *out)
{
    uint32_t at = blockIdx.x * THREADS + threadIdx.x;

    if (at >= bytes)
        return;
    switch (type) {
#define PACK(name, codec, id, block_weights, block_bytes, header, ...)                          \
    case GK_TYPE_##name:                                                                        \
        out[at] = pack_byte<GK_TYPE_##name, block_weights, block_bytes, header>(fit, cols, at); \
        break;
        GK_QUANTIZED_TYPES(PACK)
    default:
        break;
    }
}

unsigned blocks_for(size_t threads)
{
    return (unsigned)(gk_round_up(threads, THREADS) / THREADS);
}

} // namespace

/* A code a weight; then for each group its fit, and room for a row's mean. */
size_t gk_encode_scratch_bytes(size_t weights)
{
    return weights + weights / GK_GROUP_WEIGHTS * (sizeof(gk_group_fit) + sizeof(float));
}

cudaError_t gk_launch_encode(const gk_task &task, const gk_encode_buffers &buffers, cudaStream_t stream)
{
    const gk_encoding &encoding = *task.encoding;
    uint32_t weights = task.rows * task.cols,
             bytes = (uint32_t)(task.rows * gk_row_bytes(task.to, task.cols));
    gk_group_fit *groups = (gk_group_fit *)(buffers.scratch + weights);
    gk_search_buffers search = { task.rows,
                                 task.cols,
                                 buffers.weights,
                                 buffers.importance,
                                 nullptr,
                                 (int8_t *)buffers.scratch,
                                 groups,
                                 buffers.emphasis,
                                 false };

    if (buffers.importance && encoding.with_importance.over_row) {
        float *means = (float *)(groups + weights / GK_GROUP_WEIGHTS);

        mean_squares<<<blocks_for((size_t)task.rows * GK_ROW_PARTIALS), THREADS, 0, stream>>>(
            buffers.weights, task.rows, task.cols, means);
        search.row_means = means;
    }

    cudaError_t result = gk_searches_codebook(encoding.search)
                             ? gk_launch_codebook_search(encoding, search, stream)
                         : encoding.search == GK_SEARCH_FLAT_ROW || encoding.search >= GK_SEARCH_TABLE_16X16
                             ? gk_launch_ik_search(encoding, search, buffers.book, stream)
                             : gk_launch_scalar_search(encoding, search, stream);
    if (result != cudaSuccess)
        return result;
    pack_bytes<<<blocks_for(bytes), THREADS, 0, stream>>>(gk_id_of(task.to), { search.codes, groups },
                                                          task.cols, bytes, buffers.out);
    return cudaGetLastError();
}
