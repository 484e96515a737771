/* The kernel for one vector, on sm_80 and newer. It also takes routed experts, a route at a time.
 *
 * A block has some whole bands, which are one stretch of memory. Its warps take the tiles in turn:
 *
 *     bands    |-----------|-----------|-----------|
 *     warps    |0|1|2|3|0|1|2|3|0|1|2|3|0|1|2|3|0|1|
 *
 * Starting and ending take as long as reading 10 MB. So a short block takes only half of a processor, and the
 * next product's can begin to prefetch while this one ends. */
#include "base/util.h"
#include "tiled/one_vector.cuh"
#include "tiled/ragged.cuh"
#include "tiled/staging.cuh"

namespace
{

/* Twice the warps, with half the registers each, are no faster. */
constexpr unsigned WARPS = 8, THREADS = WARPS * WARP;

/* A warp has a ring of stages for its tiles. The slack is for those that are not aligned. */
constexpr unsigned LEAST_ONE_STAGES = 2, MOST_ONE_STAGES = 3, STAGE_SLACK = 16;

/* A block with so many tiles keeps its processor to itself, by asking for over half of the shared memory. If
 * it shares, the product takes up to a third longer. */
constexpr size_t LONG_BLOCK_TILES = 64;

/* The GPU keeps this much shared memory for each block. */
constexpr unsigned RESERVED_BYTES = 1024;

/* Of each block, before the last kernel has ended. Twice as much would hold up the vector's loads. */
[[maybe_unused]] constexpr uint32_t PREFETCHED_BYTES = 32 << 10;

/* A block keeps so many sums of a warp for a band. */
constexpr unsigned MOST_SUMS = 256;
using band_sums = float[GK_TILE_ROWS];

struct one_job {
    tiled_job product;
    uint32_t blocks, bands, longer_shares; /* for each set; the first few blocks have one band more */
    uint32_t band_warps;                   /* that have tiles of any one band */
    uint32_t turn_bands, turn_steps;       /* from a warp's tile to its next one */
    uint32_t stages;
    uint32_t stages_at, sums_at; /* in shared memory, after the vector */
};

#if __CUDA_ARCH__ >= 800
struct block_rows {
    uint32_t set, expert, first, count;

    __device__ __forceinline__ explicit block_rows(const one_job &one)
    {
        uint32_t index = blockIdx.x % one.blocks;

        set = expert = blockIdx.x / one.blocks;
        first = (index * one.bands + min(index, one.longer_shares)) * GK_TILE_ROWS;
        count = min((one.bands + (index < one.longer_shares)) * GK_TILE_ROWS, one.product.rows - first);
    }

    __device__ __forceinline__ const uint8_t *start(const tiled_job &job) const
    {
        return tiled_band(job, expert, first).start;
    }

    __device__ __forceinline__ void prefetch(const tiled_job &job) const
    {
        const uint8_t *own = start(job);

        if (uint32_t bytes = min(PREFETCHED_BYTES, count * (uint32_t)job.row_bytes) / 16 * 16)
            prefetch_bytes(own - (uintptr_t)own % 16, bytes);
    }
};

struct tile_cursor {
    uint32_t band, step;

