/* Hands a product to its family of kernels. */
#include "multiply/multiply.cuh"

#include "base/util.h"
#include "multiply/families.cuh"
#include "multiply/routes.cuh"

namespace
{

/* mmq takes about as long over an expert as mmvq does over so many routes. */
uint32_t most_routes_for_mmvq(const gpu_product &product)
{
    return has_short_rows(product) ? 1 : 5;
}

gk_kernel kernel_for(const gpu_product &product)
{
    bool is_mmq = product.kernel == GK_KERNEL_MMQ || product.kernel == GK_KERNEL_MMQ_DP4A;

    if (!product.top_k)
        return gk_chosen_kernel(&product);
    if (product.kernel == GK_KERNEL_AUTO)
        is_mmq = vectors_an_expert(product) > most_routes_for_mmvq(product);
    if (is_mmq && can_sort(product))
        return product.kernel == GK_KERNEL_AUTO ? GK_KERNEL_MMQ : product.kernel;
    return product.kernel == GK_KERNEL_DMMV ? GK_KERNEL_DMMV : GK_KERNEL_MMVQ;
}

} // namespace

size_t gk_multiply_scratch_bytes(const gpu_product &product)
{
    if (gk_takes_tiles(product.kernel))
        return gk_tiled_scratch_bytes(product);

    size_t for_mmq = product.top_k && !can_sort(product) ? 0 : gk_mmq_scratch_bytes(product);
    return GK_MAX(gk_mmvq_scratch_bytes(product), for_mmq);
}

cudaError_t gk_launch_multiply(const gpu_product &product, cudaStream_t stream)
{
    if (gk_takes_tiles(product.kernel))
        return gk_launch_tiled(product, stream);
    switch (kernel_for(product)) {
    case GK_KERNEL_DMMV:
        return gk_launch_dmmv(product, stream);
    case GK_KERNEL_MMVQ:
        return gk_launch_mmvq(product, stream);
    default:
        return gk_launch_mmq(product, stream);
    }
}
