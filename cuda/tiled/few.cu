/* The kernel for up to 16 vectors, on sm_80 and newer. Such a product is over so soon that a second kernel,
 * to make panels, would cost a fifth of its time. So here the activations stay in registers and the tiles go
 * by:
 *
 *                  step 0    step 1   ...   step 15 | step 16  ...
 *     turn 0       warp 0    warp 1         warp 15 | warp 0          a band a turn
 *     turn 1       warp 0    warp 1         warp 15 | warp 0
 *                  \----------- pass 0 -----------/   \- pass 1
 *
 * A warp keeps each turn's sums on its desk. A sheet is as many turns as fit there. After its last pass the
 * warps meet, to add their sums in order. Where rows are short, the warps form several crews, which take a
 * band each in a turn. */
#include "base/util.h"
#include "tiled/held_vectors.cuh"
#include "tiled/staging.cuh"

namespace
{

constexpr unsigned MOST_WARPS = 16, STAGES = 2;

struct few_job {
    tiled_job product;
    uint32_t blocks, bands, longer_shares; /* for each expert; the first few blocks have one band more */
    uint32_t warps, turn_rows;
    uint32_t crew_shift; /* a crew is 2 to the power of this many warps */
    uint32_t desk_bytes, crossing_at, sheet_rows;
};

#if __CUDA_ARCH__ >= 800
struct block_share {
    uint32_t expert, first_row, end_row, crew_warps, warp;

    __device__ __forceinline__ explicit block_share(const few_job &few)
    {
        uint32_t index = blockIdx.x % few.blocks;

        expert = blockIdx.x / few.blocks;
        first_row = (index * few.bands + min(index, few.longer_shares)) * GK_TILE_ROWS;
        end_row = min(first_row + (few.bands + (index < few.longer_shares)) * GK_TILE_ROWS, few.product.rows);
        crew_warps = 1 << few.crew_shift;
        /* The shuffle shows the compiler that the lanes agree. */
        warp = __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0);
    }

    __device__ __forceinline__ uint32_t end_of_sheet(const few_job &few, uint32_t sheet) const
    {
        return min(sheet + few.sheet_rows, end_row);
    }

    /* This warp's, in the first turn of the sheet that starts at row SHEET, and in its first pass. */
    __device__ __forceinline__ uint32_t own_row(const few_job &few, uint32_t sheet) const
    {
        return sheet + (warp >> few.crew_shift) * GK_TILE_ROWS;
    }

    __device__ __forceinline__ uint32_t own_step() const
    {
        return warp & (crew_warps - 1);
    }
};

/* Goes through a warp's tiles, ahead of their use. Most turns only move a pointer. */
class tile_feed
{
    const uint8_t *next;
    uint32_t step, sheet, row, end_row, full_until;

    __device__ __forceinline__ void begin_pass(const few_job &few, const block_share &share)
    {
        if (step >= few.product.steps)
            step = share.own_step(), sheet += few.sheet_rows;
        row = share.own_row(few, sheet);
        end_row = step < few.product.steps ? share.end_of_sheet(few, sheet) : 0;

        tiled_band band(few.product, share.expert, row);
        next = band.tile(few.product, step);
        full_until = band.is_full(few.product, step) ? end_row / GK_TILE_ROWS * GK_TILE_ROWS : 0;
    }

  public:
    __device__ __forceinline__ tile_feed(const few_job &few, const block_share &share)
        : step(share.own_step()), sheet(share.first_row)
    {
        begin_pass(few, share);
    }

    __device__ __forceinline__ void call(const few_job &few, const block_share &share) const
    {
        uint32_t ahead = threadIdx.x % WARP * few.turn_rows;

        if (threadIdx.x % WARP < STAGES && row + ahead < full_until)
            call_bytes(next + ahead * few.product.row_bytes, few.product.tile_bytes);
    }

    __device__ __forceinline__ void ask(const few_job &few, const block_share &share, uint8_t *stage)
    {
        const tiled_job &job = few.product;

        if (__builtin_expect(row < full_until, true))
            copy_tile(stage, next, job);
        else if (row < end_row)
            widen_tile(stage, job, { job, share.expert, row }, step);
        end_batch_of_copies();
        next += few.turn_rows * job.row_bytes;
        row += few.turn_rows;
        if (__builtin_expect(row >= end_row, false)) {
            step += share.crew_warps;
            begin_pass(few, share);
        }
    }
};

template <gk_type_id TYPE, unsigned WIDTH>
__device__ __forceinline__ void multiply_tile(float (&sums)[WIDTH / 2], const uint8_t *tile,
                                              lane_headers headers, const held_vectors<WIDTH> &vectors)
{
    lane_groups<TYPE> groups(tile, headers, opaque(threadIdx.x));

#pragma unroll
    for (unsigned round = 0; round < ROUNDS; round++) {
        fragment rows[ROUND_PRODUCTS];

        groups.make(rows, round);
#pragma unroll
        for (unsigned p = 0; p < ROUND_PRODUCTS; p++)
#pragma unroll
            for (unsigned v = 0; v < WIDTH / 8; v++)
                multiply_fragments(sums + 4 * v, rows[p],
                                   vectors.pairs[v] + 2 * (round * ROUND_PRODUCTS + p));
    }
}