    __device__ __forceinline__ void advance(const one_job &one)
    {
        band += one.turn_bands;
        step += one.turn_steps;
        if (step >= one.product.steps)
            band++, step -= one.product.steps;
    }
};

/* The tiles of a block's rows, on their way through a stage in shared memory. One that is not full goes as it
 * is, and keeps its distance from a multiple of 16. */
template <gk_type_id TYPE> class block_tiles
{
    static constexpr unsigned TILE_BYTES = tile_bytes_of(TYPE);

    const tiled_job &job;
    const uint8_t *start;
    uint32_t rows, full_bands;

    __device__ __forceinline__ bool is_full(tile_cursor at) const
    {
        return at.band < full_bands && at.step < job.cols / GK_TILE_COLS;
    }

    __device__ __forceinline__ ragged_tile tile_at(tile_cursor at, unsigned own_rows) const
    {
        const uint8_t *band = start + at.band * GK_TILE_ROWS * (uint32_t)job.row_bytes;

        return { band,
                 band + own_rows * (gk_packing_of(TYPE).header_bytes + at.step * (TILE_BYTES / GK_TILE_ROWS)),
                 own_rows, min(TILE_GROUPS, job.cols / GK_GROUP_WEIGHTS - at.step * TILE_GROUPS) };
    }

    __device__ __forceinline__ ragged_tile ragged_at(tile_cursor at) const
    {
        return tile_at(at, min(GK_TILE_ROWS, rows - at.band * GK_TILE_ROWS));
    }

  public:
    __device__ __forceinline__ block_tiles(const tiled_job &product, const block_rows &own)
        : job(product), start(own.start(product)), rows(own.expert == NO_ID ? 0 : own.count),
          full_bands((uintptr_t)start % 16 ? 0 : rows / GK_TILE_ROWS)
    {
    }

    __device__ __forceinline__ uint32_t count() const
    {
        return (uint32_t)pieces_of(rows, GK_TILE_ROWS) * job.steps;
    }

    __device__ __forceinline__ void load(tile_cursor at, uint8_t *stage) const
    {
        if (is_full(at)) {
            copy_tile(stage, tile_at(at, GK_TILE_ROWS).bytes, TILE_BYTES);
        } else if (at.band * GK_TILE_ROWS < rows) {
            ragged_tile tile = ragged_at(at);
            unsigned skew = (uintptr_t)tile.bytes % 16;
            unsigned bytes = skew + tile.rows * tile.groups * (TILE_BYTES / GK_TILE_ROWS) / TILE_GROUPS;

#pragma unroll 1
            for (unsigned own = threadIdx.x % WARP * 16; own < bytes; own += WARP_BYTES)
                copy_to_shared((uint4 *)(stage + own), (const uint4 *)(tile.bytes - skew + own));
        }
        end_batch_of_copies();
    }

    /* Past the ends of a tile, its last row or group stands in. The vector has zeros there. */
    template <typename Vector>
    __device__ __forceinline__ void multiply(float (&sums)[LANE_ROWS], tile_cursor at, const uint8_t *stage,
                                             const Vector &vector) const
    {
        if (is_full(at)) {
            lane_groups<TYPE> groups(
                stage, lane_headers::of_full_band<TYPE>(tile_at(at, GK_TILE_ROWS).headers), threadIdx.x);

#pragma unroll
            for (unsigned first = 0; first < ROUNDS; first += span_rounds(TYPE))
                vector.multiply(sums, at.step, first,
                                [&](unsigned r, unsigned round) { return groups.at[round][r]; });
            return;
        }

        ragged_tile tile = ragged_at(at);
        unsigned thread = opaque(threadIdx.x);
        tile.bytes = stage + (uintptr_t)tile.bytes % 16;
#pragma unroll 1
        for (unsigned first = 0; first < ROUNDS; first += span_rounds(TYPE))
            vector.multiply(sums, at.step, first, [&](unsigned r, unsigned round) {
                return tile.unpack<TYPE>(min(lane_row(thread) + r * ROW_STEP, tile.rows - 1),
                                         min(lane_quarter(thread) * ROUNDS + round, tile.groups - 1));
            });
    }
};

/* Adds the four quarters, and starts again from zero. */
__device__ __forceinline__ void keep_sums(float (&sums)[LANE_ROWS], band_sums &kept)
{
    unsigned r = lane_quarter() % LANE_ROWS;
    float sum = (r ? sums[1] : sums[0]) + __shfl_xor_sync(ALL_LANES, r ? sums[0] : sums[1], 1);

    sum += __shfl_xor_sync(ALL_LANES, sum, 2);
    if (lane_quarter() < LANE_ROWS)
        kept[lane_row() + r * ROW_STEP] = sum;
    sums[0] = sums[1] = 0;
}

/* A thread a row. It fetches its bias while it waits for the other warps. */
__device__ __forceinline__ void add_warps(const one_job &one, const block_rows &rows, const band_sums *kept)
{
    const product_output &output = one.product.output;

#pragma unroll 1
    for (uint32_t first = 0; first < rows.count; first += THREADS) {
        uint32_t row = first + threadIdx.x,
                 warps = row < rows.count && rows.expert != NO_ID ? one.band_warps : 0;
        float sum = 0, bias = warps ? output.bias_of(rows.expert, rows.first + row) : 0;

        __syncthreads();
#pragma unroll
        for (unsigned n = 0; n < WARPS; n++)
            sum += n < warps ? kept[row / GK_TILE_ROWS * warps + n][row % GK_TILE_ROWS] : 0;
        if (row < rows.count)
            output.store(rows.set, rows.first + row, sum + bias);
    }
}
#endif

template <gk_type_id TYPE> __global__ void __launch_bounds__(THREADS, 2) multiply_one(one_job one)
{
#if __CUDA_ARCH__ >= 800
    constexpr unsigned STAGE_BYTES = tile_bytes_of(TYPE) + STAGE_SLACK;
    extern __shared__ vector_step steps[];
    const tiled_job &job = one.product;
    uint32_t warp = uniform(threadIdx.x / WARP), ring_bytes = one.stages * STAGE_BYTES;
    uint8_t *ring = (uint8_t *)steps + one.stages_at + warp * ring_bytes;
    band_sums *kept = (band_sums *)((uint8_t *)steps + one.sums_at);
    tile_cursor now = { warp / job.steps, warp % job.steps }, next = now;
    block_rows rows(one);
    uint32_t input = job.sets.first_input_of(rows.set);
    shared_vector<TYPE, THREADS> vector(steps);

    if (threadIdx.x == 0 && !job.sets.ids.ids)
        rows.prefetch(job);
    await_earlier_results();

    /* The vector's loads go first, since all that follows waits for them. */
    rows.expert = job.sets.ids.at(rows.set);
    vector.start_loading(job, input, 0);

    block_tiles<TYPE> tiles(job, rows);
#pragma unroll 1
    for (unsigned at = 0; at < ring_bytes; at += STAGE_BYTES, next.advance(one))
        tiles.load(next, ring + at);
    vector.finish_loading(job, input);
    __syncthreads();

    float sums[LANE_ROWS] = {};
    uint32_t left = (tiles.count() + WARPS - 1 - warp) / WARPS;
#pragma unroll 1
    for (unsigned at = 0; left; left--, at = at + STAGE_BYTES < ring_bytes ? at + STAGE_BYTES : 0) {
        /* Its last tile is on its way, so memory has time for the next product. */
        if (left <= one.stages)
            let_next_kernel_start();
        if (one.stages == MOST_ONE_STAGES)
            await_copies<MOST_ONE_STAGES - 1>();
        else
            await_copies<LEAST_ONE_STAGES - 1>();
        __syncwarp();
        tiles.multiply(sums, now, ring + at, vector);
        __syncwarp();
        tiles.load(next, ring + at);
        next.advance(one);
        if (now.step + WARPS >= job.steps)
            keep_sums(sums, kept[now.band * one.band_warps + now.step % WARPS]);
        now.advance(one);
    }
    let_next_kernel_start();
    add_warps(one, rows, kept);
#endif
}

using one_kernel = void (*)(one_job);

one_kernel kernel_for(gk_type_id type)
{
    switch (type) {
#define KERNEL(name, ...) \
    case GK_TYPE_##name:  \
        return multiply_one<GK_TYPE_##name>;
        GK_QUANTIZED_TYPES(KERNEL)
    default:
        return nullptr;
    }
}

size_t sums_at(const tiled_job &job, unsigned stages)
{
    return vector_bytes(job) + WARPS * stages * (job.tile_bytes + STAGE_SLACK);
}

unsigned band_warps_of(const tiled_job &job)
{
    return GK_MIN(WARPS, job.steps);
}

/* For each set. A plain product has a block on each processor, unless it is so large that it needs more.
 * Routed experts cannot start early, and so have two. */
size_t blocks_for(const tiled_job &job, const gpu_traits &gpu)
{
    size_t bands = pieces_of(job.rows, GK_TILE_ROWS),
           least = pieces_of(bands, MOST_SUMS / band_warps_of(job));
    size_t at_once = GK_MAX(2 * (size_t)gpu.processors / job.sets.count, 1);
    size_t blocks = !job.sets.ids.ids && least <= at_once / 2 ? at_once / 2 : gk_round_up(least, at_once);

    return GK_MIN(blocks, bands);
}

size_t sum_bytes_of(const tiled_job &job, const gpu_traits &gpu)
{
    size_t most_bands = pieces_of(pieces_of(job.rows, GK_TILE_ROWS), blocks_for(job, gpu));

    return most_bands * band_warps_of(job) * sizeof(band_sums);
}

} // namespace

