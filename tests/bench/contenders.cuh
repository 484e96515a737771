/* The ways to multiply by quantized weights that multiply-kernels compares, and how each is timed. */
#ifndef BENCH_CONTENDERS_CUH
#define BENCH_CONTENDERS_CUH

#include <math.h>
#include <time.h>

#include "cublas_products.cuh"
#include "ggml_products.cuh"

/* Enough copies of a matrix that the L2 cache holds none when its turn comes. */
constexpr uint32_t COPIES = 16;
constexpr int RUNS = 9;

class contenders
{
    gk_product product;
    cudaStream_t stream;
    uint8_t *rows, *tiles, *halves, *activations, *half_activations, *scratch;
    uint32_t *refused;
    float *outs, *reference;

    static double now()
    {
        timespec time;

        clock_gettime(CLOCK_MONOTONIC, &time);
        return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
    }

    /* QUEUE starts a graph of COPIES products. The host's clock serves all sides alike, and short graphs are
     * queued several at a time so that starting and waiting count for little. The first runs are warm-up. */
    template <typename Queue> double microseconds_of(Queue queue) const
    {
        int graphs = product.batch <= 128 ? 8 : 1;
        double times[3 + RUNS];

        for (double &time : times) {
            double start = now();

            for (int n = 0; n < graphs; n++)
                queue();
            MUST(cudaDeviceSynchronize());
            time = (now() - start) * 1e6 / (graphs * COPIES);
        }
        return median(times + 3, RUNS);
    }

    template <typename QueueCopy> double time_graph(QueueCopy queue_copy) const
    {
        cudaGraph_t graph;
        cudaGraphExec_t ready;

        MUST(cudaMemset(outs, 0xff, outputs() * sizeof *outs));
        MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
        for (size_t copy = 0; copy < COPIES; copy++)
            queue_copy(copy, outs + copy * outputs());
        MUST(cudaStreamEndCapture(stream, &graph));
        MUST(cudaGraphInstantiate(&ready, graph));

        double time = microseconds_of([&] { MUST(cudaGraphLaunch(ready, stream)); });
        MUST(cudaGraphExecDestroy(ready));
        MUST(cudaGraphDestroy(graph));
        return time;
    }

    size_t outputs() const
    {
        return (size_t)product.batch * product.rows;
    }

    size_t half_bytes() const
    {
        return (size_t)product.rows * product.cols * 2;
    }

    void queue_halving(const gk_type *type, uint32_t count, const uint8_t *from, uint8_t *to) const
    {
        MUST(gk_launch_decode(
            { type, gk_type_by_name("F16"), count, product.cols, 1, nullptr, false, nullptr }, from, to,
            refused, stream));
    }

    /* A time counts for nothing if the last vector's products are not dmmv's. */
    void check(const char *name, const float *out) const
    {
        float *got = (float *)malloc(2 * sizeof(float) * product.rows), *want = got + product.rows;
        double error = 0, norm = 0;

        if (!got)
            err(2, NULL);
        MUST(cudaMemcpy(got, out + outputs() - product.rows, product.rows * sizeof *got,
                        cudaMemcpyDeviceToHost));
        MUST(cudaMemcpy(want, reference, product.rows * sizeof *want, cudaMemcpyDeviceToHost));
        for (uint32_t row = 0; row < product.rows; row++) {
            error += (double)(got[row] - want[row]) * (got[row] - want[row]);
            norm += (double)want[row] * want[row];
        }
        if (!(error < 2e-3 * norm))
            warnx("%s, batch %u: the products of %s are off by %.1e", product.type->name, product.batch, name,
                  error / norm);
        free(got);
    }

  public:
    ggml_products ggml;
    cublas_products cublas;

