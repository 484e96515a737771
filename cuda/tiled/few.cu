/* The kernel for up to 16 vectors, on sm_80 and newer. */
#include "base/util.h"
#include "tiled/held_vectors.cuh"
#include "tiled/turns.cuh"

namespace
{

constexpr unsigned MOST_WARPS = 16;

/* Tiles are called into the L2 cache to keep memory busy at the start: some before the last kernel has ended,
 * and the rest once the vectors are in. All else waits behind them, so more would only delay those. */
[[maybe_unused]] constexpr unsigned CALLED_TILES = 3, LARGE_TILE = 3500;

#if __CUDA_ARCH__ >= 800
struct tile_ring {
    uint8_t *start;
    unsigned at = 0;

    /* Returns the stage that it leaves. */
    __device__ __forceinline__ uint8_t *advance(unsigned tile_bytes)
    {
        static_assert(STAGES == 2, "it goes to and fro");
        at = tile_bytes - at;
        return start + (tile_bytes - at);
    }
};

/* A warp's way through the turns of a pass. */
template <unsigned WIDTH> struct pass {
    uint32_t expert, row, end_row;
    bool is_first;
    float4 *sums; /* this lane's, on the desk */
    held_vectors<WIDTH> vectors;

    template <gk_type_id TYPE>
    __device__ __forceinline__ void take_turn(const tiled_job &job, const uint8_t *tile, unsigned thread)
    {
        lane_headers headers =
            gk_packing_of(TYPE).header_bytes ? lane_headers(job, { job, expert, row }) : lane_headers();
        float4 own[WIDTH / 8];

#pragma unroll
        for (unsigned v = 0; v < WIDTH / 8; v++)
            own[v] = is_first ? float4{} : sums[v * WARP];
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
        for (unsigned v = 0; v < WIDTH / 8; v++, sums += WARP)
            *sums = own[v];
    }

    /* Goes on while the feed is simple, so that the loop is short and in one piece. After its last turn, the
     * caller is to ask for a tile. */
    template <gk_type_id TYPE>
    __device__ __forceinline__ void take_turns(const few_job &few, tile_feed &feed, tile_ring &ring)
    {
        gk_packing packing = gk_packing_of(TYPE);
        unsigned tile_bytes =
            GK_TILE_ROWS * GK_TILE_COLS / GK_GROUP_WEIGHTS / packing.block_groups * packing.block_bytes;
        unsigned thread = opaque(threadIdx.x);

#pragma unroll 1
        for (;;) {
            take_turn<TYPE>(few.product, ring.start + ring.at, thread);
            row += few.turn_rows;
            if (row >= end_row || !feed.is_simple())
                return;
            feed.ask_simply(few, ring.advance(tile_bytes), tile_bytes);
        }
    }

    __device__ __forceinline__ void take_turns(const few_job &few, tile_feed &feed, tile_ring &ring)
    {
        switch (few.product.type) {
#define TURNS(name, ...) \
    case GK_TYPE_##name: \
        return take_turns<GK_TYPE_##name>(few, feed, ring);
            GK_QUANTIZED_TYPES(TURNS)
        default:
            __builtin_unreachable();
        }
    }
};

/* The rows from FIRST_ROW to END_ROW come to the desks, where a turn's sums lie by 8 vectors and then by
 * lane. A warp takes 8 vectors of a band. It works out its addresses while it waits for the others. */
template <unsigned WIDTH>
__device__ __forceinline__ void add_up(const few_job &few, const block_share &share, const float4 *desks,
                                       uint32_t first_row, uint32_t end_row)
{
    constexpr unsigned EIGHTS = WIDTH / 8;
    const tiled_job &job = few.product;
    unsigned eight = share.warp % EIGHTS, vector = 8 * eight + 2 * lane_quarter(),
             crews = few.warps >> few.crew_shift;
    unsigned desk_size = few.desk_bytes / sizeof(float4), parts = min(share.crew_warps, job.steps);

#pragma unroll 1
    for (unsigned first = 0; first_row + first * GK_TILE_ROWS < end_row; first += few.warps / EIGHTS) {
        unsigned band = first + share.warp / EIGHTS, row = first_row + band * GK_TILE_ROWS + lane_row();
        unsigned at = opaque(((band & (crews - 1)) << few.crew_shift) * desk_size +
                             ((band >> __popc(crews - 1)) * EIGHTS + eight) * WARP + threadIdx.x % WARP);
        float *out = (float *)settled(
            (const uint8_t *)(job.out + ((size_t)share.expert * job.batch + vector) * job.rows + row));
        float sums[4] = {};

        __syncthreads();
        if (row >= end_row || vector >= job.batch)
            continue;
#pragma unroll
        for (unsigned warp = 0; warp < MOST_WARPS; warp++) {
            float4 part = warp < parts ? desks[at + warp * desk_size] : float4{};

            sums[0] += part.x, sums[1] += part.y, sums[2] += part.z, sums[3] += part.w;
        }
#pragma unroll
        for (unsigned n = 0; n < 4; n++)
            if (row + n / 2 * ROW_STEP < end_row && vector + n % 2 < job.batch)
                out[n % 2 * job.rows + n / 2 * ROW_STEP] = sums[n] * job.shortfall;
    }
}
#endif

template <unsigned WIDTH> __global__ void __launch_bounds__(MOST_WARPS *WARP, 1) multiply_few(few_job few)
{
#if __CUDA_ARCH__ >= 800
    extern __shared__ uint4 memory[];
    const tiled_job &job = few.product;
    block_share share(few);
    tile_feed feed(few, share);
    uint8_t *desk = (uint8_t *)memory + share.warp * few.desk_bytes;
    tile_ring ring = { (uint8_t *)memory + few.warps * few.desk_bytes +
                       share.warp * STAGES * job.tile_bytes };

    feed.call(few, few.early_calls);
    await_earlier_kernels();
#pragma unroll 1
    for (unsigned n = 0; n < STAGES; n++)
        feed.ask(few, share, ring.advance(job.tile_bytes));
    for (uint32_t sheet = share.first_row; sheet < share.end_row; sheet += few.sheet_rows) {
        uint32_t end = share.end_of_sheet(few, sheet);

        for (uint32_t step = share.own_step(); step < job.steps; step += share.crew_warps) {
            pass<WIDTH> now = { share.expert,
                                share.own_row(few, sheet),
                                end,
                                step < share.crew_warps,
                                (float4 *)desk + threadIdx.x % WARP,
                                {} };

            now.vectors.load(job, share.expert, step, desk + few.crossing_at);
            if (now.is_first && sheet == share.first_row)
                feed.call(few, CALLED_TILES - few.early_calls);
            while (now.row < end) {
                now.take_turns(few, feed, ring);
                feed.ask(few, share, ring.advance(job.tile_bytes));
            }
        }
        add_up<WIDTH>(few, share, (const float4 *)memory, sheet, end);
        if (end < share.end_row)
            __syncthreads();
    }
#endif
}

/* A pass costs its turns, and about one more to load its vectors. */
unsigned best_crew_shift(const few_job &few)
{
    size_t least = SIZE_MAX, bands = few.bands + (few.longer_shares > 0);
    unsigned best = 0;

    for (unsigned shift = 0; 1u << shift <= few.warps; shift++) {
        size_t cost = pieces_of(few.product.steps, 1u << shift) * (pieces_of(bands, few.warps >> shift) + 1);

        if (cost <= least)
            least = cost, best = shift;
    }
    return best;
}

} // namespace

