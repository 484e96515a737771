/* mmq for experts with many routes. Their counts differ much, so each tile has a width of its own. */
#include "multiply/mmq_kernel.cuh"

mmq_kernel gk_mmq_routed_kernel(scaling weights)
{
    return kernel_for<tensor_cores, NARROWEST, WIDEST>(weights);
}
