/* Products on tiles: chooses the kernel and its shape, and adds up the parts of a split one. */
#include "base/util.h"
#include "multiply/families.cuh"
#include "tiled/fragments.cuh"

namespace
{

/* These bound the scratch for the parts, and a step's number times a split's. */
constexpr unsigned MOST_SPLIT_ITEMS = 384, MOST_SPLITS = 32;

/* In steps: what it costs to start and end an item, and to add the parts. */
constexpr unsigned ITEM_COST = 1, SPLIT_COST = 3;

constexpr unsigned ADDING_THREADS = 256;

__global__ void __launch_bounds__(ADDING_THREADS) add_parts(tiled_job job)
{
    size_t outputs = (size_t)job.experts * job.batch * job.rows,
           at = (size_t)blockIdx.x * ADDING_THREADS + threadIdx.x;
    float sum = 0;

    await_earlier_kernels();
    if (at >= outputs)
        return;
#pragma unroll 4
    for (uint32_t split = 0; split < job.splits; split++)
        sum += job.parts[split * outputs + at];
    job.out[at] = sum;
}

cudaError_t examine_gpu(gpu_traits *gpu)
{
    int device, major;
    cudaFuncAttributes compiled;
    cudaError_t failure;

    if ((failure = cudaGetDevice(&device)) || (failure = cudaFuncGetAttributes(&compiled, add_parts)) ||
        (failure = cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device)) ||
        (failure = cudaDeviceGetAttribute(&gpu->processors, cudaDevAttrMultiProcessorCount, device)) ||
        (failure =
             cudaDeviceGetAttribute(&gpu->most_shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, device)))
        return failure;
    gpu->best = compiled.ptxVersion >= 80 ? GK_KERNEL_TILE_MMA : GK_KERNEL_TILE_FMA;
#ifdef HAVE_WGMMA
    if (major == 9)
        gpu->best = GK_KERNEL_TILE_WGMMA;
#endif
    return cudaSuccess;
}

unsigned width_for(uint32_t batch)
{
    unsigned width = NARROWEST_WGMMA;

    while (width < batch && width < WIDEST_WGMMA)
        width *= 2;
    return width;
}

size_t panel_bytes(const gk_product &product, unsigned width)
{
    return product.experts * gk_round_up(product.batch, width) * pieces_of(product.cols, GK_TILE_COLS) *
           ROUNDS * PANEL_LINE;
}

/* Chooses the number of splits for BLOCKS at a time, and returns the steps that the product then takes. */
size_t share_out(tiled_job *job, unsigned width, size_t blocks)
{
    job->width = width;
    job->vector_tiles = (uint32_t)pieces_of(job->batch, width);

    size_t tiles = (size_t)job->experts * job->row_tiles * job->vector_tiles, least = SIZE_MAX;
    size_t most_splits = GK_MIN(GK_MIN(job->steps, MOST_SPLITS), GK_MAX(MOST_SPLIT_ITEMS / tiles, 1));
    for (uint32_t splits = 1; splits <= most_splits; splits++) {
        size_t cost = pieces_of(tiles * splits, blocks) * (pieces_of(job->steps, splits) + ITEM_COST) +
                      (splits > 1 ? SPLIT_COST : 0);
        if (cost < least)
            least = cost, job->splits = splits;
    }
    job->items = (uint32_t)GK_MIN(tiles * job->splits, UINT32_MAX);
    return least;
}

struct launch {
    tiled_kernel kernel;
    unsigned blocks, threads, shared_bytes;
};

launch plan_mma(tiled_job *job, const gpu_traits &gpu)
{
    share_out(job, job->batch <= NARROW_MMA ? NARROW_MMA : WIDE_MMA, 2 * (size_t)gpu.processors);
    return { gk_tiled_mma_kernel(job->width), job->items, MMA_THREADS,
             ROUNDS * job->width * PANEL_LINE + BANDS * job->tile_bytes };
}

#ifdef HAVE_WGMMA
constexpr unsigned MOST_PANEL_STAGES = 6;

/* The widest items unpack the least, but half as wide may fill the GPU, or the last item, better. */
unsigned choose_width(tiled_job job, size_t blocks)
{
    unsigned width = width_for(job.batch);

    if (width == WIDEST_WGMMA && 5 * share_out(&job, width / 2, blocks) < 9 * share_out(&job, width, blocks))
        return width / 2;
    return width;
}

