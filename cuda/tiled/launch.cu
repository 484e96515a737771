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
    uint32_t outputs = job.output_vectors * job.rows, at = blockIdx.x * ADDING_THREADS + threadIdx.x;
    uint32_t vector = at / job.rows, row = at % job.rows, expert = vector / job.sets.batch;

    await_earlier_kernels();
    if (at >= outputs)
        return;

    float sum = 0, bias = job.output.bias_of(expert, row);
#pragma unroll 4
    for (uint32_t split = 0; split < job.splits; split++)
        sum += ((const float *)job.sums.values)[split * outputs + at];
    job.output.store(vector, row, sum + bias);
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

/* Some routed experts have more vectors than the average. Narrow tiles cost little more for room to spare,
 * while wide ones waste too much in each expert's last. These are the highest averages for each width. */
constexpr uint32_t MOST_ROUTED[] = { 8, 16, 96, 384 };

unsigned width_for(const gpu_product &product)
{
    unsigned width = NARROWEST_WGMMA;

    for (uint32_t most_routed : MOST_ROUTED)
        if (vectors_an_expert(product) > (product.top_k ? most_routed : width))
            width *= 2;
    return width;
}

static_assert(NARROWEST_WGMMA << GK_COUNT(MOST_ROUTED) == WIDEST_WGMMA, "one for each width but the last");

size_t panel_bytes(const gpu_product &product, size_t tiles, unsigned width)
{
    return tiles * width * pieces_of(product.cols, GK_TILE_COLS) * ROUNDS * PANEL_LINE;
}

size_t most_items(const tiled_job &job)
{
    return (size_t)job.vectors.most * job.row_tiles * job.splits;
}

/* Chooses the number of splits for BLOCKS at a time, and returns the steps that the product then takes. */
size_t choose_splits(tiled_job *job, const gpu_product &product, unsigned width, size_t blocks)
{
    job->vectors = gk_tile_vectors(product, width);

    size_t tiles = (size_t)job->vectors.most * job->row_tiles, least = SIZE_MAX;
    size_t with_room = product.top_k ? 1 : GK_MAX(MOST_SPLIT_ITEMS / tiles, 1);
    size_t most_splits = GK_MIN(GK_MIN(job->steps, MOST_SPLITS), with_room);
    for (uint32_t splits = 1; splits <= most_splits; splits++) {
        size_t waves = pieces_of(tiles * splits, blocks), item_steps = pieces_of(job->steps, splits);
        size_t cost = waves * (item_steps + ITEM_COST) + (splits > 1 ? SPLIT_COST : 0);

        if (cost < least) {
            least = cost;
            job->splits = splits;
        }
    }
    return least;
}

struct launch {
    tiled_kernel kernel;
    size_t blocks;
    unsigned threads, shared_bytes;
};

launch plan_mma(tiled_job *job, const gpu_product &product, const gpu_traits &gpu)
{
    choose_splits(job, product, width_for(product) <= NARROW_MMA ? NARROW_MMA : WIDE_MMA,
                  2 * (size_t)gpu.processors);
    return { gk_tiled_mma_kernel(job->vectors.width), most_items(*job), MMA_THREADS,
             ROUNDS * job->vectors.width * PANEL_LINE + BANDS * job->tile_bytes };
}

#ifdef HAVE_WGMMA
/* Panels come from the L2 cache, whose latency this many stages hide. */
constexpr unsigned MOST_PANEL_STAGES = 6;

/* The times of a step at the widest width and at half of it, which unpacks as much for half the products. */
constexpr size_t WIDEST_STEP_COST = 9, HALF_WIDTH_STEP_COST = 5;

/* The widest items unpack the least, but half as wide may fill the GPU, or the last item, better. */
unsigned choose_width(tiled_job job, const gpu_product &product, size_t blocks)
{
    unsigned width = width_for(product);

    if (width != WIDEST_WGMMA || product.top_k)
        return width;

    size_t at_widest = WIDEST_STEP_COST * choose_splits(&job, product, width, blocks);
    size_t at_half = HALF_WIDTH_STEP_COST * choose_splits(&job, product, width / 2, blocks);
    return at_half < at_widest ? width / 2 : width;
}

/* Shared memory that the panels leave is for tiles, which come from main memory. They need two stages. */
launch plan_wgmma(tiled_job *job, const gpu_product &product, const gpu_traits &gpu)
{
    choose_splits(job, product, choose_width(*job, product, (size_t)gpu.processors), (size_t)gpu.processors);

    unsigned panel_stage = rounds_in_stage(job->vectors.width) * job->vectors.width * PANEL_LINE;
    unsigned tile_stage = BANDS * job->tile_bytes;
    unsigned room = (unsigned)gpu.most_shared - PANEL_ALIGNMENT;
    job->panel_stages = GK_MIN(MOST_PANEL_STAGES, (room - 2 * tile_stage) / panel_stage);
    job->tile_stages = GK_MIN(MOST_STAGES, (room - job->panel_stages * panel_stage) / tile_stage);

    tiled_kernel kernel = job->vectors.width <= WIDEST_NARROW_WGMMA
                              ? gk_tiled_narrow_wgmma_kernel(job->type, job->vectors.width)
                              : gk_tiled_wide_wgmma_kernel(job->type, job->vectors.width);
    unsigned shared_bytes = PANEL_ALIGNMENT + job->panel_stages * panel_stage + job->tile_stages * tile_stage;
    return { kernel, GK_MIN(most_items(*job), (size_t)gpu.processors), WGMMA_THREADS, shared_bytes };
}
#else
constexpr auto plan_wgmma = plan_mma;
#endif

