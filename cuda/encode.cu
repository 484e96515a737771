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

/* Each thread has several bytes under way, since one alone would leave it waiting for memory. */
constexpr unsigned THREAD_BYTES = 4, ROUND_BYTES = THREAD_BYTES * THREADS;

template <gk_type_id TYPE, unsigned BYTES>
__device__ __forceinline__ void pack_round(gk_fit fit, uint32_t first, uint32_t end, uint8_t *out)
{
    uint8_t packed[THREAD_BYTES];

#pragma unroll
    for (unsigned n = 0; n < THREAD_BYTES; n++) {
        uint32_t at = min(first + n * THREADS + threadIdx.x, end - 1);

        packed[n] = gk_pack(TYPE, fit, at / BYTES, at % BYTES);
    }
#pragma unroll
    for (unsigned n = 0; n < THREAD_BYTES; n++)
        if (first + n * THREADS + threadIdx.x < end)
            out[first + n * THREADS + threadIdx.x] = packed[n];
}

/* A block of threads takes a round; or, where rows have headers, a row. */
template <gk_type_id TYPE, unsigned WEIGHTS, unsigned BYTES, unsigned HEADER>
__global__ void __launch_bounds__(THREADS) pack_bytes(gk_fit fit, uint32_t rows, uint32_t cols, uint8_t *out)
{
    uint32_t row_bytes = cols / WEIGHTS * BYTES;

    if constexpr (HEADER == 0) {
        pack_round<TYPE, BYTES>(fit, blockIdx.x * ROUND_BYTES, rows * row_bytes, out);
    } else {
        fit = { fit.codes + blockIdx.x * cols, fit.groups + blockIdx.x * (cols / GK_GROUP_WEIGHTS) };
        out += blockIdx.x * (HEADER + row_bytes);
#pragma unroll 1
        for (uint32_t first = 0; first < row_bytes; first += ROUND_BYTES)
            pack_round<TYPE, BYTES>(fit, first, row_bytes, out + HEADER);
        if (threadIdx.x < HEADER)
            out[threadIdx.x] = gk_pack_header(HEADER, fit.groups, threadIdx.x);
    }
}

cudaError_t launch_packing(const gk_task &task, gk_fit fit, uint8_t *out, cudaStream_t stream)
{
    size_t rounds = gk_round_up(task.rows * gk_row_bytes(task.to, task.cols), ROUND_BYTES) / ROUND_BYTES;
    unsigned blocks = task.to->header_bytes ? task.rows : (unsigned)rounds;

    switch (gk_id_of(task.to)) {
#define PACK(name, codec, id, block_weights, block_bytes, header, ...)        \
    case GK_TYPE_##name:                                                      \
        pack_bytes<GK_TYPE_##name, block_weights, block_bytes, header>        \
            <<<blocks, THREADS, 0, stream>>>(fit, task.rows, task.cols, out); \
        return cudaGetLastError();
        GK_QUANTIZED_TYPES(PACK)
    default:
        return cudaErrorInvalidValue;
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
    uint32_t weights = task.rows * task.cols;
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
    return result ? result : launch_packing(task, { search.codes, groups }, buffers.out, stream);
}