template <unsigned WIDTH>
__device__ __forceinline__ void multiply_tile(gk_type_id type, float (&sums)[WIDTH / 2], const uint8_t *tile,
                                              lane_headers headers, const held_vectors<WIDTH> &vectors)
{
    switch (type) {
#define TILE(name, ...)  \
    case GK_TYPE_##name: \
        return multiply_tile<GK_TYPE_##name>(sums, tile, headers, vectors);
        GK_QUANTIZED_TYPES(TILE)
    default:
        __builtin_unreachable();
    }
}

/* The rows from FIRST_ROW to END_ROW are on the desks, where a turn's sums lie by 8 vectors and then by lane.
 * A warp takes 8 vectors of a band. */
template <unsigned WIDTH>
__device__ __forceinline__ void add_up(const few_job &few, const block_share &share, const float4 *desks,
                                       uint32_t first_row, uint32_t end_row)
{
    constexpr unsigned EIGHTS = WIDTH / 8;
    const tiled_job &job = few.product;
    unsigned eight = share.warp % EIGHTS, vector = 8 * eight + 2 * lane_quarter(),
             crews = few.warps >> few.crew_shift;
    unsigned desk_size = few.desk_bytes / sizeof(float4);
    float *out = job.out + ((size_t)share.expert * job.batch + vector) * job.rows;

    for (unsigned band = share.warp / EIGHTS; first_row + band * GK_TILE_ROWS < end_row;
         band += few.warps / EIGHTS) {
        const float4 *part = desks + ((band & (crews - 1)) << few.crew_shift) * desk_size +
                             ((band >> __popc(crews - 1)) * EIGHTS + eight) * WARP + threadIdx.x % WARP;
        float sums[4] = {};

#pragma unroll 8
        for (unsigned warp = 0; warp < min(share.crew_warps, job.steps); warp++, part += desk_size)
            sums[0] += part->x, sums[1] += part->y, sums[2] += part->z, sums[3] += part->w;
#pragma unroll
        for (unsigned n = 0; n < 4; n++) {
            uint32_t row = first_row + band * GK_TILE_ROWS + lane_row() + n / 2 * ROW_STEP;

            if (row < end_row && vector + n % 2 < job.batch)
                out[n % 2 * job.rows + row] = sums[n] * job.shortfall;
        }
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
    uint8_t *ring = (uint8_t *)memory + few.warps * few.desk_bytes + share.warp * STAGES * job.tile_bytes;
    unsigned stage = 0; /* in bytes */

    feed.call(few, share);
    await_earlier_kernels();
#pragma unroll 1
    for (unsigned n = 0; n < STAGES; n++)
        feed.ask(few, share, ring + n * job.tile_bytes);
    for (uint32_t sheet = share.first_row; sheet < share.end_row; sheet += few.sheet_rows) {
        uint32_t end = share.end_of_sheet(few, sheet);

        for (uint32_t step = share.own_step(); step < job.steps; step += share.crew_warps) {
            float4 *place = (float4 *)desk + threadIdx.x % WARP;
            held_vectors<WIDTH> vectors;

            vectors.load(job, share.expert, step, desk + few.crossing_at);
#pragma unroll 1
            for (uint32_t row = share.own_row(few, sheet); row < end; row += few.turn_rows) {
                lane_headers headers(job, { job, share.expert, row });
                float sums[WIDTH / 2];

#pragma unroll
                for (unsigned n = 0; n < WIDTH / 2; n += 4) {
                    float4 four = step < share.crew_warps ? float4{} : place[n / 4 * WARP];
                    memcpy(sums + n, &four, sizeof four);
                }
                await_copies<STAGES - 1>();
                __syncwarp();
                multiply_tile(job.type, sums, ring + stage, headers, vectors);
                __syncwarp();
                feed.ask(few, share, ring + stage);
                stage = job.tile_bytes - stage;
#pragma unroll
                for (unsigned n = 0; n < WIDTH / 2; n += 4, place += WARP)
                    *place = { sums[n], sums[n + 1], sums[n + 2], sums[n + 3] };
            }
        }
        __syncthreads();
        add_up<WIDTH>(few, share, (const float4 *)memory, sheet, end);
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
    few.sheet_rows = turns * few.turn_rows;
    few.crossing_at = shared_part ? 0 : turns * turn_bytes;
    few.desk_bytes = GK_MAX(turns * turn_bytes, few.crossing_at + CROSSING_BYTES);
    if (cudaError_t failure =
            cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, gpu.most_shared))
        return failure;
    return launch_chained(kernel, few, (size_t)job.experts * few.blocks, few.warps * WARP,
                          few.warps * (few.desk_bytes + STAGES * job.tile_bytes), stream);
}
