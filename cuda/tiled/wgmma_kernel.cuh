/* The Hopper kernel. A block stays for many items. Two warpgroups unpack and multiply, each making its next
 * round's weights while the tensor cores take the last. A third only copies: one warp the panels, and three
 * the tiles. */
#ifndef GK_CUDA_TILED_WGMMA_KERNEL_CUH
#define GK_CUDA_TILED_WGMMA_KERNEL_CUH

#include "tiled/ring.cuh"
#include "tiled/staging.cuh"
#include "tiled/wgmma.cuh"

constexpr unsigned TILE_FILLERS = 3;

template <unsigned WIDTH> struct stages {
    static constexpr unsigned PANEL_BYTES = WIDTH * PANEL_LINE,
                              STAGE_BYTES = rounds_in_stage(WIDTH) * PANEL_BYTES;

    uint8_t *panel_memory, *tile_memory;
    ring_place panels, tiles;

    __device__ __forceinline__ stages(const tiled_job &job, uint8_t *memory)
        : panel_memory(memory + PANEL_ALIGNMENT), tile_memory(panel_memory + job.panel_stages * STAGE_BYTES),
          panels(shared_address(memory), job.panel_stages),
          tiles(shared_address(memory) + sizeof(ring_barriers), job.tile_stages)
    {
    }

    __device__ __forceinline__ uint8_t *panel() const
    {
        return panel_memory + panels.stage * STAGE_BYTES;
    }

    __device__ __forceinline__ uint8_t *tile(const tiled_job &job, unsigned band) const
    {
        return tile_memory + (tiles.stage * BANDS + band) * job.tile_bytes;
    }
};

template <unsigned WIDTH> __device__ __forceinline__ void fill_panels(const tiled_job &job, stages<WIDTH> at)
{
    for (uint32_t index = blockIdx.x; index < job.items; index += gridDim.x) {
        tiled_item item(job, index);
        const uint8_t *from = item.first_panel(job);

        cudaGridDependencySynchronize();
        for (uint32_t round = item.first_step * ROUNDS; round < item.end_step * ROUNDS;
             round += rounds_in_stage(WIDTH)) {
            at.panels.await_empty();
            if (threadIdx.x % WARP == 0)
                at.panels.copy(at.panel(), from, at.STAGE_BYTES, false);
            at.panels.end_filling();
            at.panels.advance();
            from += at.STAGE_BYTES;
        }
    }
}

/* A lane a band, unless a tile needs the whole warp to widen it. */
template <unsigned WIDTH>
__device__ __forceinline__ void fill_tiles(const tiled_job &job, stages<WIDTH> at, unsigned filler)
{
    unsigned mine = filler + threadIdx.x % WARP * TILE_FILLERS;

    for (uint32_t index = blockIdx.x; index < job.items; index += gridDim.x) {
        tiled_item item(job, index);
        tiled_band band(job, item.expert, mine < BANDS ? item.first_row + mine * GK_TILE_ROWS : job.rows);

        cudaGridDependencySynchronize();
        for (uint32_t step = item.first_step; step < item.end_step; step++) {
            bool full = band.is_full(job, step);
            unsigned odd_ones = __ballot_sync(ALL_LANES, band.rows && !full);

            at.tiles.await_empty();
            if (full)
                at.tiles.copy(at.tile(job, mine), band.tile(job, step), job.tile_bytes,
                              job.vector_tiles == 1);
            if (odd_ones) {
                for (; odd_ones; odd_ones &= odd_ones - 1) {
                    unsigned odd = filler + (__ffs(odd_ones) - 1) * TILE_FILLERS;
                    widen_tile(at.tile(job, odd), job,
                               { job, item.expert, item.first_row + odd * GK_TILE_ROWS }, step);
                }
                await_all_copies();
                publish_writes();
            }
            at.tiles.end_filling();
            at.tiles.advance();
        }
    }
}

