/* mmq: a matrix times many vectors of Q8_1, in tiles. This file chooses the tiles and finishes split ones. */
#include "base/util.h"
#include "multiply/families.cuh"
#include "multiply/split.cuh"

namespace
{

/* Bounds the scratch for partial sums. It allows two on each of 192 processors. */
constexpr unsigned MOST_BLOCKS = 384;

/* A thread adds one row of a few vectors. */
constexpr unsigned ADDED_VECTORS = 8;

/* The first block to start inside a tile adds the partial sums of the one before, its own, and the rest. */
__global__ void __launch_bounds__(TILE_ROWS) add_partials(mmq_job job)
{
    uint32_t parts = job.vectors.width / ADDED_VECTORS, block = blockIdx.x / parts + 1;
    uint32_t first = blockIdx.x % parts * ADDED_VECTORS;
    uint32_t at = job.first_step_of(block), tile = at / job.steps, tile_start = tile * job.steps;
    tile_place place(job, job.whole_tiles + tile);
    float sums[ADDED_VECTORS] = {};
    auto add = [&](const float *partials) {
#pragma unroll
        for (unsigned v = 0; v < ADDED_VECTORS; v++)
            sums[v] += first + v < place.vectors.count ? partials[(first + v) * TILE_ROWS + threadIdx.x] : 0;
    };

    await_earlier_kernels();
    if (at == tile_start || job.first_step_of(block - 1) > tile_start || threadIdx.x >= place.rows)
        return;

    uint32_t row = place.first_row + threadIdx.x;
    float bias = job.output.bias_of(place.vectors.expert, row);
    add(job.partials_of(block - 1, true));
    add(job.partials_of(block, false));
    for (block++; job.first_step_of(block) < tile_start + job.steps; block++)
        add(job.partials_of(block, false));
#pragma unroll
    for (unsigned v = 0; v < ADDED_VECTORS; v++)
        if (first + v < place.vectors.count)
            job.output.store(place.vectors.first + first + v, row, sums[v] + bias);
}

/* Routed experts get room for twice their average, since a tile pays only for what it fills. */
unsigned width_for(const gpu_product &product, unsigned widest)
{
    size_t vectors = vectors_an_expert(product);
    unsigned width = product.top_k ? WIDEST_NARROW : NARROWEST;

    while (width < (product.top_k ? 2 * vectors : vectors) && width < widest)
        width *= 2;
    return width;
}

row_format format_of(const gk_product &product)
{
    const gk_type *type = product.type;
    uint32_t step_bytes = STEP_RUNS * GK_ACTIVATION_RUN / type->block_weights * type->block_bytes;
    bool aligned = (type->block_bytes | type->header_bytes) % 16 == 0;

    return { (uint32_t)gk_row_bytes(type, product.cols), product.cols / GK_ACTIVATION_RUN, type->header_bytes,
             step_bytes, (uint32_t)pieces_of(step_bytes + (aligned ? 0 : 15), 16) };
}

struct tiling {
    panel_shape shape;
    mmq_kernel kernel;
    unsigned shared_bytes, resident_blocks;
};

cudaError_t choose_tiling(const gpu_product &product, tiling *out)
{
    bool dp4a = product.kernel == GK_KERNEL_MMQ_DP4A;
    panel_shape shape = { STEP_RUNS, width_for(product, dp4a ? WIDEST_DP4A : WIDEST),
                          scaling_of(gk_id_of(product.type)) };
    int device, processors, most_shared, on_each;
    cudaFuncAttributes compiled;

    RETURN_IF_FAILED(cudaGetDevice(&device));
    RETURN_IF_FAILED(cudaFuncGetAttributes(&compiled, add_partials));
    RETURN_IF_FAILED(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device));
    RETURN_IF_FAILED(cudaDeviceGetAttribute(&most_shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));

