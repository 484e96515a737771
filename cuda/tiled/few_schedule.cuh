/* How the kernel for few vectors divides its work. Its product is over so soon that a second kernel, to make
 * panels, would cost a fifth of its time. So here the activations stay in registers and the tiles go by.
 * The warps of a block split K, which means that each takes other steps of the same band:
 *
 *                  step 0    step 1   ...   step 15 | step 16  ...
 *     band 0       warp 0    warp 1         warp 15 | warp 0
 *     band 1       warp 0    warp 1         warp 15 | warp 0
 *                  \----------- pass 0 -----------/   \- pass 1
 *
 * A warp has accumulators in shared memory for each band. A slice is as many bands as have room there. After
 * a slice's last pass, the warps' accumulators are added in order. Where rows have too few steps for all the
 * warps, they form several split-K groups, which take neighbouring bands. */
#ifndef GK_CUDA_TILED_FEW_SCHEDULE_CUH
#define GK_CUDA_TILED_FEW_SCHEDULE_CUH

#include "tiled/staging.cuh"

/* Each warp computes on one tile while the next one arrives. */
constexpr unsigned STAGES = 2;

struct few_job {
    tiled_job product;
    uint32_t blocks, bands, longer_shares; /* for each expert; the first few blocks have one band more */
    uint32_t warps;
    uint32_t row_stride;        /* from a warp's band to its next one */
    uint32_t log2_split_k;      /* of the warps in a split-K group */
    uint32_t accumulator_bytes; /* of shared memory for a warp, with its buffer for transposing vectors */
    uint32_t transpose_at;      /* where that buffer starts in them */
    uint32_t slice_rows;
    uint32_t early_prefetches; /* tiles that a warp prefetches before the last kernel has ended */
};

/* The rows of a block, and a warp's place among them. */
struct block_share {
    uint32_t expert, first_row, end_row, split_k, warp;

    __device__ __forceinline__ explicit block_share(const few_job &few)
    {
        uint32_t index = blockIdx.x % few.blocks;

        expert = blockIdx.x / few.blocks;
        first_row = (index * few.bands + min(index, few.longer_shares)) * GK_TILE_ROWS;

        uint32_t bands = few.bands + (index < few.longer_shares);
        end_row = min(first_row + bands * GK_TILE_ROWS, few.product.rows);
        split_k = 1 << few.log2_split_k;
        warp = uniform(threadIdx.x / WARP);
    }

    /* A slice is known by its first row. */
    __device__ __forceinline__ uint32_t end_of_slice(const few_job &few, uint32_t slice) const
    {
        return min(slice + few.slice_rows, end_row);
    }

    /* Where this warp starts in a slice. */
    __device__ __forceinline__ uint32_t own_row(const few_job &few, uint32_t slice) const
    {
        return slice + (warp >> few.log2_split_k) * GK_TILE_ROWS;
    }

    __device__ __forceinline__ uint32_t own_step() const
    {
        return warp & (split_k - 1);
    }
};

/* Copies a warp's tiles to its stages, ahead of their use. */
class tile_loader
{
    const uint8_t *next;
    uint32_t step, slice, row, end_row;
    uint32_t full_until; /* the row before which this pass's tiles can be copied as they are */
    bool last_pass;

    __device__ __forceinline__ void begin_pass(const few_job &few, const block_share &share)
    {
        row = share.own_row(few, slice);
        end_row = step < few.product.steps ? share.end_of_slice(few, slice) : 0;
        last_pass = step + share.split_k >= few.product.steps && slice + few.slice_rows >= share.end_row;

        tiled_band band(few.product, share.expert, row);
        next = band.tile(few.product, step);
        full_until = band.is_full(few.product, step) ? end_row / GK_TILE_ROWS * GK_TILE_ROWS : 0;
    }

  public:
    __device__ __forceinline__ tile_loader(const few_job &few, const block_share &share)
        : step(share.own_step()), slice(share.first_row)
    {
        begin_pass(few, share);
    }

    /* The next COUNT tiles of this pass, a lane each. */
    __device__ __forceinline__ void prefetch(const few_job &few, unsigned count) const
    {
        uint32_t ahead = threadIdx.x % WARP * few.row_stride;

        if (threadIdx.x % WARP < count && row + ahead < full_until)
            prefetch_bytes(next + ahead * few.product.row_bytes, few.product.tile_bytes);
    }

    /* Most often, the next tile is a full one of this pass, or there is none. */
    __device__ __forceinline__ bool has_fast_path() const
    {
        return row < full_until || (last_pass && row >= end_row);
    }

    __device__ __forceinline__ void load_fast(const few_job &few, uint8_t *stage, unsigned tile_bytes)
    {
        if (row < full_until)
            copy_tile(stage, next, tile_bytes);
        end_batch_of_copies();
        next += few.row_stride * few.product.row_bytes;
        row += few.row_stride;
    }

    __device__ __forceinline__ void load(const few_job &few, const block_share &share, uint8_t *stage)
    {
        if (row >= end_row && !last_pass) {
            step += share.split_k;
            if (step >= few.product.steps) {
                step = share.own_step();
                slice += few.slice_rows;
            }
            begin_pass(few, share);
        }
        if (row >= full_until && row < end_row)
            pad_tile(stage, few.product, { few.product, share.expert, row }, step);
        load_fast(few, stage, few.product.tile_bytes);
    }
};

#endif
