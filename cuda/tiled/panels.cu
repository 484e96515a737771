/* Rounds activations to bf16, and lays them out in panels. While it waits for the kernel before it, it
 * prefetches the first tiles of the product into the L2 cache. */
#include "base/util.h"
#include "tiled/fragments.cuh"

namespace
{

constexpr unsigned THREADS = 128, STEP_THREADS = ROUNDS * ROUND_PRODUCTS;

/* About what memory delivers from one product's last read to the next one's first. That is longer for the
 * narrowest, whose blocks read further ahead. */
size_t bytes_to_prefetch(const tiled_job &job)
{
    return (size_t)(job.vectors.width == NARROWEST_WGMMA ? 20 : 14) << 20;
}

struct panels_job {
    tiled_job product;
    uint32_t prefetched_runs, prefetched_bytes; /* of each */
};

/* A run is one band's share of an item. */
__device__ __forceinline__ void prefetch_tiles(const panels_job &panels)
{
    const tiled_job &job = panels.product;

    for (size_t run = (size_t)threadIdx.x * gridDim.x + blockIdx.x; run < panels.prefetched_runs;
         run += (size_t)gridDim.x * THREADS) {
        tiled_item item(job, (uint32_t)run / BANDS);
        tiled_band band(job, item.vectors.expert, item.first_row + run % BANDS * GK_TILE_ROWS);

        if (band.is_full(job, item.first_step))
            prefetch_bytes(band.tile(job, item.first_step), panels.prefetched_bytes);
    }
}

/* A thread takes one product of one vector: four columns of each quarter. The even ones make one piece of its
 * line, and the odd ones the next. */
template <typename Four>
__device__ __forceinline__ void fill_product(const tiled_job &job, uint8_t *panels, unsigned line,
                                             const Four *vector, uint32_t step)
{
    unsigned round = threadIdx.x % STEP_THREADS / ROUND_PRODUCTS, product = threadIdx.x % ROUND_PRODUCTS;
    uint32_t col = step * GK_TILE_COLS + threadIdx.x % STEP_THREADS * 4;
    uint4 *out = (uint4 *)(panels + (round * job.vectors.width + line) * PANEL_LINE);
    Four fours[GK_TILE_QUARTERS];

#pragma unroll
    for (unsigned q = 0; q < GK_TILE_QUARTERS; q++, col += GK_TILE_COLS / GK_TILE_QUARTERS)
        fours[q] = col < job.cols ? vector[col / 4] : Four{};

    uint2 at[] = { fours[0].pairs(), fours[1].pairs(), fours[2].pairs(), fours[3].pairs() };
    out[2 * product ^ line % 8] = { at[0].x, at[1].x, at[2].x, at[3].x };
    out[(2 * product + 1) ^ line % 8] = { at[0].y, at[1].y, at[2].y, at[3].y };
}

__global__ void __launch_bounds__(THREADS) fill_panels(panels_job panels)
{
    const tiled_job &job = panels.product;
    size_t lines = ((size_t)blockIdx.x * THREADS + threadIdx.x) / STEP_THREADS;
    uint32_t width = job.vectors.width, line = lines & (width - 1),
             steps = (uint32_t)(lines >> __popc(width - 1));
    uint8_t *panels_of_step = job.panels + (size_t)steps * ROUNDS * width * PANEL_LINE;

    prefetch_tiles(panels);

    vector_tile tile = job.vectors.await_tile(steps / job.steps);
    if (line < tile.count)
        with_activations(job, [&](auto *activations) {
            size_t first = (size_t)job.vectors.input_of(tile.first + line) * job.cols;

            fill_product(job, panels_of_step, line, activations + first / 4, steps % job.steps);
        });
}

} // namespace

cudaError_t gk_launch_tiled_panels(const tiled_job &job, cudaStream_t stream)
{
    size_t threads = (size_t)job.vectors.most * job.steps * job.vectors.width * STEP_THREADS;

    /* The same number of tiles from the start of each run, as far as the budget goes. Routed experts are not
     * known in time. */
    size_t budget = bytes_to_prefetch(job) / job.tile_bytes;
    size_t items = (size_t)(job.vectors.per_expert == 1 ? job.vectors.most : 1) * job.row_tiles * job.splits;
    size_t runs = GK_MIN(items * BANDS, budget);
    size_t tiles = GK_MIN(budget / runs, job.cols / GK_TILE_COLS / job.splits);
    panels_job panels = { job, tiles && !job.vectors.is_sorted() ? (uint32_t)runs : 0,
                          (uint32_t)tiles * job.tile_bytes };

    return launch_chained(fill_panels, panels, threads / THREADS, THREADS, 0, stream);
}
