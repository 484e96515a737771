/* Unpacks tiles of any shape, without padding them. That takes several times the instructions of a full one.
 */
#ifndef GK_CUDA_TILED_RAGGED_CUH
#define GK_CUDA_TILED_RAGGED_CUH

#include "codec/unpack.h"

constexpr unsigned TILE_GROUPS = GK_TILE_COLS / GK_GROUP_WEIGHTS;

/* Neither pointer needs any alignment. */
struct ragged_tile {
    const uint8_t *headers, *bytes;
    unsigned rows, groups; /* that it has, the second in each row */

    template <gk_type_id TYPE> __device__ __forceinline__ gk_group unpack(unsigned row, unsigned group) const
    {
        gk_packing packing = gk_packing_of(TYPE);
        unsigned blocks = packing.block_groups == TILE_GROUPS ? 1 : groups / packing.block_groups;
        gk_block block = { headers + row * packing.header_bytes, bytes, 1,
                           { packing.fields, rows, blocks },     row,   group / packing.block_groups };

        return gk_unpack_block(TYPE, block, group % packing.block_groups);
    }
};

#endif
