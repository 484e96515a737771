/* Times a product as an engine meets it: in a graph, with weights that the L2 cache does not hold. */
#include "backend/engine.h"
#include "base/util.h"
#include "multiply/multiply.cuh"

namespace
{

/* The weights' copies are several times the cache, and a graph has enough products to hide its start. */
constexpr size_t CACHES = 4, LEAST_PRODUCTS = 8, MOST_COPIES = 256, PART_ALIGNMENT = 256;
constexpr int RUNS = 5;

class stopwatch
{
    uint8_t *memory = nullptr, *first, *activations, *out, *scratch;
    size_t copies, stride;
    cudaStream_t stream = nullptr;
    cudaEvent_t marks[2] = {};
    cudaGraph_t graphs[2] = {};
    cudaGraphExec_t ready[2] = {};

    cudaError_t capture(const gk_product &product, gk_layout layout, size_t products)
    {
        cudaError_t queued = cudaSuccess;

        RETURN_IF_FAILED(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
        for (size_t n = 0; n < products && !queued; n++)
            queued = gk_launch_multiply(
                { product, { memory + n % copies * stride, activations, (float *)out, scratch } }, stream);

        cudaError_t ended = cudaStreamEndCapture(stream, &graphs[layout]);
        RETURN_IF_FAILED(queued ? queued : ended);
        return cudaGraphInstantiate(&ready[layout], graphs[layout]);
    }

    cudaError_t run(gk_layout layout, float *milliseconds)
    {
        RETURN_IF_FAILED(cudaEventRecord(marks[0], stream));
        RETURN_IF_FAILED(cudaGraphLaunch(ready[layout], stream));
        RETURN_IF_FAILED(cudaEventRecord(marks[1], stream));
        RETURN_IF_FAILED(cudaEventSynchronize(marks[1]));
        return cudaEventElapsedTime(milliseconds, marks[0], marks[1]);
    }

  public:
    cudaError_t set_up(const gk_matrix &matrix, const uint8_t *weights, uint32_t batch)
    {
        const gk_type *f32 = gk_type_by_id(GK_TYPE_F32);
        size_t vector_bytes = sizeof(float) * matrix.experts * batch;
        size_t activation_bytes = gk_round_up(vector_bytes * matrix.cols, PART_ALIGNMENT);
        size_t out_bytes = gk_round_up(vector_bytes * matrix.rows, PART_ALIGNMENT);
        size_t scratch_bytes = GK_MAX(
            gk_multiply_scratch_bytes(gpu_product(gk_product_for(&matrix, f32, batch, GK_KERNEL_MMQ))),
            gk_multiply_scratch_bytes(gpu_product(gk_product_for(&matrix, f32, batch, GK_KERNEL_TILE))));
        int device, cache;

        RETURN_IF_FAILED(cudaGetDevice(&device));
        RETURN_IF_FAILED(cudaDeviceGetAttribute(&cache, cudaDevAttrL2CacheSize, device));
        stride = gk_round_up(gk_matrix_bytes(&matrix), PART_ALIGNMENT);
        copies = GK_MIN(CACHES * (size_t)cache / stride + 1, MOST_COPIES);
        RETURN_IF_FAILED(
            cudaMalloc(&memory, (copies + 1) * stride + activation_bytes + out_bytes + scratch_bytes));
        first = memory + copies * stride, activations = first + stride;
        out = activations + activation_bytes, scratch = out + out_bytes;
        RETURN_IF_FAILED(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        RETURN_IF_FAILED(cudaEventCreate(&marks[0]));
        RETURN_IF_FAILED(cudaEventCreate(&marks[1]));
        RETURN_IF_FAILED(
            cudaMemcpyAsync(first, weights, gk_matrix_bytes(&matrix), cudaMemcpyHostToDevice, stream));
        return gk_launch_probes((float *)activations, activation_bytes / sizeof(float), 0, stream);
    }

    /* The best of a few runs, since other work on the GPU can only add time. */
    cudaError_t time(gk_matrix matrix, gk_layout layout, uint32_t batch, double *seconds)
    {
        size_t products = GK_MAX(copies, LEAST_PRODUCTS);
        float best = INFINITY, milliseconds;

        for (size_t n = 0; n < copies; n++) {
            uint8_t *copy = memory + n * stride;

            if (layout == matrix.layout)
                RETURN_IF_FAILED(cudaMemcpyAsync(copy, first, stride, cudaMemcpyDeviceToDevice, stream));
            else
                RETURN_IF_FAILED(gk_launch_repack(gk_repacking_for(&matrix, layout), first, copy, stream));
        }
        matrix.layout = layout;
        RETURN_IF_FAILED(capture(gk_product_for(&matrix, gk_type_by_id(GK_TYPE_F32), batch, GK_KERNEL_AUTO),
                                 layout, products));
        for (int n = 0; n < RUNS; n++) {
            RETURN_IF_FAILED(run(layout, &milliseconds));
            best = fminf(best, milliseconds);
        }
        *seconds = best / 1e3 / (double)products;
        return cudaSuccess;
    }

    ~stopwatch()
    {
        for (int n = 0; n < 2; n++) {
            if (ready[n])
                cudaGraphExecDestroy(ready[n]);
            if (graphs[n])
                cudaGraphDestroy(graphs[n]);
            if (marks[n])
                cudaEventDestroy(marks[n]);
        }
        if (stream)
            cudaStreamDestroy(stream);
        cudaFree(memory);
    }
};

} // namespace

cudaError_t gk_time_layouts(const gk_matrix &matrix, const uint8_t *weights, uint32_t batch,
                            double seconds[2])
{
    stopwatch watch;

    RETURN_IF_FAILED(watch.set_up(matrix, weights, batch));
    RETURN_IF_FAILED(watch.time(matrix, GK_LAYOUT_GGUF, batch, &seconds[GK_LAYOUT_GGUF]));
    return watch.time(matrix, GK_LAYOUT_MMQ, batch, &seconds[GK_LAYOUT_MMQ]);
}
