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

/* The first block to start inside a tile adds its partial sums, and those of the blocks after it. */
__global__ void __launch_bounds__(TILE_ROWS) add_partials(mmq_job job)
{
    uint32_t parts = job.width / ADDED_VECTORS, block = blockIdx.x / parts + 1;
    uint32_t first = blockIdx.x % parts * ADDED_VECTORS;
    uint32_t at = job.first_step_of(block), tile = at / job.steps, tile_start = tile * job.steps;
    tile_place place(job, job.whole_tiles + tile);
    float *out = place.out(job) + (size_t)first * job.rows + threadIdx.x, sums[ADDED_VECTORS];

    await_earlier_kernels();
    if (at == tile_start || job.first_step_of(block - 1) > tile_start || threadIdx.x >= place.rows)
        return;
#pragma unroll
    for (unsigned v = 0; v < ADDED_VECTORS; v++)
        sums[v] = first + v < place.vectors ? out[(size_t)v * job.rows] : 0;
    for (; job.first_step_of(block) < tile_start + job.steps; block++) {
        const float *partial = job.partials + ((size_t)block * job.width + first) * TILE_ROWS + threadIdx.x;
#pragma unroll
        for (unsigned v = 0; v < ADDED_VECTORS; v++)
            sums[v] += first + v < place.vectors ? partial[v * TILE_ROWS] : 0;
    }
#pragma unroll
    for (unsigned v = 0; v < ADDED_VECTORS; v++)
        if (first + v < place.vectors)
            out[(size_t)v * job.rows] = sums[v];
}

unsigned width_for(uint32_t batch, unsigned widest)
{
    unsigned width = NARROWEST;

    while (width < batch && width < widest)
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

cudaError_t choose_tiling(const gk_product &product, tiling *out)
{
    bool dp4a = product.kernel == GK_KERNEL_MMQ_DP4A;
    panel_shape shape = { STEP_RUNS, width_for(product.batch, dp4a ? WIDEST_DP4A : WIDEST),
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

size_t gk_mmq_scratch_bytes(const gk_product &product)
{
    panel_shape shape = { STEP_RUNS, width_for(product.batch, WIDEST), BULKIEST_SCALING };

    return shape.count(product) * shape.bytes() +
           (size_t)MOST_BLOCKS * shape.width * TILE_ROWS * sizeof(float);
}

cudaError_t gk_launch_mmq(const gk_product &product, const gk_product_buffers &buffers, cudaStream_t stream)
{
    tiling tiles;
    mmq_job job;

    RETURN_IF_FAILED(choose_tiling(product, &tiles));
    job.weights = buffers.weights;
    job.panels = buffers.scratch;
    job.out = buffers.out;
    job.partials = (float *)(buffers.scratch + tiles.shape.count(product) * tiles.shape.bytes());
    job.type = gk_id_of(product.type);
    job.row = format_of(product);
    job.rows = product.rows;
    job.batch = product.batch;
    job.width = tiles.shape.width;
    job.steps = tiles.shape.steps(product);
    job.row_tiles = (uint32_t)pieces_of(product.rows, TILE_ROWS);
    job.vector_tiles = tiles.shape.vector_tiles(product);

    size_t count = (size_t)product.experts * job.row_tiles * job.vector_tiles;
    job.blocks = (uint32_t)GK_MIN(tiles.resident_blocks, count * job.steps);
    size_t split_steps = count % job.blocks * job.steps;
    if (count > INT32_MAX || split_steps > INT32_MAX)
        return cudaErrorInvalidConfiguration;
    job.whole_tiles = (uint32_t)(count - count % job.blocks);
    job.share = (uint32_t)(split_steps / job.blocks);
    job.longer_shares = (uint32_t)(split_steps % job.blocks);

    RETURN_IF_FAILED(gk_launch_panels(product, tiles.shape, buffers.activations, buffers.scratch, stream));
    RETURN_IF_FAILED(launch_chained(tiles.kernel, job, job.blocks, TILE_THREADS, tiles.shared_bytes, stream));
    if (!split_steps)
        return cudaSuccess;

    size_t adding_blocks = (job.blocks - 1) * (job.width / ADDED_VECTORS);
    return launch_chained(add_partials, job, adding_blocks, TILE_ROWS, 0, stream);
}