/* The kernel for few vectors needs no others beside it, but every one of its blocks reads all the
 * activations, and as they are stored. So it always wins up to 4 vectors, and with more only while they are
 * short. The limit is the activations of so many rows of this length. */
constexpr unsigned ALWAYS_FEW = 4;
constexpr size_t LONGEST_FEW_ROW = 8192;

/* wgmma starts later and then runs faster, unless unpacking sets the pace. It catches up within so many
 * weights.
 */
constexpr size_t WEIGHTS_FOR_16 = 1 << 25, WEIGHTS_FOR_8 = 1 << 28;

bool counts_as_few(const tiled_job &job, gk_kernel rival)
{
    bool has_fast_rival = rival == GK_KERNEL_TILE_WGMMA && hints_of(job.type).unpacking != GK_UNPACKING_SLOW;
    size_t weights = (size_t)job.sets.count * job.rows * job.cols, batch = job.sets.batch;
    size_t most_vectors = !has_fast_rival || weights < WEIGHTS_FOR_16 ? MOST_FEW
                          : weights < WEIGHTS_FOR_8                   ? MOST_FEW / 2
                                                                      : 0;

    return batch <= ALWAYS_FEW ||
           (batch <= most_vectors && batch * job.cols <= most_vectors * LONGEST_FEW_ROW);
}

tiled_job job_of(const gpu_product &product)
{
    tiled_job job = {};

    job.weights = product.weights;
    job.activations = product.activations;
    job.panels = product.scratch + gk_sorting_bytes(product);
    job.output = job.sums = output_of(product);
    job.sets = vector_sets(product);
    job.type = gk_id_of(product.type);
    job.activation_type = gk_id_of(product.activation_type);
    job.tiling = gk_tiling_of(product.type);
    job.tile_bytes = GK_TILE_ROWS * job.tiling.blocks * job.tiling.block_bytes;
    job.output_scale = output_scale_of(job.type);
    job.row_bytes = gk_row_bytes(product.type, product.cols);
    job.rows = product.rows;
    job.cols = product.cols;
    job.output_vectors = product.output_vectors();
    job.steps = (uint32_t)pieces_of(product.cols, GK_TILE_COLS);
    job.row_tiles = (uint32_t)pieces_of(product.rows, ITEM_ROWS);
    return job;
}

cudaError_t launch_with_panels(tiled_job job, const gpu_product &product, gk_kernel kernel,
                               const gpu_traits &gpu, cudaStream_t stream)
{
    launch main =
        kernel == GK_KERNEL_TILE_WGMMA ? plan_wgmma(&job, product, gpu) : plan_mma(&job, product, gpu);

    if (most_items(job) > INT32_MAX)
        return cudaErrorInvalidConfiguration;
    if (job.splits > 1)
        job.sums = { job.panels + panel_bytes(product, job.vectors.most, job.vectors.width), nullptr,
                     GK_TYPE_F32, job.rows };

    /* Always the same value, since other threads may be launching this kernel for another type. */
    RETURN_IF_FAILED(
        cudaFuncSetAttribute(main.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, gpu.most_shared));
    RETURN_IF_FAILED(gk_launch_sorting(product, job.vectors, stream));
    RETURN_IF_FAILED(gk_launch_tiled_panels(job, stream));
    RETURN_IF_FAILED(launch_chained(main.kernel, job, main.blocks, main.threads, main.shared_bytes, stream));
    if (job.splits == 1)
        return cudaSuccess;

    size_t outputs = (size_t)job.output_vectors * job.rows;
    return launch_chained(add_partials, job, pieces_of(outputs, ADDING_THREADS), ADDING_THREADS, 0, stream);
}

} // namespace

size_t gk_tiled_scratch_bytes(const gpu_product &product)
{
    unsigned width = GK_MAX(width_for(product), NARROW_MMA);
    size_t tiles = gk_tile_vectors(product, width).most;

    /* Narrower tiles can round a count of routes up by one of these at most. */
    if (product.top_k)
        return can_sort(product) ? gk_sorting_bytes(product) + panel_bytes(product, tiles + 1, width) : 0;
    return panel_bytes(product, tiles, width) +
           sizeof(float) * MOST_SPLIT_ITEMS * ITEM_ROWS * GK_MIN(product.batch, WIDEST_WGMMA);
}

cudaError_t gk_launch_tiled(const gpu_product &product, cudaStream_t stream)
{
    tiled_job job = job_of(product);
    gpu_traits gpu;

    RETURN_IF_FAILED(examine_gpu(&gpu));

    gk_kernel kernel = runnable_kernel(product.kernel, gpu);
    bool must_go_alone = product.top_k && !can_sort(product);

    /* Each route that goes alone reads its expert again, so that pays only while most have one of their own.
     */
    bool may_take_one = product.kernel == GK_KERNEL_TILE && gpu.has_bf16_mma && gk_fits_tiled_one(job, gpu);
    if (may_take_one && (must_go_alone || vectors_an_expert(product) == 1))
        return gk_launch_tiled_one(job, gpu, stream);
    if (kernel == GK_KERNEL_TILE_FMA || must_go_alone)
        return gk_launch_tiled_fma(job, stream);

    /* The kernel for few vectors uses mma, so it does not answer a request for wgmma that can be met. */
    bool may_use_mma = product.kernel == GK_KERNEL_TILE || kernel == GK_KERNEL_TILE_MMA;
    if (may_use_mma && !product.top_k && counts_as_few(job, kernel))
        return gk_launch_tiled_few(job, gpu, stream);
    return launch_with_panels(job, product, kernel, gpu, stream);
}
