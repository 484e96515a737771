/* mmq for few vectors, where unpacking sets the pace: few accumulators leave it the registers. */
#include "multiply/mmq_kernel.cuh"

mmq_kernel gk_mmq_narrow_kernel(scaling weights)
{
    return kernel_for<tensor_cores, NARROWEST, WIDEST_NARROW>(weights);
}
