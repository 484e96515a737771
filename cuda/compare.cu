/* How far decoded weights are from the ones they stand for. The sums are f64: squares of weights can leave
 * f32. */
#include "launch.cuh"

namespace
{

constexpr unsigned THREADS = 512;

__device__ double block_sum(double value)
{
    __shared__ double warp_sums[THREADS / WARP];

    for (unsigned step = WARP / 2; step; step /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, step);
    __syncthreads();
    if (threadIdx.x % WARP == 0)
        warp_sums[threadIdx.x / WARP] = value;
    __syncthreads();
    value = 0;
    for (double sum : warp_sums)
        value += sum;
    return value;
}

__device__ __forceinline__ void add(gk_distance &sums, double x, double decoded, double importance)
{
    double error = (x - decoded) * (x - decoded), norm = x * x;

    sums.error += error;
    sums.norm += norm;
    sums.weighted_error = fma(importance, error, sums.weighted_error);
    sums.weighted_norm = fma(importance, norm, sums.weighted_norm);
}

/* COUNT and COLS are in fours of weights. */
__global__ void __launch_bounds__(THREADS)
    compare(const float4 *reference, const float4 *decoded, const float4 *importance, uint32_t count,
            uint32_t cols, gk_distance *parts)
{
    gk_distance sums = {};

    for (uint32_t at = blockIdx.x * THREADS + threadIdx.x; at < count; at += GK_DISTANCE_PARTS * THREADS) {
        float4 x = reference[at], y = decoded[at],
               u = importance ? importance[at % cols] : float4{ 1, 1, 1, 1 };

        add(sums, x.x, y.x, u.x);
        add(sums, x.y, y.y, u.y);
        add(sums, x.z, y.z, u.z);
        add(sums, x.w, y.w, u.w);
    }
    sums = { block_sum(sums.error), block_sum(sums.norm), block_sum(sums.weighted_error),
             block_sum(sums.weighted_norm) };
    if (threadIdx.x == 0)
        parts[blockIdx.x] = sums;
}

} // namespace

cudaError_t gk_launch_compare(const gk_task &task, const float *reference, const float *decoded,
                              const float *importance, gk_distance *parts, cudaStream_t stream)
{
    compare<<<GK_DISTANCE_PARTS, THREADS, 0, stream>>>((const float4 *)reference, (const float4 *)decoded,
                                                       (const float4 *)importance, task.rows * task.cols / 4,
                                                       task.cols / 4, parts);
    return cudaGetLastError();
}
