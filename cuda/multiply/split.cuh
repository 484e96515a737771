/* How mmq's blocks share the work. There are as many as the GPU runs at once. They take whole tiles in
 * rounds, while there is one for each. The tiles that are left are laid end to end, and their steps are cut
 * into equal shares ("stream-K"):
 *
 *     tiles    |-----------|-----------|-----------|
 *     blocks   |   0    |   1    |   2    |   3    |
 *
 * A block may so have the end of one tile and the start of another. Both go to its partial sums, and a second
 * kernel adds those in the blocks' order: so results repeat exactly. Routed experts split no tile. */
#ifndef GK_CUDA_MULTIPLY_SPLIT_CUH
#define GK_CUDA_MULTIPLY_SPLIT_CUH

#include "multiply/stage.cuh"

struct mmq_job {
    const uint8_t *weights, *panels;
    product_output output;
    vector_tiling vectors;
    float *partials;
    gk_type_id type;
    row_format row;
    uint32_t steps, row_tiles;
    uint32_t blocks, whole_tiles;
    uint32_t share, longer_shares; /* in steps; the first few blocks have one more */

    __device__ __forceinline__ uint32_t tiles_taken_whole() const
    {
        return vectors.is_sorted() ? uniform(vectors.count()) * row_tiles : whole_tiles;
    }

    /* [vector of the tile][row of the tile] */
    __device__ __forceinline__ float *partials_of(uint32_t block, bool starts_tile) const
    {
        return partials + (size_t)(2 * block + starts_tile) * vectors.width * TILE_ROWS;
    }

    /* Counted from the first tile that is not taken whole. */
    __device__ __forceinline__ uint32_t first_step_of(uint32_t block) const
    {
        return block * share + min(block, longer_shares);
    }
};

/* Steps FIRST to END of a tile, or none once a block is done. Its turns count on from its own number, in
 * steps of all blocks. After the whole tiles, they are the two pieces that a share can have. */
struct tile_piece {
    uint32_t tile, first, end;

    __device__ __forceinline__ tile_piece(const mmq_job &job, uint32_t turn)
        : tile(turn), first(0), end(job.steps)
    {
        uint32_t whole_tiles = job.tiles_taken_whole();

        if (turn < whole_tiles)
            return;

        uint32_t start = job.first_step_of(blockIdx.x), stop = job.first_step_of(blockIdx.x + 1);
        uint32_t later = (turn - whole_tiles >= job.blocks) + (turn - whole_tiles >= 2 * job.blocks);
        uint32_t split = start / job.steps + later;
        tile = whole_tiles + split;
        first = later ? 0 : start % job.steps;
        end = stop > split * job.steps ? min(job.steps, stop - split * job.steps) : 0;
    }
};

/* Tiles of the same rows are neighbours, so that they meet their weights in the L2 cache. */
struct tile_place {
    uint32_t first_row, rows; /* that exist */
    uint32_t of_vectors;      /* the number of their tile */
    vector_tile vectors;

    __device__ __forceinline__ tile_place(const mmq_job &job, uint32_t tile)
    {
        uint32_t neighbours = job.vectors.per_expert;

        of_vectors = tile / neighbours / job.row_tiles * neighbours + tile % neighbours;
        first_row = tile / neighbours % job.row_tiles * TILE_ROWS;
        rows = min(TILE_ROWS, job.output.rows - first_row);
        vectors = job.vectors.at(of_vectors);
    }
};

using mmq_kernel = void (*)(mmq_job);

/* Each family of tile kernels is compiled in a file of its own. */
mmq_kernel gk_mmq_narrow_kernel(scaling weights);
mmq_kernel gk_mmq_wide_kernel(scaling weights);
mmq_kernel gk_mmq_routed_kernel(scaling weights);
mmq_kernel gk_mmq_dp4a_kernel(scaling weights);

constexpr unsigned WIDEST_NARROW = 32, WIDEST_DP4A = 64, WIDEST = 128;
static_assert(NARROWEST == VECTOR_WARPS * STRIP, "a strip for each warp");

#endif
