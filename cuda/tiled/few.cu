/* The kernel for up to 16 vectors, on sm_80 and newer. */
#include "base/util.h"
#include "tiled/few_schedule.cuh"
#include "tiled/few_vectors.cuh"

namespace
{

/* With more, a thread would have fewer than the 128 registers that it needs. */
constexpr unsigned MOST_WARPS = 16;

/* Tiles are prefetched into the L2 cache to keep memory busy at the start: some before the last kernel has
 * ended, and the rest once the vectors are in. All else waits behind them, so more would only delay those. */
[[maybe_unused]] constexpr unsigned PREFETCHED_TILES = 3;

/* From this size, about 7 bits a weight, memory sets the pace and not unpacking. So two go early. */
constexpr unsigned LARGE_TILE_BYTES = 3500;

#if __CUDA_ARCH__ >= 800
struct double_buffer {
    uint8_t *start;
    unsigned at = 0;

    /* Returns the stage that it leaves. */
    __device__ __forceinline__ uint8_t *advance(unsigned tile_bytes)
    {
        static_assert(STAGES == 2, "it alternates between two");
        at = tile_bytes - at;
        return start + (tile_bytes - at);
    }
};

/* A warp's way through the bands of a pass. */
template <unsigned WIDTH> struct pass {
    uint32_t expert, row, end_row;
    bool is_first;
    float4 *accumulators; /* this lane's for the band, in shared memory */
    vector_fragments<WIDTH> vectors;

    template <gk_type_id TYPE>
    __device__ __forceinline__ void multiply_tile(const tiled_job &job, const uint8_t *tile, unsigned thread)
    {
        lane_headers headers =
            gk_packing_of(TYPE).header_bytes ? lane_headers(job, { job, expert, row }) : lane_headers();
        float4 own[WIDTH / 8];

#pragma unroll
        for (unsigned v = 0; v < WIDTH / 8; v++)
            own[v] = is_first ? float4{} : accumulators[v * WARP];
        await_copies<STAGES - 1>();
        __syncwarp();

        lane_groups<TYPE> groups(tile, headers, thread);
#pragma unroll
        for (unsigned round = 0; round < ROUNDS; round++) {
            fragment rows[ROUND_PRODUCTS];

            groups.make(rows, round);
#pragma unroll
            for (unsigned p = 0; p < ROUND_PRODUCTS; p++)
#pragma unroll
                for (unsigned v = 0; v < WIDTH / 8; v++)
                    multiply_fragments(&own[v].x, rows[p],
                                       vectors.pairs[v] + 2 * (round * ROUND_PRODUCTS + p));
        }
        __syncwarp();
#pragma unroll
        for (unsigned v = 0; v < WIDTH / 8; v++, accumulators += WARP)
            *accumulators = own[v];
    }

    /* Goes on while the loader has its fast path, so that the loop is short and in one piece. Afterwards the
     * caller must load one tile. */
    template <gk_type_id TYPE>
    __device__ __forceinline__ void multiply_tiles(const few_job &few, tile_loader &loader,
                                                   double_buffer &stages)
    {
        constexpr unsigned tile_bytes = tile_bytes_of(TYPE);
        unsigned thread = opaque(threadIdx.x);

#pragma unroll 1
        for (;;) {
            multiply_tile<TYPE>(few.product, stages.start + stages.at, thread);
            row += few.row_stride;
            if (row >= end_row || !loader.has_fast_path())
                return;
            loader.load_fast(few, stages.advance(tile_bytes), tile_bytes);
        }
    }

    __device__ __forceinline__ void multiply_tiles(const few_job &few, tile_loader &loader,
                                                   double_buffer &stages)
    {
        switch (few.product.type) {
#define CASE(name, ...)  \
    case GK_TYPE_##name: \
        return multiply_tiles<GK_TYPE_##name>(few, loader, stages);
            GK_QUANTIZED_TYPES(CASE)
        default:
            __builtin_unreachable();
        }
    }
};

/* Adds the warps' accumulators for the rows from FIRST_ROW to END_ROW, and writes them out. They lie by warp,
 * by band, by 8 vectors and then by lane. A warp takes 8 vectors of a band. It fetches its biases while
 * it waits for the others. */
template <unsigned WIDTH>
__device__ __forceinline__ void reduce_split_k(const few_job &few, const block_share &share,
                                               const float4 *accumulators, uint32_t first_row,
                                               uint32_t end_row)
{
    constexpr unsigned EIGHTS = WIDTH / 8;
    const tiled_job &job = few.product;
    unsigned eight = share.warp % EIGHTS, vector = 8 * eight + 2 * lane_quarter(),
             groups = few.warps >> few.log2_split_k;
    unsigned warp_stride = few.accumulator_bytes / sizeof(float4), parts = min(share.split_k, job.steps);

#pragma unroll 1
    for (unsigned first = 0; first_row + first * GK_TILE_ROWS < end_row; first += few.warps / EIGHTS) {
        unsigned band = first + share.warp / EIGHTS, row = first_row + band * GK_TILE_ROWS + lane_row();
        unsigned first_warp = (band & (groups - 1)) << few.log2_split_k;
        unsigned in_warp = band >> __popc(groups - 1); /* which of those warps' bands it is */
        unsigned at =
            opaque(first_warp * warp_stride + (in_warp * EIGHTS + eight) * WARP + threadIdx.x % WARP);
        float sums[4] = {}, biases[LANE_ROWS];

#pragma unroll
        for (unsigned r = 0; r < LANE_ROWS; r++)
            biases[r] =
                row + r * ROW_STEP < end_row ? job.output.bias_of(share.expert, row + r * ROW_STEP) : 0;
        __syncthreads();
        if (row >= end_row || vector >= job.sets.batch)
            continue;
#pragma unroll
        for (unsigned warp = 0; warp < MOST_WARPS; warp++) {
            float4 part = warp < parts ? accumulators[at + warp * warp_stride] : float4{};

            sums[0] += part.x, sums[1] += part.y, sums[2] += part.z, sums[3] += part.w;
        }
#pragma unroll
        for (unsigned n = 0; n < 4; n++)
            if (row + n / 2 * ROW_STEP < end_row && vector + n % 2 < job.sets.batch)
                job.output.store(share.expert * job.sets.batch + vector + n % 2, row + n / 2 * ROW_STEP,
                                 fmaf(sums[n], job.output_scale, biases[n / 2]));
    }
}
#endif

template <unsigned WIDTH> __global__ void __launch_bounds__(MOST_WARPS *WARP, 1) multiply_few(few_job few)
{
#if __CUDA_ARCH__ >= 800
    extern __shared__ uint4 memory[];
    const tiled_job &job = few.product;
    block_share share(few);
    tile_loader loader(few, share);
    uint8_t *own_memory = (uint8_t *)memory + share.warp * few.accumulator_bytes;
    double_buffer stages = { (uint8_t *)memory + few.warps * few.accumulator_bytes +
                             share.warp * STAGES * job.tile_bytes };

    loader.prefetch(few, few.early_prefetches);
    await_earlier_kernels();
#pragma unroll 1
    for (unsigned n = 0; n < STAGES; n++)
        loader.load(few, share, stages.advance(job.tile_bytes));
    for (uint32_t slice = share.first_row; slice < share.end_row; slice += few.slice_rows) {
        uint32_t end = share.end_of_slice(few, slice);

        for (uint32_t step = share.own_step(); step < job.steps; step += share.split_k) {
            pass<WIDTH> now = { share.expert,
                                share.own_row(few, slice),
                                end,
                                step < share.split_k,
                                (float4 *)own_memory + threadIdx.x % WARP,
                                {} };

            now.vectors.load(job, share.expert, step, own_memory + few.transpose_at);
            if (now.is_first && slice == share.first_row)
                loader.prefetch(few, PREFETCHED_TILES - few.early_prefetches);
            while (now.row < end) {
                now.multiply_tiles(few, loader, stages);
                loader.load(few, share, stages.advance(job.tile_bytes));
            }
        }
        reduce_split_k<WIDTH>(few, share, (const float4 *)memory, slice, end);
        if (end < share.end_row)
            __syncthreads();
    }
#endif
}

/* A pass costs one unit for each of a warp's bands, and about one more to load its vectors. */
unsigned choose_log2_split_k(const few_job &few)
{
    size_t least = SIZE_MAX, bands = few.bands + (few.longer_shares > 0);
    unsigned best = 0;

    for (unsigned shift = 0; 1u << shift <= few.warps; shift++) {
        size_t passes = pieces_of(few.product.steps, 1u << shift);
        size_t cost = passes * (pieces_of(bands, few.warps >> shift) + 1);

        if (cost <= least) {
            least = cost;
            best = shift;
        }
    }
    return best;
}

/* A warp's share of shared memory has its stages, its buffer for transposing, and as many accumulators as
 * fit, at BAND_BYTES for a band. */
cudaError_t divide_shared_memory(few_job *few, unsigned most_shared, unsigned band_bytes)
{
    /* With a single pass, the vectors are transposed before any accumulator is written, so the two overlap.
     */
    bool overlap = few->product.steps <= 1u << few->log2_split_k;
    unsigned room =
        most_shared / few->warps - STAGES * few->product.tile_bytes - (overlap ? 0 : TRANSPOSE_BYTES);
    unsigned wanted = (unsigned)pieces_of((few->bands + 1) * GK_TILE_ROWS, few->row_stride);
    unsigned bands = GK_MIN(wanted, room / band_bytes);

    if (!bands)
        return cudaErrorInvalidConfiguration;
    few->slice_rows = bands * few->row_stride;
    few->transpose_at = overlap ? 0 : bands * band_bytes;
    few->accumulator_bytes = GK_MAX(bands * band_bytes, few->transpose_at + TRANSPOSE_BYTES);
    return cudaSuccess;
}

} // namespace

