/* The columns of the table of types that only products on tiles read. */
#ifndef GK_CUDA_TILED_HINTS_CUH
#define GK_CUDA_TILED_HINTS_CUH

#include "codec/tile.h"
#include "codec/types.h"

struct type_hints {
    unsigned bias;
    gk_unpacking unpacking;
};

__host__ __device__ constexpr type_hints hints_of(gk_type_id type)
{
#define HINTS(name, codec, id, weights, bytes, header, span, middle, bias, unpacking, ...) \
    if (type == GK_TYPE_##name)                                                            \
        return { bias, GK_UNPACKING_##unpacking };
    GK_QUANTIZED_TYPES(HINTS)
#undef HINTS
    return {};
}

__host__ __device__ constexpr unsigned tile_bytes_of(gk_type_id type)
{
#define TILE_BYTES(name, codec, id, weights, bytes, ...) \
    if (type == GK_TYPE_##name)                          \
        return GK_TILE_ROWS * GK_TILE_COLS / (weights) * (bytes);
    GK_QUANTIZED_TYPES(TILE_BYTES)
#undef TILE_BYTES
    return 0;
}

/* How far up in their stored bytes a round's codes are. They may stay there, and the scale make up for it. */
__host__ __device__ constexpr unsigned code_shift(gk_unpacking unpacking, unsigned round)
{
    if (unpacking == GK_UNPACKING_NIBBLES_16)
        return 4 * (round % 2);
    return unpacking == GK_UNPACKING_NIBBLES_32 ? 4 * (round / 2) : 0;
}

#endif
