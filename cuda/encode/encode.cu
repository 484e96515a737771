/* Encoding in three steps: the rows' means where a type's objective has them, a search, and packing.
 * Compensated rounding then chooses the codes again, and packs once more. */
#include "encode/compensate.cuh"

#include "codec/encode/flat_search.h"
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

template <gk_type_id TYPE, unsigned TEAM>
__device__ __forceinline__ void pack_round(gk_fit fit, uint32_t first, uint32_t end, uint8_t *out)
{
    unsigned block_bytes = gk_packing_of(TYPE).block_bytes;
    uint8_t packed[THREAD_BYTES];

#pragma unroll
    for (unsigned n = 0; n < THREAD_BYTES; n++) {
        uint32_t at = min(first + n * TEAM + threadIdx.x, end - 1);

        packed[n] = gk_pack(TYPE, fit, at / block_bytes, at % block_bytes);
    }
#pragma unroll
    for (unsigned n = 0; n < THREAD_BYTES; n++)
        if (first + n * TEAM + threadIdx.x < end)
            out[first + n * TEAM + threadIdx.x] = packed[n];
}

template <gk_type_id TYPE> __device__ __forceinline__ uint32_t bytes_after_header(uint32_t cols)
{
    return cols / (gk_packing_of(TYPE).block_groups * GK_GROUP_WEIGHTS) * gk_packing_of(TYPE).block_bytes;
}

/* The row whose number the block of threads has. */
template <gk_type_id TYPE, unsigned TEAM>
__device__ __forceinline__ void pack_row(const gk_search_buffers &buffers, uint8_t *out)
{
    uint32_t header = gk_packing_of(TYPE).header_bytes, bytes = bytes_after_header<TYPE>(buffers.cols);
    gk_row row = gk_row_at(buffers, blockIdx.x);

    out += blockIdx.x * (header + bytes);
#pragma unroll 1
    for (uint32_t first = 0; first < bytes; first += THREAD_BYTES * TEAM)
        pack_round<TYPE, TEAM>({ row.codes, row.groups }, first, bytes, out + header);
    if (threadIdx.x < header)
        out[threadIdx.x] = gk_pack_header(header, row.groups, threadIdx.x);
}

/* A block of threads takes a round; or, where rows have headers, a row. */
template <gk_type_id TYPE>
__global__ void __launch_bounds__(THREADS) pack_bytes(gk_search_buffers buffers, uint8_t *out)
{
    if (gk_packing_of(TYPE).header_bytes)
        pack_row<TYPE, THREADS>(buffers, out);
    else
        pack_round<TYPE, THREADS>({ buffers.codes, buffers.groups }, blockIdx.x * ROUND_BYTES,
                                  buffers.rows * bytes_after_header<TYPE>(buffers.cols), out);
}

constexpr unsigned FLAT_THREADS = 32 * GK_STRANDS;

/* This search is so quick that it packs too, while its codes are still in the cache. */
template <gk_type_id TYPE>
__global__ void __launch_bounds__(FLAT_THREADS, 8)
    encode_flat(gk_encoding encoding, gk_search_buffers buffers, uint8_t *out)
{
    __shared__ gk_strands strands;

    gk_search_flat_row(&encoding, gk_row_at(buffers, blockIdx.x), &strands);
    __syncthreads();
    pack_row<TYPE, FLAT_THREADS>(buffers, out);
}

cudaError_t launch_flat(const gk_task &task, const gk_search_buffers &buffers, uint8_t *out,
                        cudaStream_t stream)
{
    switch (gk_id_of(task.to)) {
#define FLAT(type)                                                                               \
    case type:                                                                                   \
        encode_flat<type><<<task.rows, FLAT_THREADS, 0, stream>>>(*task.encoding, buffers, out); \
        return cudaGetLastError();
        FLAT(GK_TYPE_Q8_KV)
        FLAT(GK_TYPE_IQ1_BN)
        FLAT(GK_TYPE_IQ2_BN)
    default:
        return cudaErrorInvalidValue;
    }
}