cudaError_t gk_launch_tiled_few(const tiled_job &job, const gpu_traits &gpu, cudaStream_t stream)
{
    bool narrow = job.batch <= MOST_FEW / 2;
    void (*kernel)(few_job) = narrow ? multiply_few<MOST_FEW / 2> : multiply_few<MOST_FEW>;
    unsigned bands = (unsigned)pieces_of(job.rows, GK_TILE_ROWS),
             fixed_bytes = STAGES * job.tile_bytes + CROSSING_BYTES;
    unsigned turn_bytes = (narrow ? MOST_FEW / 2 : MOST_FEW) * GK_TILE_ROWS * sizeof(float);
    few_job few;

    few.product = job;
    few.early_calls = job.tile_bytes < LARGE_TILE ? 1 : 2;
    few.blocks = GK_MIN(bands, GK_MAX((unsigned)gpu.processors / job.experts, 1));
    few.bands = bands / few.blocks;
    few.longer_shares = bands % few.blocks;
    few.warps =
        MOST_WARPS * (fixed_bytes + turn_bytes) <= (unsigned)gpu.most_shared ? MOST_WARPS : MOST_WARPS / 2;
    few.crew_shift = best_crew_shift(few);
    few.turn_rows = few.warps * GK_TILE_ROWS >> few.crew_shift;

    /* With one pass, vectors cross the desk before any sums lie there. */
    unsigned shared_part = job.steps <= 1u << few.crew_shift ? CROSSING_BYTES : 0;
    unsigned turns = GK_MIN((unsigned)pieces_of((few.bands + 1) * GK_TILE_ROWS, few.turn_rows),
                            ((unsigned)gpu.most_shared / few.warps - fixed_bytes + shared_part) / turn_bytes);
    if (!turns)
        return cudaErrorInvalidConfiguration;
    few.sheet_rows = turns * few.turn_rows;
    few.crossing_at = shared_part ? 0 : turns * turn_bytes;
    few.desk_bytes = GK_MAX(turns * turn_bytes, few.crossing_at + CROSSING_BYTES);
    if (cudaError_t failure =
            cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, gpu.most_shared))
        return failure;
    return launch_chained(kernel, few, (size_t)job.experts * few.blocks, few.warps * WARP,
                          few.warps * (few.desk_bytes + STAGES * job.tile_bytes), stream);
}
