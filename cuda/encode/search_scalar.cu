#include "encode/compensate.cuh"

cudaError_t gk_launch_scalar_search(const gk_encoding &encoding, const gk_search_buffers &buffers,
                                    cudaStream_t stream)
{
    switch (encoding.search) {
        GK_SCALAR_SEARCHES(GK_LAUNCH_SEARCH)
    default:
        return cudaErrorInvalidValue;
    }
}

cudaError_t gk_launch_scalar_compensation(const gk_encoding &encoding, const gk_compensate_buffers &buffers,
                                          cudaStream_t stream)
{
    switch (encoding.search) {
        GK_SCALAR_SEARCHES(GK_LAUNCH_COMPENSATION)
        GK_LAUNCH_COMPENSATION(FLAT_ROW, EVEN, )
    default:
        return cudaErrorInvalidValue;
    }
}
