#include "encode/compensate.cuh"

cudaError_t gk_launch_codebook_search(const gk_encoding &encoding, const gk_search_buffers &buffers,
                                      cudaStream_t stream)
{
    switch (encoding.search) {
        GK_CODEBOOK_SEARCHES(GK_LAUNCH_SEARCH)
    default:
        return cudaErrorInvalidValue;
    }
}

cudaError_t gk_launch_codebook_compensation(const gk_encoding &encoding, const gk_compensate_buffers &buffers,
                                            cudaStream_t stream)
{
    switch (encoding.search) {
        GK_CODEBOOK_SEARCHES(GK_LAUNCH_COMPENSATION)
    default:
        return cudaErrorInvalidValue;
    }
}