    unsigned stage_bytes =
        compiled.ptxVersion >= FIRST_STAGED_PTX ? TILE_ROWS * format_of(product).stage_pieces * 16 : 0;
    unsigned weight_bytes = panel_at(shape.weights) + stage_bytes;
    /* The narrow tiles of every type fit every GPU. */
    while (weight_bytes + shape.bytes() > (unsigned)most_shared)
        shape.width /= 2;

    out->shape = shape;
    out->shared_bytes = weight_bytes + shape.bytes();
    if (dp4a)
        out->kernel = gk_mmq_dp4a_kernel(shape.weights);
    else if (shape.width <= WIDEST_NARROW)
        out->kernel = gk_mmq_narrow_kernel(shape.weights);
    else if (product.top_k)
        out->kernel = gk_mmq_routed_kernel(shape.weights);
    else
        out->kernel = gk_mmq_wide_kernel(shape.weights);
    /* Always the same value, since other threads may be launching this kernel at another width. */
    RETURN_IF_FAILED(
        cudaFuncSetAttribute(out->kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_shared));
    RETURN_IF_FAILED(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&on_each, out->kernel, TILE_THREADS,
                                                                   out->shared_bytes));
    out->resident_blocks = GK_MIN((unsigned)(processors * on_each), MOST_BLOCKS);
    return cudaSuccess;
}

} // namespace

size_t gk_mmq_scratch_bytes(const gpu_product &product)
{
    panel_shape shape = { STEP_RUNS, width_for(product, WIDEST), BULKIEST_SCALING };
    size_t partials = product.top_k ? 0 : (size_t)2 * MOST_BLOCKS * shape.width * TILE_ROWS;
    vector_tiling vectors = gk_tile_vectors(product, shape.width);

    /* Narrower tiles, as some GPUs need, can round a count of routes up by one of these at most. */
    vectors.most += vectors.is_sorted();
    return gk_sorting_bytes(product) + shape.count(product, vectors) * shape.bytes() +
           partials * sizeof(float);
}

cudaError_t gk_launch_mmq(const gpu_product &product, cudaStream_t stream)
{
    uint8_t *panels = product.scratch + gk_sorting_bytes(product);
    tiling tiles;
    mmq_job job;

    RETURN_IF_FAILED(choose_tiling(product, &tiles));
    job.weights = product.weights;
    job.panels = panels;
    job.output = output_of(product);
    job.vectors = gk_tile_vectors(product, tiles.shape.width);
    job.partials = (float *)(panels + tiles.shape.count(product, job.vectors) * tiles.shape.bytes());
    job.type = gk_id_of(product.type);
    job.row = format_of(product);
    job.steps = tiles.shape.steps(product);
    job.row_tiles = (uint32_t)pieces_of(product.rows, TILE_ROWS);

    size_t count = (size_t)job.vectors.most * job.row_tiles;
    job.blocks = (uint32_t)GK_MIN(tiles.resident_blocks, count * job.steps);
    size_t split_steps = product.top_k ? 0 : count % job.blocks * job.steps;
    if (count > INT32_MAX || split_steps > INT32_MAX)
        return cudaErrorInvalidConfiguration;
    job.whole_tiles = (uint32_t)(count - count % job.blocks);
    job.share = (uint32_t)(split_steps / job.blocks);
    job.longer_shares = (uint32_t)(split_steps % job.blocks);

    RETURN_IF_FAILED(gk_launch_sorting(product, job.vectors, stream));
    RETURN_IF_FAILED(gk_launch_panels(product, job.vectors, tiles.shape, panels, stream));
    RETURN_IF_FAILED(launch_chained(tiles.kernel, job, job.blocks, TILE_THREADS, tiles.shared_bytes, stream));
    if (!split_steps)
        return cudaSuccess;

    size_t adding_blocks = (job.blocks - 1) * (tiles.shape.width / ADDED_VECTORS);
    return launch_chained(add_partials, job, adding_blocks, TILE_ROWS, 0, stream);
}