/* Panels come from the L2 cache, which a few stages hide. The rest is for tiles, from memory. */
launch plan_wgmma(tiled_job *job, const gpu_traits &gpu)
{
    share_out(job, choose_width(*job, (size_t)gpu.processors), (size_t)gpu.processors);

    unsigned panel_stage = rounds_in_stage(job->width) * job->width * PANEL_LINE,
             tile_stage = BANDS * job->tile_bytes;
    unsigned room = (unsigned)gpu.most_shared - PANEL_ALIGNMENT;
    job->panel_stages = GK_MIN(MOST_PANEL_STAGES, (room - 2 * tile_stage) / panel_stage);
    job->tile_stages = GK_MIN(MOST_STAGES, (room - job->panel_stages * panel_stage) / tile_stage);
    return { job->width <= WIDEST_NARROW_WGMMA ? gk_tiled_narrow_wgmma_kernel(job->type, job->width)
                                               : gk_tiled_wide_wgmma_kernel(job->type, job->width),
             GK_MIN(job->items, (unsigned)gpu.processors), WGMMA_THREADS,
             PANEL_ALIGNMENT + job->panel_stages * panel_stage + job->tile_stages * tile_stage };
}
#else
constexpr auto plan_wgmma = plan_mma;
#endif

/* That kernel unpacks fastest, but each of its blocks reads all the activations, and as they are stored. */
bool counts_as_few(const tiled_job &job, gk_kernel rival)
{
    size_t activations = (size_t)job.batch * job.cols;

    if (rival == GK_KERNEL_TILE_WGMMA && !unpacks_slowly(job.type))
        return job.batch <= 4 || (job.batch <= 8 && activations <= 65536);
    return job.batch <= 4 || (job.batch <= MOST_FEW && activations <= 131072);
}

tiled_job job_of(const gk_product &product, const gk_product_buffers &buffers)
{
    tiled_job job = {};

    job.weights = buffers.weights;
    job.activations = buffers.activations;
    job.panels = buffers.scratch;
    job.out = buffers.out;
    job.type = gk_id_of(product.type);
    job.activation_type = gk_id_of(product.activation_type);
    job.tiling = gk_tiling_of(product.type);
    job.tile_bytes = GK_TILE_ROWS * job.tiling.blocks * job.tiling.block_bytes;
    job.shortfall = shortfall_of(job.type);
    job.row_bytes = gk_row_bytes(product.type, product.cols);
    job.rows = product.rows;
    job.cols = product.cols;
    job.batch = product.batch;
    job.experts = product.experts;
    job.steps = (uint32_t)pieces_of(product.cols, GK_TILE_COLS);
    job.row_tiles = (uint32_t)pieces_of(product.rows, ITEM_ROWS);
    return job;
}

} // namespace

size_t gk_tiled_scratch_bytes(const gk_product &product)
{
    return panel_bytes(product, GK_MAX(width_for(product.batch), NARROW_MMA)) +
           sizeof(float) * MOST_SPLIT_ITEMS * ITEM_ROWS * GK_MIN(product.batch, WIDEST_WGMMA);
}

cudaError_t gk_launch_tiled(const gk_product &product, const gk_product_buffers &buffers, cudaStream_t stream)
{
    tiled_job job = job_of(product, buffers);
    gpu_traits gpu;

    if (cudaError_t failure = examine_gpu(&gpu))
        return failure;

    gk_kernel kernel = GK_MAX(product.kernel, gpu.best);
    if (kernel == GK_KERNEL_TILE_FMA)
        return gk_launch_tiled_fma(job, stream);
    if ((product.kernel == GK_KERNEL_TILE || kernel == GK_KERNEL_TILE_MMA) && counts_as_few(job, kernel))
        return gk_launch_tiled_few(job, gpu, stream);

    launch main = kernel == GK_KERNEL_TILE_WGMMA ? plan_wgmma(&job, gpu) : plan_mma(&job, gpu);
    if (job.items > INT32_MAX)
        return cudaErrorInvalidConfiguration;
    job.parts = job.splits > 1 ? (float *)(job.panels + panel_bytes(product, job.width)) : job.out;

    /* Always the same value, since other threads may be launching this kernel for another type. */
    cudaError_t failure =
        cudaFuncSetAttribute(main.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, gpu.most_shared);
    if (!failure)
        failure = gk_launch_tiled_panels(job, stream);
    if (!failure)
        failure = launch_chained(main.kernel, job, main.blocks, main.threads, main.shared_bytes, stream);
    if (!failure && job.splits > 1)
        failure = launch_chained(add_parts, job,
                                 pieces_of((size_t)job.experts * job.batch * job.rows, ADDING_THREADS),
                                 ADDING_THREADS, 0, stream);
    return failure;
}
