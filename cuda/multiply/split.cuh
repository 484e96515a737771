/* How mmq's blocks share the work. There are as many as the GPU runs at once. They take whole tiles in
 * rounds, while there is one for each. The tiles that are left are laid end to end, and their steps are cut
 * into equal shares ("stream-K"):
 *
 *     tiles    |-----------|-----------|-----------|
 *     blocks   |   0    |   1    |   2    |   3    |
 *
 * Whoever has a tile's first step writes to the output. A share that starts inside a tile goes to its
 * block's partial sums, and a second kernel adds those in the blocks' order: so results repeat exactly. */
#ifndef GK_CUDA_MULTIPLY_SPLIT_CUH
#define GK_CUDA_MULTIPLY_SPLIT_CUH

#include "multiply/stage.cuh"

struct mmq_job {
    const uint8_t *weights, *panels;
    float *out, *partials; /* the second is [block][vector of the tile][row of the tile] */
    gk_type_id type;
    row_format row;
    uint32_t rows, batch;
    uint32_t width, steps, row_tiles, vector_tiles;
    uint32_t blocks, whole_tiles;
    uint32_t share, longer_shares; /* in steps; the first few blocks have one more */

    /* Counted from the first tile that is not taken whole. */
    __device__ __forceinline__ uint32_t first_step_of(uint32_t block) const
    {
        return block * share + min(block, longer_shares);
    }
};

/* Tiles of the same rows are neighbours, so that they meet their weights in the L2 cache. */
struct tile_place {
    uint32_t expert, first_row, vector_tile;
    uint32_t rows, vectors; /* that exist */

    __device__ __forceinline__ tile_place(const mmq_job &job, uint32_t tile)
    {
        vector_tile = tile % job.vector_tiles;
        expert = tile / job.vector_tiles / job.row_tiles;
        first_row = tile / job.vector_tiles % job.row_tiles * TILE_ROWS;
        rows = min(TILE_ROWS, job.rows - first_row);
        vectors = min(job.width, job.batch - vector_tile * job.width);
    }

    __device__ __forceinline__ float *out(const mmq_job &job) const
    {
        return job.out + ((size_t)expert * job.batch + vector_tile * job.width) * job.rows + first_row;
    }
};

using mmq_kernel = void (*)(mmq_job);

/* Each family of tile kernels is compiled in a file of its own. */
mmq_kernel gk_mmq_narrow_kernel(scaling weights);
mmq_kernel gk_mmq_wide_kernel(scaling weights);
mmq_kernel gk_mmq_dp4a_kernel(scaling weights);

constexpr unsigned NARROWEST = VECTOR_WARPS * STRIP, WIDEST_NARROW = 32, WIDEST_DP4A = 64, WIDEST = 128;

#endif