cudaError_t gk_launch_tiled_few(const tiled_job &job, const gpu_traits &gpu, cudaStream_t stream)
{
    unsigned width = job.sets.batch <= MOST_FEW / 2 ? MOST_FEW / 2 : MOST_FEW;
    void (*kernel)(few_job) = width == MOST_FEW ? multiply_few<MOST_FEW> : multiply_few<MOST_FEW / 2>;
    unsigned bands = (unsigned)pieces_of(job.rows, GK_TILE_ROWS);
    unsigned band_bytes = width * GK_TILE_ROWS * sizeof(float), stage_bytes = STAGES * job.tile_bytes;
    bool all_warps_fit =
        MOST_WARPS * (stage_bytes + TRANSPOSE_BYTES + band_bytes) <= (unsigned)gpu.most_shared;
    few_job few;

    few.product = job;
    few.early_prefetches = job.tile_bytes < LARGE_TILE_BYTES ? 1 : 2;
    few.blocks = GK_MIN(bands, GK_MAX((unsigned)gpu.processors / job.sets.count, 1));
    few.bands = bands / few.blocks;
    few.longer_shares = bands % few.blocks;
    few.warps = all_warps_fit ? MOST_WARPS : MOST_WARPS / 2;
    few.log2_split_k = choose_log2_split_k(few);
    few.row_stride = (few.warps >> few.log2_split_k) * GK_TILE_ROWS;
    RETURN_IF_FAILED(divide_shared_memory(&few, (unsigned)gpu.most_shared, band_bytes));
    RETURN_IF_FAILED(
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, gpu.most_shared));
    return launch_chained(kernel, few, (size_t)job.sets.count * few.blocks, few.warps * WARP,
                          few.warps * (few.accumulator_bytes + stage_bytes), stream);
}