    /* LARGEST has the most vectors that will be asked for. No quantized type takes two bytes a weight. */
    contenders(const gk_product &largest, bool with_cublas) : product(largest)
    {
        gk_product tiled = largest;

        tiled.kernel = GK_KERNEL_TILE;
        MUST(cudaStreamCreate(&stream));
        rows = device_bytes(COPIES * half_bytes());
        tiles = device_bytes(COPIES * half_bytes());
        halves = device_bytes(COPIES * half_bytes());
        activations = device_bytes((size_t)product.batch * product.cols * sizeof(float));
        half_activations = device_bytes((size_t)product.batch * product.cols * 2);
        scratch = device_bytes(GK_MAX(gk_multiply_scratch_bytes(product), gk_multiply_scratch_bytes(tiled)));
        refused = (uint32_t *)device_bytes(sizeof *refused);
        outs = (float *)device_bytes(COPIES * outputs() * sizeof(float));
        reference = (float *)device_bytes(product.rows * sizeof(float));
        fill_rows(activations, product.activation_type, product.batch, product.cols);
        queue_halving(product.activation_type, product.batch, activations, half_activations);
        if (with_cublas)
            cublas.load(stream);
    }

    size_t weight_bytes() const
    {
        return product.rows * gk_row_bytes(product.type, product.cols);
    }

    void set_type(const gk_type *type)
    {
        product.type = type;
        fill_rows(rows, type, COPIES * product.rows, product.cols);
        fill_rows(halves, gk_type_by_name("F16"), COPIES * product.rows, product.cols);
        MUST(gk_launch_repack({ type, product.rows, product.cols, COPIES, GK_LAYOUT_MMQ }, rows, tiles,
                              stream));
    }

    void set_batch(uint32_t batch)
    {
        gk_product last = product;

        product.batch = batch;
        last.batch = 1;
        last.kernel = GK_KERNEL_DMMV;
        MUST(gk_launch_multiply(
            last, { rows, activations + sizeof(float) * (batch - 1) * product.cols, reference, scratch },
            stream));
    }

    /* Bytes read and written in a microsecond, by a large copy. */
    double memory_rate() const
    {
        size_t bytes = COPIES * half_bytes();

        return 2e-6 * (double)bytes /
               seconds_of([&] { return cudaMemcpyAsync(tiles, halves, bytes, cudaMemcpyDeviceToDevice); });
    }

    double time_kernel(gk_kernel kernel) const
    {
        gk_product chosen = product;
        const uint8_t *weights = gk_takes_tiles(kernel) ? tiles : rows;

        chosen.kernel = kernel;

        double time = time_graph([&](size_t copy, float *out) {
            MUST(gk_launch_multiply(chosen, { weights + copy * weight_bytes(), activations, out, scratch },
                                    stream));
        });
        check(gk_kernel_name(kernel), outs);
        return time;
    }

    double time_ggml()
    {
        ggml.prepare<COPIES>(product, { rows, activations, nullptr, nullptr });

        double time = microseconds_of([&] { ggml.queue(); });
        /* Its GPU kernels read the spare bit of NVFP4's scales as a sign, and these bits are random. */
        if (gk_id_of(product.type) != GK_TYPE_NVFP4)
            check("ggml", ggml.out());
        ggml.release();
        return time;
    }

    /* Weights, activations and outputs are all f16, and nothing is converted. */
    double time_cublas()
    {
        return time_graph([&](size_t copy, float *out) {
            cublas.queue(product, halves + copy * half_bytes(), half_activations, out, CUDA_R_16F);
        });
    }

    /* This overwrites one of the copies that the last takes, which stay weights of an ordinary kind. */
    double time_decoding_for_cublas()
    {
        double time = time_graph([&](size_t copy, float *out) {
            queue_halving(product.type, product.rows, rows + copy * weight_bytes(), halves);
            queue_halving(product.activation_type, product.batch, activations, half_activations);
            cublas.queue(product, halves, half_activations, out, CUDA_R_32F);
        });
        check("cuBLAS", outs);
        return time;
    }
};

#endif
