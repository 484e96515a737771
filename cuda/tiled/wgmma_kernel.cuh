/* The Hopper kernel. A block stays for many items. Two warpgroups, the consumers, unpack and multiply, each
 * making its next round's weights while the tensor cores take the last. A third has the producers, which only
 * copy: one warp the panels, and three the tiles. */
#ifndef GK_CUDA_TILED_WGMMA_KERNEL_CUH
#define GK_CUDA_TILED_WGMMA_KERNEL_CUH

#include "tiled/accumulators.cuh"
#include "tiled/ring.cuh"
#include "tiled/staging.cuh"
#include "tiled/wgmma.cuh"

constexpr unsigned TILE_PRODUCERS = 3;

template <unsigned WIDTH> struct stages {
    static constexpr unsigned PANEL_BYTES = WIDTH * PANEL_LINE,
                              STAGE_BYTES = rounds_in_stage(WIDTH) * PANEL_BYTES;

    uint8_t *panel_memory, *tile_memory;
    ring_cursor panels, tiles;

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

/* A lane a round. Only the vectors that exist are copied. */
template <unsigned WIDTH>
__device__ __forceinline__ void produce_panels(const tiled_job &job, stages<WIDTH> ring)
{
    unsigned own = threadIdx.x % WARP * ring.PANEL_BYTES;

    for (uint32_t index = blockIdx.x, items = job.items(); index < items; index += gridDim.x) {
        tiled_item item(job, index);
        const uint8_t *from = item.first_panel(job);

        await_earlier_results();
        for (uint32_t round = item.first_step * ROUNDS; round < item.end_step * ROUNDS;
             round += rounds_in_stage(WIDTH)) {
            ring.panels.await_empty();
            if (own < ring.STAGE_BYTES)
                ring.panels.copy(ring.panel() + own, from + own, item.vectors.count * PANEL_LINE, false);
            ring.panels.end_filling();
            ring.panels.advance();
            from += ring.STAGE_BYTES;
        }
    }
}

/* A lane a band, unless a tile needs the whole warp to pad it. */
template <unsigned WIDTH>
__device__ __forceinline__ void produce_tiles(const tiled_job &job, stages<WIDTH> ring, unsigned producer)
{
    unsigned own_band = producer + threadIdx.x % WARP * TILE_PRODUCERS;

    for (uint32_t index = blockIdx.x, items = job.items(); index < items; index += gridDim.x) {
        tiled_item item(job, index);
        tiled_band band(job, item.vectors.expert,
                        own_band < BANDS ? item.first_row + own_band * GK_TILE_ROWS : job.rows);

        await_earlier_results();
        for (uint32_t step = item.first_step; step < item.end_step; step++) {
            bool full = band.is_full(job, step);
            unsigned to_pad = __ballot_sync(ALL_LANES, band.rows && !full);

            ring.tiles.await_empty();
            if (full)
                ring.tiles.copy(ring.tile(job, own_band), band.tile(job, step), job.tile_bytes,
                                job.vectors.per_expert == 1);
            if (to_pad) {
                for (; to_pad; to_pad &= to_pad - 1) {
                    unsigned padded = producer + (__ffs(to_pad) - 1) * TILE_PRODUCERS;
                    pad_tile(ring.tile(job, padded), job,
                             { job, item.vectors.expert, item.first_row + padded * GK_TILE_ROWS }, step);
                }
                await_all_copies();
                publish_writes();
            }
            ring.tiles.end_filling();
            ring.tiles.advance();
        }
    }
}

template <gk_type_id TYPE, unsigned WIDTH>
__device__ __forceinline__ void consume_steps(const tiled_job &job, stages<WIDTH> &ring, uint32_t steps,
                                              lane_headers headers, float (&accumulators)[WIDTH / 2])
{
    /* Only wgmma reads panels, and the whole warp waits for that. */
    bool is_leader = threadIdx.x % WARP == 0;

#pragma unroll 1
    for (uint32_t step = 0; step < steps; step++) {
        ring.tiles.await_full();

        lane_groups<TYPE> groups(ring.tile(job, threadIdx.x / WARP), headers, threadIdx.x);
        ring.tiles.advance();
#pragma unroll
        for (unsigned round = 0; round < ROUNDS; round++) {
            unsigned in_stage = round % rounds_in_stage(WIDTH);
            uint32_t units = (shared_address(ring.panel()) + in_stage * ring.PANEL_BYTES) / 16;
            fragment rows[ROUND_PRODUCTS];

            groups.make(rows, round);
            if (in_stage == 0)
                ring.panels.await_full();
            begin_products();
#pragma unroll
            for (unsigned p = 0; p < ROUND_PRODUCTS; p++)
                multiply_async(accumulators, rows[p], panel_descriptor(job, units) + 2 * p);
            end_products();
            await_products<1>();
            if (in_stage == 0)
                ring.panels.release_previous(is_leader && (step || round));
            if (in_stage + 1 == rounds_in_stage(WIDTH))
                ring.panels.advance();
        }
        ring.tiles.release_previous(true);
    }
    await_products<0>();
    ring.panels.release_previous(is_leader);
}

template <gk_type_id TYPE, unsigned WIDTH>
__device__ __forceinline__ void consume_items(const tiled_job &job, stages<WIDTH> ring)
{
    for (uint32_t index = blockIdx.x, items = job.items(); index < items; index += gridDim.x) {
        tiled_item item(job, index);
        tiled_band band(job, item.vectors.expert, item.first_row + threadIdx.x / WARP * GK_TILE_ROWS);

        await_earlier_results();

        lane_headers headers(job, band);
        float accumulators[WIDTH / 2] = {};
        fence_accumulators(accumulators);
        consume_steps<TYPE>(job, ring, item.end_step - item.first_step, headers, accumulators);
        fence_accumulators(accumulators);
        store_accumulators<WIDTH>(job, item, band, accumulators);
    }
}

/* Each role waits for earlier kernels only once it has worked out its addresses. */
template <gk_type_id TYPE, unsigned WIDTH>
__global__ void __launch_bounds__(WGMMA_THREADS, 1) multiply_wgmma(tiled_job job)
{
    extern __shared__ __align__(PANEL_ALIGNMENT) uint8_t aligned_memory[];
    stages<WIDTH> ring(job, aligned_memory);
    unsigned warp = threadIdx.x / WARP;

    if (threadIdx.x < MOST_STAGES) {
        ((ring_barriers *)aligned_memory)[0].set_up(threadIdx.x, WARP, BANDS);
        ((ring_barriers *)aligned_memory)[1].set_up(threadIdx.x, TILE_PRODUCERS * WARP, BANDS * WARP);
        publish_writes();
    }
    __syncthreads();

    /* The producers give up registers that the accumulators need: 56 + 2 * 224 is 3 * 168, the share that
     * each thread starts with. */
    if (warp >= BANDS) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 56;");
        if (warp == BANDS) {
            produce_panels(job, ring);
        } else {
            produce_tiles(job, ring, warp - BANDS - 1);
            /* Memory is idle from here on, so the next product may start to prefetch its weights. */
            let_next_kernel_start();
        }
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 224;");
        consume_items<TYPE>(job, ring);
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