template <gk_type_id TYPE, unsigned WIDTH>
__device__ __forceinline__ void take_steps(const tiled_job &job, stages<WIDTH> &at, uint32_t steps,
                                           lane_headers headers, float (&sums)[WIDTH / 2])
{
    /* Only wgmma reads panels, and the whole warp waits for that. */
    bool speaks = threadIdx.x % WARP == 0;

#pragma unroll 1
    for (uint32_t step = 0; step < steps; step++) {
        at.tiles.await_full();

        lane_groups<TYPE> groups(at.tile(job, threadIdx.x / WARP), headers, threadIdx.x);
        at.tiles.advance();
#pragma unroll
        for (unsigned round = 0; round < ROUNDS; round++) {
            unsigned in_stage = round % rounds_in_stage(WIDTH);
            uint32_t units = (shared_address(at.panel()) + in_stage * at.PANEL_BYTES) / 16;
            fragment rows[ROUND_PRODUCTS];

            groups.make(rows, round);
            if (in_stage == 0)
                at.panels.await_full();
            begin_products();
#pragma unroll
            for (unsigned p = 0; p < ROUND_PRODUCTS; p++)
                multiply_async(sums, rows[p], panel_descriptor(job, units) + 2 * p);
            end_products();
            await_products<1>();
            if (in_stage == 0)
                at.panels.release_previous(speaks && (step || round));
            if (in_stage + 1 == rounds_in_stage(WIDTH))
                at.panels.advance();
        }
        at.tiles.release_previous(true);
    }
    await_products<0>();
    at.panels.release_previous(speaks);
}

template <gk_type_id TYPE, unsigned WIDTH>
__device__ __forceinline__ void take_items(const tiled_job &job, stages<WIDTH> at)
{
    for (uint32_t index = blockIdx.x; index < job.items; index += gridDim.x) {
        tiled_item item(job, index);
        tiled_band band(job, item.expert, item.first_row + threadIdx.x / WARP * GK_TILE_ROWS);

        cudaGridDependencySynchronize();

        lane_headers headers(job, band);
        float sums[WIDTH / 2] = {};
        pin(sums);
        take_steps<TYPE>(job, at, item.end_step - item.first_step, headers, sums);
        pin(sums);
        store_sums<WIDTH>(job, item, band, sums);
    }
}

/* Each role waits for earlier kernels only once it has worked out its addresses. */
template <gk_type_id TYPE, unsigned WIDTH>
__global__ void __launch_bounds__(WGMMA_THREADS, 1) multiply_wgmma(tiled_job job)
{
    extern __shared__ __align__(PANEL_ALIGNMENT) uint8_t aligned_memory[];
    stages<WIDTH> at(job, aligned_memory);
    unsigned warp = threadIdx.x / WARP;

    if (threadIdx.x < MOST_STAGES) {
        ((ring_barriers *)aligned_memory)[0].set_up(threadIdx.x, WARP, BANDS);
        ((ring_barriers *)aligned_memory)[1].set_up(threadIdx.x, TILE_FILLERS * WARP, BANDS * WARP);
        publish_writes();
    }
    __syncthreads();

    /* The copying warps give up registers that the sums need. */
    if (warp >= BANDS) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 56;");
        if (warp == BANDS) {
            fill_panels(job, at);
        } else {
            fill_tiles(job, at, warp - BANDS - 1);
            /* Memory is idle from here on, so the next product may start to call its weights. */
            cudaTriggerProgrammaticLaunchCompletion();
        }
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 224;");
        take_items<TYPE>(job, at);
    }
}

template <unsigned WIDTH> tiled_kernel wgmma_kernel_for(gk_type_id type)
{
    switch (type) {
#define KERNEL(name, ...) \
    case GK_TYPE_##name:  \
        return multiply_wgmma<GK_TYPE_##name, WIDTH>;
        GK_QUANTIZED_TYPES(KERNEL)
    default:
        return nullptr;
    }
}

#endif
