/* dmmv: a matrix times a vector of floats, decoding the weights on the way. */
#include "multiply/families.cuh"
#include "multiply/vectors.cuh"

namespace
{

/* Two rows halve the loads of activations, which are several times as large as the weights. */
constexpr unsigned ROWS = 2;
using share = warp_share<ROWS, 1>;

template <gk_type_id TYPE> __global__ void __launch_bounds__(VECTOR_THREADS) dmmv(vectors_job job)
{
    share mine(job);
    float sums[ROWS] = {};

    await_earlier_kernels();
#pragma unroll 1
    for (uint32_t group = threadIdx.x % WARP; group < mine.row_groups; group += WARP) {
        float values[GK_GROUP_WEIGHTS];

        load_activations(values, job.activation_type, job.activations,
                         (size_t)mine.first_input * job.row_groups + group);
#pragma unroll
        for (unsigned r = 0; r < ROWS; r++) {
            gk_group weights = gk_unpack(TYPE, mine.row[r], group);
#pragma unroll
            for (int n = 0; n < GK_GROUP_WEIGHTS; n++)
                sums[r] = fmaf(fmaf(weights.scale, (float)gk_code_at(weights.codes, n), -weights.offset),
                               values[n], sums[r]);
        }
    }
    mine.store(job, sums);
}

} // namespace

cudaError_t gk_launch_dmmv(const gpu_product &product, cudaStream_t stream)
{
    switch (gk_id_of(product.type)) {
#define CASE(name, ...)  \
    case GK_TYPE_##name: \
        return share::launch(dmmv<GK_TYPE_##name>, product, product.activations, stream);
        GK_QUANTIZED_TYPES(CASE)
    default:
        return cudaErrorInvalidValue;
    }
}
