#include "tiled/wgmma_kernel.cuh"

tiled_kernel gk_tiled_wide_wgmma_kernel(gk_type_id type, unsigned width)
{
    return width == 128 ? wgmma_kernel_for<128>(type) : wgmma_kernel_for<256>(type);
}
