/* A counting sort of routes by expert. The order among an expert's routes may differ from run to run, but no
 * sum depends on its place in a tile. */
#include "multiply/routes.cuh"

#include "base/util.h"

namespace
{

constexpr unsigned WARPS = 32, THREADS = WARPS * WARP;

/* A thread loads so many ids before it uses any. */
constexpr unsigned AT_ONCE = 8;

/* A block that writes zeros has this many routes. */
constexpr unsigned CLEARED_ROUTES = 4 * WARPS;

/* Panels follow the tables. No kernel has narrower tiles. */
constexpr size_t TABLE_ALIGNMENT = 256, LEAST_WIDTH = 8;

struct sorting_job {
    vector_tiling tiling;
    id_list ids;
    product_output output;
    uint32_t routes;
};

template <typename Take> __device__ __forceinline__ void for_own_routes(const sorting_job &job, Take take)
{
    for (uint32_t first = threadIdx.x; first < job.routes; first += AT_ONCE * THREADS) {
        uint32_t experts[AT_ONCE];

#pragma unroll
        for (unsigned n = 0; n < AT_ONCE; n++)
            experts[n] = first + n * THREADS < job.routes ? job.ids.at(first + n * THREADS) : NO_ID;
#pragma unroll
        for (unsigned n = 0; n < AT_ONCE; n++)
            if (experts[n] != NO_ID)
                take(first + n * THREADS, experts[n]);
    }
}

/* Of this lane's value and all before it. */
__device__ __forceinline__ uint32_t running_sum(uint32_t value)
{
#pragma unroll
    for (unsigned apart = 1; apart < WARP; apart *= 2) {
        uint32_t before = __shfl_up_sync(ALL_LANES, value, apart);
        value += threadIdx.x % WARP >= apart ? before : 0;
    }
    return value;
}

/* One warp does this, and each lane has some experts in a row. Their counts become their first places. */
__device__ __forceinline__ void cut_tiles(const sorting_job &job, uint32_t *counters, uint32_t *placed)
{
    uint32_t each = (uint32_t)pieces_of(job.ids.limit, WARP), width = job.tiling.width;
    uint32_t first = threadIdx.x * each, end = min(first + each, job.ids.limit), routes = 0, tiles = 0;

    for (uint32_t expert = first; expert < end; expert++) {
        routes += counters[expert];
        tiles += (counters[expert] + width - 1) >> __popc(width - 1);
    }

    uint32_t place = running_sum(routes) - routes, tile = running_sum(tiles) - tiles;
    for (uint32_t expert = first; expert < end; expert++) {
        uint32_t count = counters[expert];

        for (uint32_t done = 0; done < count; done += width)
            job.tiling.tiles[tile++] = { expert, place + done, min(width, count - done) };
        counters[expert] = place;
        place += count;
    }
    if (threadIdx.x == WARP - 1) {
        *job.tiling.sorted_count = tile;
        *placed = place;
    }
}

__device__ __forceinline__ void clear_strays(const sorting_job &job, uint32_t first)
{
    for (uint32_t route = first + threadIdx.x / WARP; route < min(first + CLEARED_ROUTES, job.routes);
         route += WARPS)
        if (job.ids.at(route) == NO_ID)
            for (uint32_t row = threadIdx.x % WARP; row < job.output.rows; row += WARP)
                job.output.store(route, row, 0);
}

/* The first block sorts. */
__global__ void __launch_bounds__(THREADS) sort_routes(sorting_job job)
{
    __shared__ uint32_t counters[MOST_SORTED_EXPERTS], placed;

    for (uint32_t expert = threadIdx.x; expert < job.ids.limit; expert += THREADS)
        counters[expert] = 0;
    __syncthreads();
    await_earlier_kernels();
    if (blockIdx.x)
        return clear_strays(job, (blockIdx.x - 1) * CLEARED_ROUTES);
    for_own_routes(job, [&](uint32_t, uint32_t expert) { atomicAdd(&counters[expert], 1); });
    __syncthreads();
    if (threadIdx.x < WARP)
        cut_tiles(job, counters, &placed);
    __syncthreads();
    for_own_routes(job, [&](uint32_t route, uint32_t expert) {
        job.tiling.order[atomicAdd(&counters[expert], 1)] = route;
    });
    /* No tile has the places that strays leave, but mmvq rounds a vector for each. */
    for (uint32_t place = placed + threadIdx.x; place < job.routes; place += THREADS)
        job.tiling.order[place] = 0;
}

/* Only the last tile of each expert can be short. */
uint32_t most_tiles(const gpu_product &product, size_t width)
{
    size_t routes = product.output_vectors();

    return (uint32_t)GK_MIN(routes, routes / width + product.experts);
}

size_t order_at(const gpu_product &product)
{
    return (1 + (size_t)most_tiles(product, LEAST_WIDTH)) * sizeof(vector_tile);
}

} // namespace

size_t gk_sorting_bytes(const gpu_product &product)
{
    size_t end = order_at(product) + sizeof(uint32_t) * product.output_vectors();

    return product.top_k ? gk_round_up(end, TABLE_ALIGNMENT) : 0;
}

vector_tiling gk_tile_vectors(const gpu_product &product, unsigned width)
{
    uint32_t per_expert = (uint32_t)pieces_of(product.batch, width);

    if (!product.top_k)
        return {
            width, product.experts * per_expert, product.batch, per_expert, nullptr, nullptr, nullptr, 0
        };

    vector_tiling tiling = {
        width, most_tiles(product, width), 1, 1, nullptr, nullptr, nullptr, product.top_k
    };
    if (product.scratch) {
        tiling.sorted_count = (uint32_t *)product.scratch;
        tiling.tiles = (vector_tile *)product.scratch + 1;
        tiling.order = (uint32_t *)(product.scratch + order_at(product));
    }
    return tiling;
}

cudaError_t gk_launch_sorting(const gpu_product &product, const vector_tiling &tiling, cudaStream_t stream)
{
    sorting_job job = { tiling, product.ids, output_of(product), product.output_vectors() };

    if (!tiling.is_sorted())
        return cudaSuccess;
    return launch_chained(sort_routes, job, 1 + pieces_of(job.routes, CLEARED_ROUTES), THREADS, 0, stream);
}
