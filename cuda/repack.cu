/* Changes a matrix's layout. A block takes a tile, and a thread one byte of each of its rows. */
#include "launch.cuh"

namespace
{

constexpr unsigned THREADS = 128;

struct repack_job {
    const uint8_t *in;
    uint8_t *out;
    gk_tiling tiling;
    gk_layout to;
    size_t row_bytes;
    uint32_t rows, row_blocks, bands, steps; /* the last two count a matrix's bands, and a band's tiles */
};

/* All the loads come before the first store, so that they wait for memory together. */
__device__ __forceinline__ void move_column(const repack_job &job, size_t band, unsigned rows, size_t in_row,
                                            size_t in_band, unsigned stride)
{
    bool tiling = job.to == GK_LAYOUT_MMQ;
    const uint8_t *from = job.in + band + (tiling ? in_row : in_band);
    uint8_t *to = job.out + band + (tiling ? in_band : in_row), bytes[GK_TILE_ROWS];
    size_t from_stride = tiling ? job.row_bytes : stride, to_stride = tiling ? stride : job.row_bytes;

#pragma unroll
    for (unsigned row = 0; row < GK_TILE_ROWS; row++)
        bytes[row] = row < rows ? from[row * from_stride] : 0;
#pragma unroll
    for (unsigned row = 0; row < GK_TILE_ROWS; row++)
        if (row < rows)
            to[row * to_stride] = bytes[row];
}

__global__ void __launch_bounds__(THREADS) repack_tiles(repack_job job)
{
    gk_tiling tiling = job.tiling;
    uint32_t step = blockIdx.x % job.steps, first_row = blockIdx.x / job.steps % job.bands * GK_TILE_ROWS;
    size_t band = ((size_t)(blockIdx.x / job.steps / job.bands) * job.rows + first_row) * job.row_bytes;
    size_t first = tiling.header_bytes + (size_t)step * tiling.blocks * tiling.block_bytes;
    gk_tile tile = { tiling.fields, min(GK_TILE_ROWS, job.rows - first_row),
                     min(tiling.blocks, job.row_blocks - step * tiling.blocks) };

    if (step == 0 && threadIdx.x < tiling.header_bytes)
        move_column(job, band, tile.rows, threadIdx.x, threadIdx.x, tiling.header_bytes);
    for (unsigned byte = threadIdx.x; byte < tile.blocks * tiling.block_bytes; byte += THREADS) {
        unsigned block = byte / tiling.block_bytes, at = byte % tiling.block_bytes;
        gk_field field = gk_field_at(tile.fields, at);
        gk_tile_column column = gk_column_of(tile, field, block * field.size + at - field.start);

        move_column(job, band, tile.rows, first + byte, first * tile.rows + column.start, column.stride);
    }
}

} // namespace

cudaError_t gk_launch_repack(const gk_repacking &repacking, const uint8_t *in, uint8_t *out,
                             cudaStream_t stream)
{
    repack_job job = { in,
                       out,
                       gk_tiling_of(repacking.type),
                       repacking.to,
                       gk_row_bytes(repacking.type, repacking.cols),
                       repacking.rows,
                       repacking.cols / repacking.type->block_weights,
                       (uint32_t)pieces_of(repacking.rows, GK_TILE_ROWS),
                       (uint32_t)pieces_of(repacking.cols, GK_TILE_COLS) };
    size_t tiles = (size_t)repacking.experts * job.bands * job.steps;

    if (tiles > INT32_MAX)
        return cudaErrorInvalidConfiguration;
    repack_tiles<<<(unsigned)tiles, THREADS, 0, stream>>>(job);
    return cudaGetLastError();
}
