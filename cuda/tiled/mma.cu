/* The kernel for sm_80 and newer. A block takes one item. A warp reads its tile into registers, and at once
 * starts to copy the next to its stage. A step's four panels are a ring of stages, loaded three rounds ahead.
 */
#include "tiled/accumulators.cuh"
#include "tiled/staging.cuh"

namespace
{

#if __CUDA_ARCH__ >= 800
/* One ldmatrix serves 8 vectors for two products. */
template <unsigned WIDTH>
__device__ __forceinline__ void multiply_round(float (&accumulators)[WIDTH / 2],
                                               const fragment (&rows)[ROUND_PRODUCTS], const uint8_t *panel)
{
    unsigned line = threadIdx.x % 8, piece = threadIdx.x % WARP / 8;

#pragma unroll
    for (unsigned p = 0; p < ROUND_PRODUCTS; p += 2)
#pragma unroll
        for (unsigned first = 0; first < WIDTH; first += 8) {
            uint32_t vectors[4];

            load_matrices<4>(vectors,
                             (const uint4 *)(panel + (first + line) * PANEL_LINE) + ((2 * p + piece) ^ line));
            multiply_fragments(accumulators + first / 2, rows[p], vectors);
            multiply_fragments(accumulators + first / 2, rows[p + 1], vectors + 2);
        }
}

template <gk_type_id TYPE>
__device__ __forceinline__ void unpack_step(fragment (&rows)[ROUNDS][ROUND_PRODUCTS], const uint8_t *tile,
                                            lane_headers headers)
{
    lane_groups<TYPE> groups(tile, headers, opaque(threadIdx.x));

#pragma unroll
    for (unsigned round = 0; round < ROUNDS; round++)
        groups.make(rows[round], round);
}

__device__ __forceinline__ void unpack_step(gk_type_id type, fragment (&rows)[ROUNDS][ROUND_PRODUCTS],
                                            const uint8_t *tile, lane_headers headers)
{
    switch (type) {
#define STEP(name, ...)  \
    case GK_TYPE_##name: \
        return unpack_step<GK_TYPE_##name>(rows, tile, headers);
        GK_QUANTIZED_TYPES(STEP)
    default:
        __builtin_unreachable();
    }
}
#endif

template <unsigned WIDTH> __global__ void __launch_bounds__(MMA_THREADS, 2) multiply_mma(tiled_job job)
{
#if __CUDA_ARCH__ >= 800
    constexpr unsigned PANEL_BYTES = WIDTH * PANEL_LINE, AHEAD = ROUNDS - 1;
    extern __shared__ uint4 memory[];
    uint8_t *panels = (uint8_t *)memory,
            *tile = panels + ROUNDS * PANEL_BYTES + threadIdx.x / WARP * job.tile_bytes;

    if (blockIdx.x >= job.items())
        return;

    tiled_item item(job, blockIdx.x);
    tiled_band band(job, item.vectors.expert, item.first_row + threadIdx.x / WARP * GK_TILE_ROWS);
    const uint8_t *next_panel = item.first_panel(job);
    float accumulators[WIDTH / 2] = {};
    auto load_panel = [&](unsigned round, bool exists) {
#pragma unroll
        for (unsigned first = 0; first < PANEL_BYTES / 16; first += MMA_THREADS)
            if (exists)
                copy_to_shared((uint4 *)(panels + round * PANEL_BYTES) + first + threadIdx.x,
                               (const uint4 *)next_panel + first + threadIdx.x);
        end_batch_of_copies();
        next_panel += PANEL_BYTES;
    };

    await_earlier_kernels();
    stage_tile(tile, job, band, item.first_step);
#pragma unroll
    for (unsigned round = 0; round < AHEAD; round++)
        load_panel(round, true);

    lane_headers headers(job, band);
#pragma unroll 1
    for (uint32_t step = item.first_step; step < item.end_step; step++) {
        fragment rows[ROUNDS][ROUND_PRODUCTS];
        bool has_next = step + 1 < item.end_step;

        await_copies<AHEAD - 1>();
        __syncwarp();
        unpack_step(job.type, rows, tile, headers);
        __syncwarp();
        if (has_next)
            stage_tile(tile, job, band, step + 1);
#pragma unroll
        for (unsigned round = 0; round < ROUNDS; round++) {
            await_copies<AHEAD - 1>();
            __syncthreads();
            load_panel((round + AHEAD) % ROUNDS, has_next || round == 0);
            multiply_round<WIDTH>(accumulators, rows[round], panels + round * PANEL_BYTES);
        }
    }
    store_accumulators<WIDTH>(job, item, band, accumulators);
#endif
}

} // namespace

tiled_kernel gk_tiled_mma_kernel(unsigned width)
{
    return width == NARROW_MMA ? multiply_mma<NARROW_MMA> : multiply_mma<WIDE_MMA>;
}
