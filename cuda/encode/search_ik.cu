/* The searches of ik_llama.cpp's types, most of which take several passes: see row_search.h. */
#include "encode/compensate.cuh"

namespace
{

constexpr unsigned WARPS = GK_SEARCH_THREADS / WARP;

enum row_pass {
    CHOOSE_SCALE,
    FIT_SCALE
};

/* A warp a row. */
template <row_pass PASS>
__global__ void __launch_bounds__(GK_SEARCH_THREADS)
    pass_rows(gk_encoding encoding, gk_search_buffers buffers)
{
    uint32_t n = blockIdx.x * WARPS + threadIdx.x / WARP;

    if (n >= buffers.rows)
        return;
    if (PASS == CHOOSE_SCALE)
        gk_choose_row_scale(&encoding, gk_row_at(buffers, n));
    else
        gk_fit_row_scale(&encoding, gk_row_at(buffers, n));
}

template <row_pass PASS>
cudaError_t launch_rows(const gk_encoding &encoding, const gk_search_buffers &buffers, cudaStream_t stream)
{
    pass_rows<PASS><<<(buffers.rows + WARPS - 1) / WARPS, GK_SEARCH_THREADS, 0, stream>>>(encoding, buffers);
    return cudaGetLastError();
}

/* A warp a sub-block. A block of weights has twice as many as a block of threads takes. */
template <int WIDTH>
__global__ void __launch_bounds__(GK_SEARCH_THREADS)
    search_trellis(gk_encoding encoding, gk_search_buffers buffers, const gk_trellis_book *book)
{
    uint32_t at = (blockIdx.x * WARPS + threadIdx.x / WARP) * 32;
    gk_trellis_job job = { buffers.weights + at, buffers.emphasis + at, buffers.codes + at,
                           buffers.groups + at / GK_GROUP_WEIGHTS, book };

    gk_search_trellis(WIDTH, &encoding, &job);
}

cudaError_t launch_trellis(const gk_encoding &encoding, const gk_search_buffers &buffers,
                           const gk_trellis_book *book, cudaStream_t stream)
{
    auto kernel = encoding.trellis.width == 8 ? search_trellis<8> : search_trellis<4>;

    kernel<<<buffers.rows * buffers.cols / 32 / WARPS, GK_SEARCH_THREADS, 0, stream>>>(encoding, buffers,
                                                                                       book);
    return cudaGetLastError();
}

cudaError_t launch_blocks(const gk_encoding &encoding, const gk_search_buffers &buffers, cudaStream_t stream)
{
    switch (encoding.search) {
        GK_IK_SEARCHES(GK_LAUNCH_SEARCH)
    default:
        return cudaErrorInvalidValue;
    }
}

} // namespace

cudaError_t gk_launch_ik_search(const gk_encoding &encoding, gk_search_buffers buffers,
                                const gk_trellis_book *book, cudaStream_t stream)
{
    RETURN_IF_FAILED(launch_blocks(encoding, buffers, stream));
    if (encoding.search == GK_SEARCH_TABLE_16X16)
        return cudaSuccess;
    buffers.has_row_scale = true;
    RETURN_IF_FAILED(launch_rows<CHOOSE_SCALE>(encoding, buffers, stream));
    if (encoding.trellis.width)
        RETURN_IF_FAILED(launch_trellis(encoding, buffers, book, stream));
    else
        RETURN_IF_FAILED(launch_blocks(encoding, buffers, stream));
    return launch_rows<FIT_SCALE>(encoding, buffers, stream);
}

cudaError_t gk_launch_ik_compensation(const gk_encoding &encoding, const gk_compensate_buffers &buffers,
                                      cudaStream_t stream)
{
    switch (encoding.search) {
        GK_IK_SEARCHES(GK_LAUNCH_COMPENSATION)
    default:
        return cudaErrorInvalidValue;
    }
}
