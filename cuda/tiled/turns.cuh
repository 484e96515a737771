/* How the kernel for few vectors shares out its work. Its product is over so soon that a second kernel,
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
#ifndef GK_CUDA_TILED_TURNS_CUH
#define GK_CUDA_TILED_TURNS_CUH

#include "tiled/staging.cuh"

constexpr unsigned STAGES = 2;

struct few_job {
    tiled_job product;
    uint32_t blocks, bands, longer_shares; /* for each expert; the first few blocks have one band more */
    uint32_t warps, turn_rows;
    uint32_t crew_shift; /* a crew is 2 to the power of this many warps */
    uint32_t desk_bytes, crossing_at, sheet_rows;
    uint32_t early_calls;
};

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

/* Goes through a warp's tiles, ahead of their use. */
class tile_feed
{
    const uint8_t *next;
    uint32_t step, sheet, row, end_row, full_until;
    bool last_pass;

    __device__ __forceinline__ void begin_pass(const few_job &few, const block_share &share)
    {
        row = share.own_row(few, sheet);
        end_row = step < few.product.steps ? share.end_of_sheet(few, sheet) : 0;
        last_pass = step + share.crew_warps >= few.product.steps && sheet + few.sheet_rows >= share.end_row;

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

    /* The next COUNT tiles of this pass. */
    __device__ __forceinline__ void call(const few_job &few, unsigned count) const
    {
        uint32_t ahead = threadIdx.x % WARP * few.turn_rows;

        if (threadIdx.x % WARP < count && row + ahead < full_until)
            call_bytes(next + ahead * few.product.row_bytes, few.product.tile_bytes);
    }

    /* Most often, the next tile is a full one of this pass, or there is none. */
    __device__ __forceinline__ bool is_simple() const
    {
        return row < full_until || (last_pass && row >= end_row);
    }

    __device__ __forceinline__ void ask_simply(const few_job &few, uint8_t *stage, unsigned tile_bytes)
    {
        if (row < full_until)
            copy_tile(stage, next, tile_bytes);
        end_batch_of_copies();
        next += few.turn_rows * few.product.row_bytes;
        row += few.turn_rows;
    }

    __device__ __forceinline__ void ask(const few_job &few, const block_share &share, uint8_t *stage)
    {
        if (row >= end_row && !last_pass) {
            step += share.crew_warps;
            if (step >= few.product.steps)
                step = share.own_step(), sheet += few.sheet_rows;
            begin_pass(few, share);
        }
        if (row >= full_until && row < end_row)
            widen_tile(stage, few.product, { few.product, share.expert, row }, step);
        ask_simply(few, stage, few.product.tile_bytes);
    }
};

#endif
