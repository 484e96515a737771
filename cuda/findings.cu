/* What a comparison finds in decoded rows. A chunk's rows are still in the second-level cache, and reading
 * them from the file takes far longer than any of this, so these kernels are plain: a warp a row. */
#include "launch.cuh"

namespace
{

constexpr unsigned WARPS = 4, THREADS = WARPS * WARP;

/* Every lane gets the same bits. */
__device__ double warp_sum(double value)
{
    for (unsigned step = WARP / 2; step; step /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

__device__ gk_squares warp_sum(gk_squares squares)
{
    return { warp_sum(squares.error), warp_sum(squares.reference), warp_sum(squares.own) };
}

__device__ gk_worst_block warp_worst(gk_worst_block worst)
{
    for (unsigned step = WARP / 2; step; step /= 2)
        gk_keep_worse(&worst, { __shfl_xor_sync(ALL_LANES, worst.value, step),
                                __shfl_xor_sync(ALL_LANES, worst.col, step) });
    return worst;
}

__device__ float warp_largest(float value)
{
    for (unsigned step = WARP / 2; step; step /= 2)
        value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, step));
    return value;
}

__global__ void __launch_bounds__(THREADS) examine(gk_comparison comparison, gk_examined_buffers buffers)
{
    uint32_t index = blockIdx.x * WARPS + threadIdx.x / WARP, lane = threadIdx.x % WARP,
             cols = comparison.cols;

    if (index >= comparison.rows)
        return;

    const float *x = buffers.reference + (size_t)index * cols, *y = buffers.decoded + (size_t)index * cols;
    gk_row_findings row = {};

#pragma unroll 4
    for (uint32_t col = lane; col < cols; col += WARP) {
        gk_add_squares(&row.plain, gk_squares_of(x[col], y[col], 1));
        gk_add_squares(&row.weighted,
                       gk_squares_of(x[col], y[col], buffers.importance ? buffers.importance[col] : 1));
        row.largest_error = fmaxf(row.largest_error, fabsf(x[col] - y[col]));
    }
    row.plain = warp_sum(row.plain);
    row.weighted = warp_sum(row.weighted);
    row.largest_error = warp_largest(row.largest_error);

    /* Now a lane a block. */
    double slack = comparison.slack + comparison.row_share * row.plain.reference / cols;
    for (uint32_t first = lane * comparison.block; first < cols; first += WARP * comparison.block) {
        uint32_t count = min(comparison.block, cols - first);
        gk_squares block = {};

#pragma unroll 8
        for (uint32_t n = 0; n < count; n++)
            gk_add_squares(&block, gk_squares_of(x[first + n], y[first + n], 1));
        gk_judge_block(&row, x, y, first, count, block, slack);
    }
    row.error = warp_worst(row.error);
    row.shape = warp_worst(row.shape);
    if (lane == 0)
        buffers.findings->rows[index] = row;
}

__global__ void __launch_bounds__(THREADS) make_activations(uint32_t seed, size_t count, float *out)
{
    size_t index = (size_t)blockIdx.x * THREADS + threadIdx.x;

    if (index < count)
        out[index] = gk_probe_activation(seed, (uint32_t)index);
}

__global__ void __launch_bounds__(THREADS) make_ids(uint32_t *ids, uint32_t count, uint32_t experts)
{
    for (uint32_t index = threadIdx.x; index < count; index += THREADS)
        ids[index] = index % experts;
}

/* The grid's second dimension is the batch. */
__global__ void __launch_bounds__(THREADS)
    multiply_decoded(uint32_t rows, uint32_t cols, gk_examined_buffers buffers)
{
    uint32_t row = blockIdx.x * WARPS + threadIdx.x / WARP, lane = threadIdx.x % WARP;

    if (row >= rows)
        return;

    const float *x = buffers.reference + (size_t)row * cols, *y = buffers.decoded + (size_t)row * cols;
    const float *activations = buffers.activations + (size_t)blockIdx.y * cols;
    double of_reference = 0, of_decoded = 0;

#pragma unroll 4
    for (uint32_t col = lane; col < cols; col += WARP) {
        of_reference += (double)x[col] * activations[col];
        of_decoded += (double)y[col] * activations[col];
    }
    of_reference = warp_sum(of_reference);
    of_decoded = warp_sum(of_decoded);
    if (lane == 0) {
        buffers.findings->of_reference[blockIdx.y * rows + row] = (float)of_reference;
        buffers.findings->of_decoded[blockIdx.y * rows + row] = (float)of_decoded;
    }
}

} // namespace

cudaError_t gk_launch_probes(float *out, size_t count, uint32_t seed, cudaStream_t stream)
{
    make_activations<<<(unsigned)pieces_of(count, THREADS), THREADS, 0, stream>>>(seed, count, out);
    return cudaGetLastError();
}

cudaError_t gk_launch_probe_ids(uint32_t *ids, uint32_t count, uint32_t experts, cudaStream_t stream)
{
    make_ids<<<1, THREADS, 0, stream>>>(ids, count, experts);
    return cudaGetLastError();
}

cudaError_t gk_launch_examine(const gk_comparison &comparison, const gk_examined_buffers &buffers,
                              cudaStream_t stream)
{
    unsigned blocks = (unsigned)pieces_of(comparison.rows, WARPS);

    examine<<<blocks, THREADS, 0, stream>>>(comparison, buffers);
    if (comparison.kernels) {
        if (cudaError_t failure = gk_launch_probes(
                buffers.activations, (size_t)comparison.batch * comparison.cols, comparison.seed, stream))
            return failure;
        multiply_decoded<<<dim3(blocks, comparison.batch), THREADS, 0, stream>>>(comparison.rows,
                                                                                 comparison.cols, buffers);
    }
    return cudaGetLastError();
}
