/* Decodes rows one by one: all those of a tiled matrix, or those that ids name in either layout. */
#include "decode/store.cuh"
#include "tiled/ragged.cuh"

namespace
{

/* A block takes the same piece of 16 rows, which are a band's unless there are ids. A warp takes two of them.
 */
constexpr unsigned WARPS = THREADS / WARP, WARP_ROWS = GK_TILE_ROWS / WARPS;

/* The grid's second dimension can be no longer. */
constexpr size_t MOST_GRID_ROWS = 65535;

struct rows_job {
    const uint8_t *weights;
    id_list ids;
    gk_layout layout;
    size_t row_bytes;
    uint32_t count, expert_rows, row_groups;
    uint32_t full_rows, full_groups; /* so many from the start lie in full and aligned tiles, in order */
};

template <gk_type_id TYPE>
__device__ __forceinline__ void decode_full(const rows_job &job, const target &to, uint32_t first_row,
                                            uint32_t first_group)
{
    gk_packing packing = gk_packing_of(TYPE);
    uint32_t group = first_group + threadIdx.x % WARP, own = min(group, job.full_groups - 1);
    const uint8_t *band = job.weights + first_row * job.row_bytes;
    const uint8_t *tile =
        band + GK_TILE_ROWS * gk_packing_row_bytes(packing, own / TILE_GROUPS * TILE_GROUPS);
    gk_group groups[WARP_ROWS];

#pragma unroll
    for (unsigned n = 0, row = threadIdx.x / WARP; n < WARP_ROWS; n++, row += WARPS)
        groups[n] = gk_unpack_tiled(TYPE,
                                    { band + row * packing.header_bytes, tile, GK_TILE_ROWS,
                                      TILE_GROUPS / packing.block_groups, row },
                                    own % TILE_GROUPS, 0);
#pragma unroll
    for (unsigned n = 0, row = first_row + threadIdx.x / WARP; n < WARP_ROWS; n++, row += WARPS)
        store_groups(to, groups[n], (size_t)row * job.row_groups + first_group,
                     min(WARP, job.row_groups - first_group));
}

template <gk_type_id TYPE>
__device__ __forceinline__ gk_group unpack_row(const rows_job &job, uint32_t row, uint32_t group)
{
    if (job.layout == GK_LAYOUT_GGUF)
        return gk_unpack(TYPE, job.weights + row * job.row_bytes, group);

    uint32_t in_expert = row % job.expert_rows, in_band = in_expert % GK_TILE_ROWS;
    uint32_t rows = min(GK_TILE_ROWS, job.expert_rows - (in_expert - in_band));
    uint32_t first = group / TILE_GROUPS * TILE_GROUPS;
    const uint8_t *band = job.weights + (row - in_band) * job.row_bytes;
    ragged_tile tile = { band, band + rows * gk_packing_row_bytes(gk_packing_of(TYPE), first), rows,
                         min(TILE_GROUPS, job.row_groups - first) };

    return tile.unpack<TYPE>(in_band, group % TILE_GROUPS);
}

/* Lanes past the end repeat the last group, so that the warp stays together. */
template <gk_type_id TYPE> __global__ void __launch_bounds__(THREADS) decode_rows(rows_job job, target to)
{
    uint32_t first_row = (blockIdx.z * gridDim.y + blockIdx.y) * GK_TILE_ROWS,
             first_group = blockIdx.x * WARP;
    uint32_t groups = min(WARP, job.row_groups - first_group);

    if (first_row < job.full_rows && first_group + groups <= job.full_groups)
        return decode_full<TYPE>(job, to, first_row, first_group);
#pragma unroll 1
    for (uint32_t index = first_row + threadIdx.x / WARP; index < min(first_row + GK_TILE_ROWS, job.count);
         index += WARPS) {
        uint32_t row = job.ids.at(index);
        gk_group group = {};

        if (row == NO_ID)
            *to.refused = 1;
        else
            group = unpack_row<TYPE>(job, row, first_group + min(threadIdx.x % WARP, groups - 1));
        store_groups(to, group, (size_t)index * job.row_groups + first_group, groups);
    }
}

uint32_t full_rows_of(const gk_matrix &matrix, id_list ids)
{
    if (ids.ids || matrix.layout == GK_LAYOUT_GGUF)
        return 0;
    return (uint32_t)(matrix.rows % GK_TILE_ROWS ? matrix.rows / GK_TILE_ROWS * GK_TILE_ROWS
                                                 : matrix.experts * matrix.rows);
}

} // namespace

cudaError_t gk_launch_decode_rows(const gk_matrix &matrix, const uint8_t *weights, id_list ids,
                                  uint32_t count, const gk_type *value_type, uint8_t *out, uint32_t *refused,
                                  cudaStream_t stream)
{
    gk_task task = { matrix.type, value_type, count, (uint32_t)matrix.cols, 1, nullptr, false, nullptr };
    uint32_t row_groups = task.cols / GK_GROUP_WEIGHTS;
    rows_job job = { weights,
                     ids,
                     matrix.layout,
                     gk_row_bytes(matrix.type, matrix.cols),
                     count,
                     (uint32_t)matrix.rows,
                     row_groups,
                     full_rows_of(matrix, ids),
                     row_groups / TILE_GROUPS * TILE_GROUPS };
    size_t bands = pieces_of(count, GK_TILE_ROWS), layers = pieces_of(bands, MOST_GRID_ROWS);
    dim3 blocks((unsigned)pieces_of(row_groups, WARP), (unsigned)pieces_of(bands, layers), (unsigned)layers);

    switch (gk_id_of(matrix.type)) {
#define CASE(name, ...)                                                                                  \
    case GK_TYPE_##name:                                                                                 \
        decode_rows<GK_TYPE_##name><<<blocks, THREADS, 0, stream>>>(job, target_of(task, out, refused)); \
        break;
        GK_QUANTIZED_TYPES(CASE)
    default:
        return cudaErrorInvalidValue;
    }
    return cudaGetLastError();
}
