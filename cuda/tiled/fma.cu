/* The kernel for GPUs whose tensor cores take no bf16. It is plain f32, and made to be right rather than
 * fast. A block takes a band and a few vectors, and its warps divide the steps among them (split-K). */
#include "multiply/activations.cuh"
#include "tiled/fragments.cuh"
#include "tiled/staging.cuh"

namespace
{

constexpr unsigned WARPS = 4, VECTORS = 8;

__device__ __forceinline__ gk_group unpack_any(gk_type_id type, const uint8_t *tile, uint32_t header,
                                               unsigned row, unsigned round)
{
    switch (type) {
#define UNPACK(name, ...) \
    case GK_TYPE_##name:  \
        return unpack_round<GK_TYPE_##name>(tile, header, row, lane_quarter(), round);
        GK_QUANTIZED_TYPES(UNPACK)
    default:
        __builtin_unreachable();
    }
}

/* FIRST_VECTOR is counted through all sets. */
__device__ __forceinline__ void add_group(float (&sums)[VECTORS], const tiled_job &job,
                                          const gk_group &weights, size_t first_vector, unsigned vectors,
                                          uint32_t group)
{
#pragma unroll
    for (unsigned v = 0; v < VECTORS; v++) {
        float values[GK_GROUP_WEIGHTS];

        if (v >= vectors)
            break;
        load_activations(values, job.activation_type, job.activations,
                         (first_vector + v) * (job.cols / GK_GROUP_WEIGHTS) + group);
#pragma unroll
        for (int n = 0; n < GK_GROUP_WEIGHTS; n++)
            sums[v] = fmaf(gk_group_weight(weights, n), values[n], sums[v]);
    }
}

/* Lane 4r + q has quarter q of one row, so a band takes two blocks. */
__global__ void __launch_bounds__(WARPS *WARP) multiply_fma(tiled_job job)
{
    extern __shared__ uint4 memory[];
    __shared__ float parts[VECTORS][WARPS][WARP];
    uint32_t halves = (uint32_t)pieces_of(job.rows, ROW_STEP),
             vector_blocks = (uint32_t)pieces_of(job.sets.batch, VECTORS);
    uint32_t half = blockIdx.x / vector_blocks % halves, set = blockIdx.x / vector_blocks / halves;
    uint32_t vector = blockIdx.x % vector_blocks * VECTORS, vectors = min(VECTORS, job.sets.batch - vector);
    uint32_t first_input = job.sets.first_input_of(set) + vector, expert = job.sets.expert_of(set);
    unsigned warp = threadIdx.x / WARP, row = half % LANE_ROWS * ROW_STEP + lane_row();
    uint8_t *tile = (uint8_t *)memory + warp * job.tile_bytes;
    tiled_band band(job, expert, half / LANE_ROWS * GK_TILE_ROWS);
    float sums[VECTORS] = {};

    await_earlier_kernels();

    uint32_t header = expert == NO_ID ? 0 : band.header(job, row);
    for (uint32_t step = warp; expert != NO_ID && step < job.steps; step += WARPS) {
        __syncwarp();
        stage_tile(tile, job, band, step);
        await_all_copies();
        __syncwarp();
#pragma unroll 1
        for (unsigned round = 0; round < ROUNDS; round++) {
            uint32_t group = (step * GK_TILE_QUARTERS + lane_quarter()) * ROUNDS + round;

            if (group < job.cols / GK_GROUP_WEIGHTS)
                add_group(sums, job, unpack_any(job.type, tile, header, row, round % ROUNDS), first_input,
                          vectors, group);
        }
    }
#pragma unroll
    for (unsigned v = 0; v < VECTORS; v++)
        parts[v][warp][threadIdx.x % WARP] = sums[v];
    __syncthreads();

    unsigned v = threadIdx.x / ROW_STEP, r = threadIdx.x % ROW_STEP;
    if (v < vectors && half * ROW_STEP + r < job.rows) {
        float sum = 0;

        for (unsigned n = 0; n < WARPS * GK_TILE_QUARTERS; n++)
            sum += parts[v][n / GK_TILE_QUARTERS][r * GK_TILE_QUARTERS + n % GK_TILE_QUARTERS];
        job.output.store(set * job.sets.batch + vector + v, half * ROW_STEP + r,
                         sum + job.output.bias_of(expert, half * ROW_STEP + r));
    }
}

} // namespace

cudaError_t gk_launch_tiled_fma(const tiled_job &job, cudaStream_t stream)
{
    size_t blocks = job.sets.count * pieces_of(job.rows, ROW_STEP) * pieces_of(job.sets.batch, VECTORS);

    return launch_chained(multiply_fma, job, blocks, WARPS * WARP, WARPS * job.tile_bytes, stream);
}
