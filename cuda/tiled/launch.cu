/* Products on tiles: chooses the kernel and its shape, and adds up the partial sums of split-K. */
#include "base/util.h"
#include "multiply/families.cuh"
#include "tiled/fragments.cuh"

namespace
{

/* These bound the scratch for partial sums, and a step's number times a split's. */
constexpr unsigned MOST_SPLIT_ITEMS = 384, MOST_SPLITS = 32;

/* In steps: what it costs to start and end an item, and to add the partial sums. */
constexpr unsigned ITEM_COST = 1, SPLIT_COST = 3;

constexpr unsigned ADDING_THREADS = 256;

__global__ void __launch_bounds__(ADDING_THREADS) add_partials(tiled_job job)
{
    size_t outputs = (size_t)job.experts * job.batch * job.rows,
           at = (size_t)blockIdx.x * ADDING_THREADS + threadIdx.x;
    float sum = 0;

    await_earlier_kernels();
    if (at >= outputs)
        return;
#pragma unroll 4
    for (uint32_t split = 0; split < job.splits; split++)
        sum += job.partials[split * outputs + at];
    job.out[at] = sum;
}

cudaError_t examine_gpu(gpu_traits *gpu)
{
    int device, major;
    cudaFuncAttributes compiled;

    RETURN_IF_FAILED(cudaGetDevice(&device));
    RETURN_IF_FAILED(cudaFuncGetAttributes(&compiled, add_partials));
    RETURN_IF_FAILED(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device));
    RETURN_IF_FAILED(cudaDeviceGetAttribute(&gpu->processors, cudaDevAttrMultiProcessorCount, device));
    RETURN_IF_FAILED(
        cudaDeviceGetAttribute(&gpu->most_shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
    gpu->has_bf16_mma = compiled.ptxVersion >= 80;
#ifdef HAVE_WGMMA
    gpu->has_wgmma = major == 9;
#else
    gpu->has_wgmma = false;
#endif
    return cudaSuccess;
}

/* The kernel that was asked for, or the fastest of those that can stand in for it on this GPU. */
gk_kernel runnable_kernel(gk_kernel asked, const gpu_traits &gpu)
{
    if (asked == GK_KERNEL_TILE_FMA || !gpu.has_bf16_mma)
        return GK_KERNEL_TILE_FMA;
    if (asked == GK_KERNEL_TILE_MMA || !gpu.has_wgmma)
        return GK_KERNEL_TILE_MMA;
    return GK_KERNEL_TILE_WGMMA;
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
size_t choose_splits(tiled_job *job, unsigned width, size_t blocks)
{
    job->width = width;
    job->vector_tiles = (uint32_t)pieces_of(job->batch, width);

    size_t tiles = (size_t)job->experts * job->row_tiles * job->vector_tiles, least = SIZE_MAX;
    size_t with_room = GK_MAX(MOST_SPLIT_ITEMS / tiles, 1);
    size_t most_splits = GK_MIN(GK_MIN(job->steps, MOST_SPLITS), with_room);
    for (uint32_t splits = 1; splits <= most_splits; splits++) {
        size_t waves = pieces_of(tiles * splits, blocks), item_steps = pieces_of(job->steps, splits);
        size_t cost = waves * (item_steps + ITEM_COST) + (splits > 1 ? SPLIT_COST : 0);

        if (cost < least) {
            least = cost;
            job->splits = splits;
        }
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
    choose_splits(job, job->batch <= NARROW_MMA ? NARROW_MMA : WIDE_MMA, 2 * (size_t)gpu.processors);
    return { gk_tiled_mma_kernel(job->width), job->items, MMA_THREADS,
             ROUNDS * job->width * PANEL_LINE + BANDS * job->tile_bytes };
}

#ifdef HAVE_WGMMA
/* Panels come from the L2 cache, whose latency this many stages hide. */
constexpr unsigned MOST_PANEL_STAGES = 6;

/* The times of a step at the widest width and at half of it, which unpacks as much for half the products. */
constexpr size_t WIDEST_STEP_COST = 9, HALF_WIDTH_STEP_COST = 5;

/* The widest items unpack the least, but half as wide may fill the GPU, or the last item, better. */
unsigned choose_width(tiled_job job, size_t blocks)
{
    unsigned width = width_for(job.batch);

    if (width != WIDEST_WGMMA)
        return width;

    size_t at_widest = WIDEST_STEP_COST * choose_splits(&job, width, blocks);
    size_t at_half = HALF_WIDTH_STEP_COST * choose_splits(&job, width / 2, blocks);
    return at_half < at_widest ? width / 2 : width;
}

/* Shared memory that the panels leave is for tiles, which come from main memory. They need two stages. */
launch plan_wgmma(tiled_job *job, const gpu_traits &gpu)
{
    choose_splits(job, choose_width(*job, (size_t)gpu.processors), (size_t)gpu.processors);

    unsigned panel_stage = rounds_in_stage(job->width) * job->width * PANEL_LINE;
    unsigned tile_stage = BANDS * job->tile_bytes;
    unsigned room = (unsigned)gpu.most_shared - PANEL_ALIGNMENT;
    job->panel_stages = GK_MIN(MOST_PANEL_STAGES, (room - 2 * tile_stage) / panel_stage);
    job->tile_stages = GK_MIN(MOST_STAGES, (room - job->panel_stages * panel_stage) / tile_stage);

    tiled_kernel kernel = job->width <= WIDEST_NARROW_WGMMA
                              ? gk_tiled_narrow_wgmma_kernel(job->type, job->width)
                              : gk_tiled_wide_wgmma_kernel(job->type, job->width);
    unsigned shared_bytes = PANEL_ALIGNMENT + job->panel_stages * panel_stage + job->tile_stages * tile_stage;
    return { kernel, GK_MIN(job->items, (unsigned)gpu.processors), WGMMA_THREADS, shared_bytes };
}
#else
constexpr auto plan_wgmma = plan_mma;
#endif

/* The kernel for few vectors unpacks fastest, but every one of its blocks reads all the activations, and as
 * they are stored. So it always wins up to 4 vectors, and with more only while they are short. The limit is
 * the activations of 8 rows of this length against wgmma, and of 16 where unpacking sets the pace. */
constexpr unsigned ALWAYS_FEW = 4;
constexpr size_t LONGEST_FEW_ROW = 8192;

bool counts_as_few(const tiled_job &job, gk_kernel rival)
{
    bool has_fast_rival = rival == GK_KERNEL_TILE_WGMMA && hints_of(job.type).unpacking != GK_UNPACKING_SLOW;
    size_t most_vectors = has_fast_rival ? MOST_FEW / 2 : MOST_FEW;

    if (job.batch <= ALWAYS_FEW)
        return true;
    return job.batch <= most_vectors && (size_t)job.batch * job.cols <= most_vectors * LONGEST_FEW_ROW;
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
    job.output_scale = output_scale_of(job.type);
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

    RETURN_IF_FAILED(examine_gpu(&gpu));

    gk_kernel kernel = runnable_kernel(product.kernel, gpu);
    if (kernel == GK_KERNEL_TILE_FMA)
        return gk_launch_tiled_fma(job, stream);

    /* The kernel for few vectors uses mma, so it does not answer a request for wgmma that can be met. */
    bool may_use_mma = product.kernel == GK_KERNEL_TILE || kernel == GK_KERNEL_TILE_MMA;
    if (may_use_mma && counts_as_few(job, kernel))
        return gk_launch_tiled_few(job, gpu, stream);

    launch main = kernel == GK_KERNEL_TILE_WGMMA ? plan_wgmma(&job, gpu) : plan_mma(&job, gpu);
    if (job.items > INT32_MAX)
        return cudaErrorInvalidConfiguration;
    job.partials = job.splits > 1 ? (float *)(job.panels + panel_bytes(product, job.width)) : job.out;

    /* Always the same value, since other threads may be launching this kernel for another type. */
    RETURN_IF_FAILED(
        cudaFuncSetAttribute(main.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, gpu.most_shared));
    RETURN_IF_FAILED(gk_launch_tiled_panels(job, stream));
    RETURN_IF_FAILED(launch_chained(main.kernel, job, main.blocks, main.threads, main.shared_bytes, stream));
    if (job.splits == 1)
        return cudaSuccess;

    size_t outputs = (size_t)job.experts * job.batch * job.rows;
    return launch_chained(add_partials, job, pieces_of(outputs, ADDING_THREADS), ADDING_THREADS, 0, stream);
}