bool gk_fits_tiled_one(const tiled_job &job, const gpu_traits &gpu)
{
    return sums_at(job, LEAST_ONE_STAGES) + sum_bytes_of(job, gpu) <= (size_t)gpu.most_shared;
}

cudaError_t gk_launch_tiled_one(const tiled_job &job, const gpu_traits &gpu, cudaStream_t stream)
{
    one_kernel kernel = kernel_for(job.type);
    one_job one;

    one.product = job;
    one.band_warps = band_warps_of(job);

    uint32_t bands = (uint32_t)pieces_of(job.rows, GK_TILE_ROWS);
    size_t blocks = blocks_for(job, gpu), most_bands = pieces_of(bands, blocks);
    size_t sum_bytes = sum_bytes_of(job, gpu);
    bool is_long = !job.sets.ids.ids && blocks * job.sets.count <= (size_t)gpu.processors &&
                   most_bands * job.steps >= LONG_BLOCK_TILES;
    bool two_fit =
        2 * (sums_at(job, MOST_ONE_STAGES) + sum_bytes) + RESERVED_BYTES <= (size_t)gpu.most_shared;

    one.blocks = (uint32_t)(is_long ? blocks : pieces_of(bands, most_bands));
    one.bands = bands / one.blocks;
    one.longer_shares = bands % one.blocks;
    one.turn_bands = WARPS / job.steps;
    one.turn_steps = WARPS % job.steps;
    one.stages = two_fit ? MOST_ONE_STAGES : LEAST_ONE_STAGES;
    one.stages_at = (uint32_t)vector_bytes(job);
    one.sums_at = (uint32_t)sums_at(job, one.stages);

    size_t shared_bytes = GK_MAX(one.sums_at + sum_bytes, is_long ? (size_t)gpu.most_shared / 2 + 1 : 0);
    RETURN_IF_FAILED(
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, gpu.most_shared));
    return launch_chained(kernel, one, (size_t)job.sets.count * one.blocks, THREADS, shared_bytes, stream);
}
