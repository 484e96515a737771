/* Rounds activations to Q8_1, and lays them out in panels. */
#include "multiply/activations.cuh"

namespace
{

constexpr unsigned THREADS = 128;

struct panels_job {
    const uint8_t *activations;
    uint8_t *panels;
    gk_type_id type;
    panel_shape shape;
    vector_tiling vectors;
    uint32_t row_groups, steps;
};

/* A thread a group, so that neighbouring lanes share a run. Panels hold whole warps. */
__global__ void __launch_bounds__(THREADS) fill_panels(panels_job job)
{
    panel_shape shape = job.shape;
    unsigned row_threads = shape.runs * RUN_GROUPS, panel_threads = row_threads * shape.width;
    size_t thread = (size_t)blockIdx.x * THREADS + threadIdx.x;
    uint32_t panel = (uint32_t)(thread >> __popc(panel_threads - 1)), within = thread & (panel_threads - 1);
    unsigned column = within / row_threads, run = within % row_threads / RUN_GROUPS,
             half = within % RUN_GROUPS;
    uint32_t group = panel % job.steps * row_threads + within % row_threads;
    float values[GK_GROUP_WEIGHTS] = {}, largest = 0;
    vector_tile tile = job.vectors.await_tile(panel / job.steps);
    if (__all_sync(ALL_LANES, column >= tile.count))
        return;
    if (column < tile.count && group < job.row_groups)
        load_activations(values, job.type, job.activations,
                         (size_t)job.vectors.input_of(tile.first + column) * job.row_groups + group);
#pragma unroll
    for (float value : values)
        largest = fmaxf(largest, fabsf(value));

    gk_activation_scale by = gk_activation_scale_of(fmaxf(largest, __shfl_xor_sync(ALL_LANES, largest, 1)));
    uint32_t words[4] = {};
    int sum = 0;
#pragma unroll
    for (int n = 0; n < GK_GROUP_WEIGHTS; n++) {
        int code = __float2int_rn(values[n] * by.inverse);
        words[n / 4] |= (uint32_t)(code & 255) << 8 * (n % 4);
        sum += code;
    }
    if (shape.weights.spans == 1)
        sum += __shfl_xor_sync(ALL_LANES, sum, 1);
    if (column >= tile.count)
        return;

    shape.width = job.vectors.fitted_width(tile);

    uint8_t *out = job.panels + (size_t)panel * job.shape.bytes();
    unsigned slot = (half * shape.runs + run) * shape.width + column;
    ((uint4 *)out)[slot] = make_uint4(words[0], words[1], words[2], words[3]);
    if (half == 0)
        ((float *)(out + shape.scales_at()))[slot] = by.scale;
    if (shape.weights.offset && half < shape.weights.spans)
        ((float *)(out + shape.sums_at()))[slot] = by.scale * (float)sum;
}

} // namespace

cudaError_t gk_launch_panels(const gpu_product &product, const vector_tiling &vectors, panel_shape shape,
                             uint8_t *panels, cudaStream_t stream)
{
    size_t count = shape.count(product, vectors);
    panels_job job = { product.activations,
                       panels,
                       gk_id_of(product.activation_type),
                       shape,
                       vectors,
                       product.cols / GK_GROUP_WEIGHTS,
                       shape.steps(product) };

    return launch_chained(fill_panels, job, pieces_of(count * shape.runs * RUN_GROUPS * shape.width, THREADS),
                          THREADS, 0, stream);
}