cudaError_t launch_packing(const gk_task &task, const gk_search_buffers &buffers, uint8_t *out,
                           cudaStream_t stream)
{
    size_t rounds = pieces_of(task.rows * gk_row_bytes(task.to, task.cols), ROUND_BYTES);
    unsigned blocks = task.to->header_bytes ? task.rows : (unsigned)rounds;

    switch (gk_id_of(task.to)) {
#define PACK(name, ...)                                                           \
    case GK_TYPE_##name:                                                          \
        pack_bytes<GK_TYPE_##name><<<blocks, THREADS, 0, stream>>>(buffers, out); \
        return cudaGetLastError();
        GK_QUANTIZED_TYPES(PACK)
    default:
        return cudaErrorInvalidValue;
    }
}

cudaError_t launch_search(const gk_encoding &encoding, const gk_search_buffers &buffers,
                          const gk_trellis_book *book, cudaStream_t stream)
{
    switch (encoding.search) {
#define CASE(name, ...) case GK_SEARCH_##name:
        GK_CODEBOOK_SEARCHES(CASE)
        return gk_launch_codebook_search(encoding, buffers, stream);
        GK_IK_SEARCHES(CASE)
        return gk_launch_ik_search(encoding, buffers, book, stream);
    default:
        return gk_launch_scalar_search(encoding, buffers, stream);
    }
}

__global__ void prepare_groups(gk_search_buffers buffers, const float *decoded, float reach)
{
    uint32_t at = (blockIdx.x * THREADS + threadIdx.x) * GK_STEP;
    float weights[GK_STEP], values[GK_STEP];

    if (at >= buffers.rows * buffers.cols)
        return;
    gk_load_part<GK_STEP>(buffers.weights + at, weights);
    gk_load_part<GK_STEP>(decoded + at, values);
    gk_prepare_groups(weights, values, reach, buffers.groups + at / GK_GROUP_WEIGHTS);
}

cudaError_t launch_compensation(const gk_encoding &encoding, const gk_compensate_buffers &buffers,
                                cudaStream_t stream)
{
    switch (encoding.search) {
        GK_CODEBOOK_SEARCHES(CASE)
        return gk_launch_codebook_compensation(encoding, buffers, stream);
        GK_IK_SEARCHES(CASE)
        return gk_launch_ik_compensation(encoding, buffers, stream);
    default:
        return gk_launch_scalar_compensation(encoding, buffers, stream);
    }
}

gk_search_buffers search_buffers_of(const gk_task &task, const gk_encode_buffers &buffers)
{
    gk_group_fit *groups = (gk_group_fit *)(buffers.scratch + task.rows * task.cols);

    return { task.rows,
             task.cols,
             buffers.weights,
             buffers.importance,
             nullptr,
             (int8_t *)buffers.scratch,
             groups,
             buffers.emphasis,
             false };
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
    gk_search_buffers search = search_buffers_of(task, buffers);

    if (encoding.search == GK_SEARCH_FLAT_ROW)
        return launch_flat(task, search, buffers.out, stream);
    if (buffers.importance && encoding.with_importance.over_row) {
        float *means = (float *)(search.groups + weights / GK_GROUP_WEIGHTS);
        unsigned blocks = (unsigned)pieces_of((size_t)task.rows * GK_ROW_PARTIALS, THREADS);

        mean_squares<<<blocks, THREADS, 0, stream>>>(buffers.weights, task.rows, task.cols, means);
        search.row_means = means;
    }

    RETURN_IF_FAILED(launch_search(encoding, search, buffers.book, stream));
    return launch_packing(task, search, buffers.out, stream);
}

cudaError_t gk_launch_recode(const gk_task &task, const gk_encode_buffers &buffers, float *decoded,
                             cudaStream_t stream)
{
    gk_search_buffers search = search_buffers_of(task, buffers);
    unsigned blocks = (unsigned)pieces_of(task.rows * task.cols / GK_STEP, THREADS);

    prepare_groups<<<blocks, THREADS, 0, stream>>>(search, decoded, task.encoding->reach);
    RETURN_IF_FAILED(launch_compensation(
        *task.encoding, { search, *task.compensation, buffers.book, (float4 *)decoded }, stream));
    return launch_packing(task, search, buffers.out, stream);
}
