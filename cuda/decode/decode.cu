/* Any type to a float type. The arithmetic is cheap, so these kernels are about moving bytes well. */
#include "decode/store.cuh"

namespace
{

/* A thread a group. Lanes past the end repeat the last group, so that the warp stays together. */
template <gk_type_id TYPE>
__global__ void __launch_bounds__(THREADS)
    decode_groups(const uint8_t *__restrict__ in, uint32_t groups, uint32_t row_groups, target to)
{
    gk_packing packing = gk_packing_of(TYPE);
    uint32_t index = blockIdx.x * THREADS + threadIdx.x, first = index / WARP * WARP;

    if (first >= groups)
        return;
    index = min(index, groups - 1);

    /* Rows without headers run on as one, which saves a division. */
    uint32_t row = packing.header_bytes ? index / row_groups : 0;
    gk_group group =
        gk_unpack(TYPE, in + row * gk_packing_row_bytes(packing, row_groups), index - row * row_groups);
    store_groups(to, group, first, min(WARP, groups - first));
}

template <typename T, int COUNT> struct alignas(sizeof(T) * COUNT > 16 ? 16 : sizeof(T) * COUNT) run_of {
    T at[COUNT];
};

template <gk_type_id TYPE> struct plain {
    using stored = uint16_t;
    static __device__ float widen(uint16_t bits, gk_type_id)
    {
        return TYPE == GK_TYPE_F16 ? gk_from_f16(bits) : gk_from_bf16(bits);
    }
};

template <> struct plain<GK_TYPE_F32> {
    using stored = float;
    static __device__ float widen(float value, gk_type_id)
    {
        return value;
    }
};

template <> struct plain<GK_TYPE_F64> {
    using stored = double;
    static __device__ float widen(double value, gk_type_id target)
    {
        return gk_from_f64(value, target);
    }
};

/* Converts run INDEX of COUNT weights. */
template <gk_type_id TYPE, int COUNT>
__device__ __forceinline__ void convert_run(const run_of<typename plain<TYPE>::stored, COUNT> &stored,
                                            size_t index, const target &to)
{
    run_of<float, COUNT> values;

#pragma unroll
    for (int n = 0; n < COUNT; n++)
        values.at[n] = plain<TYPE>::widen(stored.at[n], to.type);
    scale_and_check(to, values.at);
    if (to.type == GK_TYPE_F32) {
        ((run_of<float, COUNT> *)to.out)[index] = values;
    } else if (to.type == GK_TYPE_F64) {
#pragma unroll
        for (int n = 0; n < COUNT; n++)
            ((double *)to.out)[index * COUNT + n] = values.at[n];
    } else if (to.type != GK_TYPE_NONE) {
        run_of<uint16_t, COUNT> halves;
#pragma unroll
        for (int n = 0; n < COUNT; n++)
            halves.at[n] = to.type == GK_TYPE_F16 ? gk_to_f16(values.at[n]) : gk_to_bf16(values.at[n]);
        ((run_of<uint16_t, COUNT> *)to.out)[index] = halves;
    }
}

constexpr int RUN = 4, RUNS = GK_GROUP_WEIGHTS / RUN;

/* A thread takes four runs of four weights, a block's width apart, and loads all before it uses any. */
template <gk_type_id TYPE>
__global__ void __launch_bounds__(THREADS)
    convert_plain(const uint8_t *__restrict__ in, size_t weights, target to)
{
    using stored = typename plain<TYPE>::stored;
    size_t first = (size_t)blockIdx.x * THREADS * RUNS + threadIdx.x, whole_runs = weights / RUN;
    run_of<stored, RUN> runs[RUNS];

#pragma unroll
    for (int r = 0; r < RUNS; r++)
        if (first + r * THREADS < whole_runs)
            runs[r] = ((const run_of<stored, RUN> *)in)[first + r * THREADS];
#pragma unroll
    for (int r = 0; r < RUNS; r++)
        if (first + r * THREADS < whole_runs)
            convert_run<TYPE>(runs[r], first + r * THREADS, to);

    size_t leftover = whole_runs * RUN + first;
    if (leftover < weights)
        convert_run<TYPE>(((const run_of<stored, 1> *)in)[leftover], leftover, to);
}

} // namespace

cudaError_t gk_launch_decode(const gk_task &task, const uint8_t *in, uint8_t *out, uint32_t *refused,
                             cudaStream_t stream)
{
    size_t weights = (size_t)task.rows * task.cols;
    unsigned blocks = (unsigned)pieces_of(weights, THREADS * GK_GROUP_WEIGHTS);
    target to = target_of(task, out, refused);

    switch (gk_id_of(task.from)) {
#define PLAIN(name, ...)                                                                \
    case GK_TYPE_##name:                                                                \
        convert_plain<GK_TYPE_##name><<<blocks, THREADS, 0, stream>>>(in, weights, to); \
        break;
#define QUANTIZED(name, ...)                                                               \
    case GK_TYPE_##name:                                                                   \
        decode_groups<GK_TYPE_##name><<<blocks, THREADS, 0, stream>>>(                     \
            in, (uint32_t)(weights / GK_GROUP_WEIGHTS), task.cols / GK_GROUP_WEIGHTS, to); \
        break;
        GK_FLOAT_TYPES(PLAIN)
        GK_QUANTIZED_TYPES(QUANTIZED)
    default:
        return cudaErrorInvalidValue;
    }
    return cudaGetLastError();
}

cudaError_t gk_probe_kernels()
{
    cudaFuncAttributes attributes;

    return cudaFuncGetAttributes(&attributes, convert_plain<GK_TYPE_F32>);
}
