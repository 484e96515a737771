/* mmvq: a matrix times up to 8 vectors of Q8_1, with dp4a. In a step, each lane takes one run of each row. */
#include "multiply/families.cuh"
#include "multiply/vectors.cuh"

namespace
{

constexpr unsigned MOST_VECTORS = 8;

__host__ __device__ constexpr panel_shape shape_for(gk_type_id type)
{
    return { WARP, 1, scaling_of(type) };
}

template <gk_type_id TYPE, unsigned ROWS>
__device__ __forceinline__ void prefetch_run(const uint8_t *const (&rows)[ROWS], uint32_t run)
{
    gk_packing packing = gk_packing_of(TYPE);
    size_t at =
        packing.header_bytes + (size_t)run * packing.block_bytes / (packing.block_groups / RUN_GROUPS);

#pragma unroll
    for (const uint8_t *row : rows)
        prefetch(row + at);
}

/* Adds the products of a run of each row with this lane's run of PANEL. */
template <gk_type_id TYPE, unsigned ROWS>
__device__ __forceinline__ void multiply_run(const gk_group (&weights)[ROWS][RUN_GROUPS],
                                             const uint8_t *panel, float *sums)
{
    constexpr panel_shape SHAPE = shape_for(TYPE);
    constexpr unsigned SPANS = SHAPE.weights.spans, SPAN_GROUPS = RUN_GROUPS / SPANS;
    unsigned lane = threadIdx.x % WARP;
    uint4 codes[RUN_GROUPS] = { ((const uint4 *)panel)[lane], ((const uint4 *)panel)[WARP + lane] };
    float scale = ((const float *)(panel + SHAPE.scales_at()))[lane];

#pragma unroll
    for (unsigned r = 0; r < ROWS; r++) {
        float unscaled = 0;
#pragma unroll
        for (unsigned span = 0; span < SPANS; span++) {
            int dot = 0;
#pragma unroll
            for (unsigned group = span; group < span + SPAN_GROUPS; group++)
                dot = dot_group(weights[r][group].codes, codes[group], dot);
            unscaled = span ? fmaf(weights[r][span].scale, (float)dot, unscaled)
                            : weights[r][span].scale * (float)dot;
        }
        sums[r] = fmaf(unscaled, scale, sums[r]);
    }
#pragma unroll
    for (unsigned span = 0; SHAPE.weights.offset && span < SPANS; span++) {
        float total = ((const float *)(panel + SHAPE.sums_at()))[span * WARP + lane];
#pragma unroll
        for (unsigned r = 0; r < ROWS; r++)
            sums[r] = fmaf(-weights[r][span].offset, total, sums[r]);
    }
}

/* BLOCKS of it are to fit a processor at once. */
template <gk_type_id TYPE, unsigned ROWS, unsigned VECTORS, unsigned BLOCKS>
__global__ void __launch_bounds__(VECTOR_THREADS, BLOCKS) mmvq(vectors_job job)
{
    constexpr unsigned PANEL_BYTES = shape_for(TYPE).bytes();
    warp_share<ROWS, VECTORS> mine(job);
    uint32_t lane = threadIdx.x % WARP, runs = mine.row_groups / RUN_GROUPS;
    size_t vector_bytes = (size_t)((runs + WARP - 1) / WARP) * PANEL_BYTES;
    const uint8_t *panel = job.activations + mine.first_input * vector_bytes;
    float sums[VECTORS * ROWS] = {};

    if (lane < runs)
        prefetch_run<TYPE>(mine.row, lane);
    await_earlier_kernels();
#pragma unroll 1
    for (uint32_t step = 0; step * WARP + lane < runs; step++, panel += PANEL_BYTES) {
        uint32_t run = step * WARP + lane;
        gk_group weights[ROWS][RUN_GROUPS];

        /* One step ahead: further is slower. */
        if (run + WARP < runs)
            prefetch_run<TYPE>(mine.row, run + WARP);
#pragma unroll
        for (unsigned r = 0; r < ROWS; r++)
            unpack_run<TYPE>(block_of_run<TYPE>(mine.row[r], run), run, weights[r]);
#pragma unroll
        for (unsigned vector = 0; vector < VECTORS; vector++)
            if (vector == 0 || vector < mine.vectors)
                multiply_run<TYPE>(weights, panel + vector * vector_bytes, sums + vector * ROWS);
    }
    mine.store(job, sums);
}

template <gk_type_id TYPE, unsigned ROWS, unsigned VECTORS, unsigned BLOCKS>
cudaError_t launch(const gpu_product &product, const vector_tiling &sorted, cudaStream_t stream)
{
    return warp_share<ROWS, VECTORS>::launch(mmvq<TYPE, ROWS, VECTORS, BLOCKS>, product,
                                             product.scratch + gk_sorting_bytes(product), stream, sorted);
}

/* More vectors take more rows, which share the loads of their activations. So do routed experts with short
 * rows, whose blocks would else end faster than the GPU can start them. */
template <gk_type_id TYPE>
cudaError_t launch_for(const gpu_product &product, const vector_tiling &sorted, cudaStream_t stream)
{
    if (sorted.is_sorted() || vector_sets(product).batch > 1)
        return launch<TYPE, 4, MOST_VECTORS, 4>(product, sorted, stream);
    if (product.top_k && has_short_rows(product))
        return launch<TYPE, 4, 1, 8>(product, sorted, stream);
    return launch<TYPE, 2, 1, 8>(product, sorted, stream);
}

/* Sorting pays once many routes share an expert. Plain products, and routes that go alone, get no tiling. */
vector_tiling sorting_of(const gpu_product &product)
{
    bool is_shared = product.output_vectors() >= (size_t)product.experts * (has_short_rows(product) ? 2 : 1);

    return product.top_k && is_shared && can_sort(product) ? gk_tile_vectors(product, MOST_VECTORS)
                                                           : vector_tiling{};
}

/* Unless routes are sorted, a vector is rounded once for all its experts. */
vector_tiling inputs_of(gpu_product product, const vector_tiling &sorted)
{
    if (sorted.is_sorted())
        return sorted.singly(product.output_vectors());
    if (product.top_k)
        product.experts = 1, product.top_k = 0;
    return gk_tile_vectors(product, 1);
}

} // namespace

size_t gk_mmvq_scratch_bytes(const gpu_product &product)
{
    panel_shape shape = { WARP, 1, BULKIEST_SCALING };

    return gk_sorting_bytes(product) +
           shape.count(product, inputs_of(product, sorting_of(product))) * shape.bytes();
}

cudaError_t gk_launch_mmvq(const gpu_product &product, cudaStream_t stream)
{
    gk_type_id type = gk_id_of(product.type);
    vector_tiling sorted = sorting_of(product);

    RETURN_IF_FAILED(gk_launch_sorting(product, sorted, stream));
    RETURN_IF_FAILED(gk_launch_panels(product, inputs_of(product, sorted), shape_for(type),
                                      product.scratch + gk_sorting_bytes(product), stream));
    switch (type) {
#define CASE(name, ...)  \
    case GK_TYPE_##name: \
        return launch_for<GK_TYPE_##name>(product, sorted, stream);
        GK_QUANTIZED_TYPES(CASE)
    default:
        return cudaErrorInvalidValue;
    }
}
