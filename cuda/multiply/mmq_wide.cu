/* mmq for many vectors, where scaling the dot products sets the pace. */
#include "multiply/mmq_kernel.cuh"

mmq_kernel gk_mmq_wide_kernel(scaling weights)
{
    return kernel_for<tensor_cores, 2 * WIDEST_NARROW, WIDEST>(weights);
}
