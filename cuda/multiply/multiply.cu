/* Hands a product to its family of kernels. */
#include "base/util.h"
#include "multiply/families.cuh"

size_t gk_multiply_scratch_bytes(const gk_product &product)
{
    if (gk_takes_tiles(product.kernel))
        return gk_tiled_scratch_bytes(product);
    return GK_MAX(gk_mmvq_scratch_bytes(product), gk_mmq_scratch_bytes(product));
}

cudaError_t gk_launch_multiply(const gk_product &product, const gk_product_buffers &buffers,
                               cudaStream_t stream)
{
    if (gk_takes_tiles(product.kernel))
        return gk_launch_tiled(product, buffers, stream);
    switch (gk_chosen_kernel(&product)) {
    case GK_KERNEL_DMMV:
        return gk_launch_dmmv(product, buffers, stream);
    case GK_KERNEL_MMVQ:
        return gk_launch_mmvq(product, buffers, stream);
    default:
        return gk_launch_mmq(product, buffers, stream);
    }
}
