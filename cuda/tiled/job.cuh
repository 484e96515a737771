/* A product on tiles, and how its blocks share it. gguf-tile(5) defines tiles and bands.
 *
 * A warp takes a band of 16 rows, and goes through it in steps of one tile. A block's work item is 8 bands,
 * times WIDTH vectors, over some of the steps. Only when there would be too few items for the GPU are the
 * steps divided among several (split-K). Their partial sums then go to the scratch, and another kernel adds
 * them in order, so results repeat exactly. */
#ifndef GK_CUDA_TILED_JOB_CUH
#define GK_CUDA_TILED_JOB_CUH

#include "codec/unpack.h"
#include "multiply/routes.cuh"

constexpr unsigned BANDS = 8, ITEM_ROWS = BANDS * GK_TILE_ROWS;

/* A step has a round for each group in a lane's quarter, and a round is four products of depth 16. */
constexpr unsigned ROUNDS = GK_TILE_COLS / GK_TILE_QUARTERS / GK_GROUP_WEIGHTS, ROUND_PRODUCTS = 4;

/* A panel is a round's activations, as bf16: 128 bytes for each of WIDTH vectors. Past the end of a row it
 * has zeros, and past the last vector anything. Piece p of vector v is stored in place p ^ (v % 8), which is
 * the swizzle that wgmma reads and ldmatrix wants. Panels follow one another by round, by step, and by tile
 * of vectors. */
constexpr unsigned PANEL_LINE = 128, PANEL_ALIGNMENT = 8 * PANEL_LINE;

struct tiled_job {
    const uint8_t *weights, *activations;
    uint8_t *panels;
    product_output output;
    product_output sums;   /* the same, or if steps are split the partial sums: [split][vector][row] */
    vector_sets sets;      /* for the kernels that take no panels */
    vector_tiling vectors; /* for those that do */
    gk_type_id type, activation_type;
    gk_tiling tiling;
    uint32_t tile_bytes;
    float output_scale; /* see output_scale_of */
    size_t row_bytes;
    uint32_t rows, cols, output_vectors;
    uint32_t steps, row_tiles, splits;
    uint32_t tile_stages, panel_stages;

    /* For wgmma: swizzled lines of 128 bytes, 8 to a KiB. As a constant, it would be loaded anew for each. */
    uint32_t panel_format = 1u << 30 | PANEL_ALIGNMENT / 16;

    /* For routed experts, this waits for their sorting. */
    __device__ __forceinline__ uint32_t items() const
    {
        return vectors.count() * row_tiles * splits;
    }
};

/* Items that share their activations are neighbours, so that they meet them in the L2 cache. */
struct tiled_item {
    uint32_t first_row, split, first_step, end_step;
    uint32_t of_vectors; /* the number of their tile */
    vector_tile vectors;

    __device__ __forceinline__ tiled_item(const tiled_job &job, uint32_t index)
    {
        first_row = index % job.row_tiles * ITEM_ROWS;
        index /= job.row_tiles;
        split = index % job.splits;
        of_vectors = index / job.splits;
        vectors = job.vectors.at(of_vectors);
        first_step = job.steps * split / job.splits;
        end_step = job.steps * (split + 1) / job.splits;
    }

    __device__ __forceinline__ const uint8_t *first_panel(const tiled_job &job) const
    {
        size_t step = (size_t)of_vectors * job.steps + first_step;

        return job.panels + step * (ROUNDS * PANEL_LINE) * job.vectors.width;
    }
};

struct tiled_band {
    const uint8_t *start;
    uint32_t first_row, rows; /* none if the matrix ends before it */

    __device__ __forceinline__ tiled_band(const tiled_job &job, uint32_t expert, uint32_t row)
        : start(job.weights + ((size_t)expert * job.rows + row) * job.row_bytes), first_row(row),
          rows(row < job.rows ? min(GK_TILE_ROWS, job.rows - row) : 0)
    {
    }

    __device__ __forceinline__ const uint8_t *tile(const tiled_job &job, uint32_t step) const
    {
        return start + rows * (job.tiling.header_bytes + (size_t)step * (job.tile_bytes / GK_TILE_ROWS));
    }

    /* Whether that tile can be copied as it is. */
    __device__ __forceinline__ bool is_full(const tiled_job &job, uint32_t step) const
    {
        return rows == GK_TILE_ROWS && step < job.cols / GK_TILE_COLS && (uintptr_t)start % 16 == 0;
    }

    /* As much of a row's header as any codec reads. */
    __device__ __forceinline__ uint32_t header(const tiled_job &job, unsigned row) const
    {
        uint32_t word = 0;

#pragma unroll
        for (unsigned n = 0; n < sizeof word; n++)
            if (row < rows && n < job.tiling.header_bytes)
                word |= start[row * job.tiling.header_bytes + n] << 8 * n;
        return word;
    }
};

/* Into the L2 cache. That is safe even while an earlier kernel may be writing there. */
__device__ __forceinline__ void prefetch_bytes(const uint8_t *start, uint32_t bytes)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(__cvta_generic_to_global(start)),
                 "r"(bytes));
#endif
}

struct gpu_traits {
    int processors, most_shared;
    bool has_bf16_mma, has_wgmma; /* in the GPU and in this build's code for it */
};

using tiled_kernel = void (*)(tiled_job);

/* Each is compiled in a file of its own. */
tiled_kernel gk_tiled_mma_kernel(unsigned width);
tiled_kernel gk_tiled_narrow_wgmma_kernel(gk_type_id type, unsigned width);
tiled_kernel gk_tiled_wide_wgmma_kernel(gk_type_id type, unsigned width);
bool gk_fits_tiled_one(const tiled_job &job, const gpu_traits &gpu);
cudaError_t gk_launch_tiled_one(const tiled_job &job, const gpu_traits &gpu, cudaStream_t stream);
cudaError_t gk_launch_tiled_few(const tiled_job &job, const gpu_traits &gpu, cudaStream_t stream);
cudaError_t gk_launch_tiled_fma(const tiled_job &job, cudaStream_t stream);
cudaError_t gk_launch_tiled_panels(const tiled_job &job, cudaStream_t stream);

/* The mma kernel runs two blocks on a processor, which leaves registers for 64 vectors' accumulators. */
constexpr unsigned NARROW_MMA = 32, WIDE_MMA = 64, MMA_THREADS = BANDS * WARP;

/* One wgmma instruction takes at most 256 vectors. A block has one more warpgroup, of 4 warps, to copy. */
constexpr unsigned NARROWEST_WGMMA = 16, WIDEST_NARROW_WGMMA = 64, WIDEST_WGMMA = 256;
constexpr unsigned WGMMA_THREADS = (BANDS + 4) * WARP;

/* A step of this many vectors takes half of a thread's 128 registers in the kernel for few vectors. */
constexpr unsigned MOST_FEW = 16;

/* A ring has barriers for this many stages. */
constexpr unsigned MOST_STAGES = 16;

/* Narrow panels travel a step at a time, since each wait for one costs as much as a few weights. */
__host__ __device__ constexpr unsigned rounds_in_stage(unsigned width)
{
    return width <= 32 ? ROUNDS : width <= 64 ? 2 : 1;
}

#endif
