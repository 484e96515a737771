/* mmq without tensor cores. */
#include "multiply/mmq_kernel.cuh"

mmq_kernel gk_mmq_dp4a_kernel(scaling weights)
{
    return kernel_for<dp4a_units, NARROWEST, WIDEST_DP4A>(weights);
}
