#include "tiled/wgmma_kernel.cuh"

tiled_kernel gk_tiled_narrow_wgmma_kernel(gk_type_id type, unsigned width)
{
    return width == 16   ? wgmma_kernel_for<16>(type)
           : width == 32 ? wgmma_kernel_for<32>(type)
                         : wgmma_kernel_for<64>(type);
}
