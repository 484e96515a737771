/* Weights as the Q8_1 kernels take them: a run of 32, which is two groups. */
#ifndef GK_CUDA_MULTIPLY_RUNS_CUH
#define GK_CUDA_MULTIPLY_RUNS_CUH

#include "codec/activations.h"
#include "codec/unpack.h"

constexpr unsigned RUN_GROUPS = GK_ACTIVATION_RUN / GK_GROUP_WEIGHTS;

/* How a type's weights are scaled, which is all that the arithmetic of a product knows of it.
 * A span is the part of a run that shares one scale: all of it, or one group. */
struct scaling {
    unsigned spans; /* in a run */
    bool offset;
};

constexpr scaling BULKIEST_SCALING = { RUN_GROUPS, true };

__host__ __device__ constexpr scaling scaling_of(gk_type_id type)
{
#define SCALING(name, codec, id, weights, bytes, header, span, middle, ...) \
    if (type == GK_TYPE_##name)                                             \
        return { GK_ACTIVATION_RUN / (span), (middle) != 0 };
    GK_QUANTIZED_TYPES(SCALING)
#undef SCALING
    return {};
}

/* Stops nvcc from working out the whole of an address again at each use, multiplications and all. */
__device__ __forceinline__ const uint8_t *opaque_address(const uint8_t *in_global_memory)
{
    asm("" : "+l"(in_global_memory));
    __builtin_assume(__isGlobal(in_global_memory));
    return in_global_memory;
}

template <gk_type_id TYPE> __device__ __forceinline__ unsigned runs_in_block()
{
    return gk_packing_of(TYPE).block_groups / RUN_GROUPS;
}

/* The block that holds run RUN of ROW. */
template <gk_type_id TYPE> __device__ __forceinline__ gk_block block_of_run(const uint8_t *row, uint32_t run)
{
    gk_block block = gk_block_at(TYPE, row, run / runs_in_block<TYPE>());

    block.bytes = opaque_address(block.bytes);
    return block;
}

/* Put this way, the compiler sees what the two groups have in common. */
template <gk_type_id TYPE>
__device__ __forceinline__ void unpack_run(gk_block block, uint32_t run, gk_group (&out)[RUN_GROUPS])
{
    unsigned first = run % runs_in_block<TYPE>() * RUN_GROUPS;

    out[0] = gk_unpack_block(TYPE, block, first);
    out[1] = gk_unpack_block(TYPE, block, first | 1);
}

#endif
