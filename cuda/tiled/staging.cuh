/* A warp brings a tile to shared memory. There it always has the shape of a full one, so that the code which
 * unpacks it knows of no other. */
#ifndef GK_CUDA_TILED_STAGING_CUH
#define GK_CUDA_TILED_STAGING_CUH

#include "multiply/instructions.cuh"
#include "tiled/job.cuh"

/* A warp copies this much with one instruction, and the largest type needs ten. */
constexpr int WARP_BYTES = WARP * 16, LARGEST_TILE = 10 * WARP_BYTES;

#define FITS(name, codec, id, weights, bytes, ...) \
    static_assert(GK_TILE_ROWS * GK_TILE_COLS / (weights) * (bytes) <= LARGEST_TILE, #name);
GK_QUANTIZED_TYPES(FITS)
#undef FITS

/* Each copy is one instruction and a test. A loop of them costs several times as much. */
template <int FIRST, int END>
__device__ __forceinline__ void copy_unrolled(uint32_t to, size_t from, int bytes_left, int tile_bytes)
{
    if (FIRST < tile_bytes)
        asm volatile("{ .reg .pred within;\n"
                     "setp.gt.s32 within, %2, %3;\n"
                     "@within cp.async.cg.shared.global.L2::256B [%0 + %3], [%1 + %3], 16; }" ::"r"(to),
                     "l"(from), "r"(bytes_left), "n"(FIRST)
                     : "memory");
    if constexpr (FIRST + WARP_BYTES < END)
        copy_unrolled<FIRST + WARP_BYTES, END>(to, from, bytes_left, tile_bytes);
}

__device__ __forceinline__ void copy_tile(uint8_t *to, const uint8_t *from, unsigned tile_bytes)
{
    unsigned own = threadIdx.x % WARP * 16;

#if __CUDA_ARCH__ >= 800
    copy_unrolled<0, LARGEST_TILE>(shared_address(to) + own, __cvta_generic_to_global(from) + own,
                                   tile_bytes - own, tile_bytes);
#else
    for (; own < tile_bytes; own += WARP_BYTES)
        copy_to_shared((uint4 *)(to + own), (const uint4 *)(from + own));
#endif
}

/* What is missing becomes zeros, which in every type are finite weights. */
__device__ __forceinline__ void pad_field(uint8_t *to, gk_tile full, const uint8_t *from, gk_tile stored,
                                          gk_field field)
{
    bool in_pieces = ((uintptr_t)from | stored.rows | field.size) % GK_TILE_PIECE == 0;
    unsigned lane = threadIdx.x % WARP, row = lane % GK_TILE_ROWS, first = lane / GK_TILE_ROWS;
    unsigned share = field.size * full.blocks, present = row < stored.rows ? field.size * stored.blocks : 0;
    auto place = [&](gk_tile tile, unsigned byte) {
        gk_tile_column column = gk_column_of(tile, field, byte);
        return column.start + row * column.stride;
    };

    if (in_pieces) {
        for (unsigned byte = first * GK_TILE_PIECE; byte < share; byte += 2 * GK_TILE_PIECE) {
            if (byte < present)
                copy_to_shared((uint4 *)(to + place(full, byte)),
                               (const uint4 *)(from + place(stored, byte)));
            else
                *(uint4 *)(to + place(full, byte)) = {};
        }
        return;
    }

    /* A few at once, so that they wait for memory together. */
    constexpr unsigned AT_ONCE = 4;
#pragma unroll 1
    for (unsigned byte = first; byte < share; byte += 2 * AT_ONCE) {
        uint8_t bytes[AT_ONCE];
#pragma unroll
        for (unsigned n = 0; n < AT_ONCE; n++)
            bytes[n] = byte + 2 * n < present ? from[place(stored, byte + 2 * n)] : 0;
#pragma unroll
        for (unsigned n = 0; n < AT_ONCE; n++)
            if (byte + 2 * n < share)
                to[place(full, byte + 2 * n)] = bytes[n];
    }
}

/* For a tile that is short, narrow or out of line. Some of its copies go on in the background. */
__device__ __forceinline__ void pad_tile(uint8_t *to, const tiled_job &job, const tiled_band &band,
                                         uint32_t step)
{
    gk_tiling tiling = job.tiling;
    gk_tile full = { tiling.fields, GK_TILE_ROWS, tiling.blocks };
    gk_tile stored = { tiling.fields, band.rows,
                       min(GK_TILE_COLS, job.cols - step * GK_TILE_COLS) * tiling.blocks / GK_TILE_COLS };

#pragma unroll 1
    for (unsigned at = 0; at < tiling.block_bytes;) {
        gk_field field = gk_field_at(tiling.fields, at);

        pad_field(to, full, band.tile(job, step), stored, field);
        at += field.size;
    }
}

__device__ __forceinline__ void stage_tile(uint8_t *to, const tiled_job &job, const tiled_band &band,
                                           uint32_t step)
{
    if (band.is_full(job, step))
        copy_tile(to, band.tile(job, step), job.tile_bytes);
    else
        pad_tile(to, job, band, step);
}

#endif
