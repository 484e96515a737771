/* The ways to multiply by quantized weights that multiply-kernels compares, and how each is timed. */
#ifndef BENCH_CONTENDERS_CUH
#define BENCH_CONTENDERS_CUH

#include <math.h>

#include "cublas_products.cuh"
#include "ggml_products.cuh"
#include "graphs.cuh"

class contenders
{
    gk_product product;
    cudaStream_t stream;
    uint8_t *rows, *tiles, *halves, *activations, *half_activations, *scratch;
    uint32_t *refused;
    float *outs, *reference;

    template <typename QueueCopy> double time_graph(QueueCopy queue_copy) const
    {
        MUST(cudaMemset(outs, 0xff, outputs() * sizeof *outs));
        return microseconds_in_graph(stream, copies(),
                                     [&](size_t copy) { queue_copy(copy, outs + copy * outputs()); });
    }

    /* As for a type of two bits a weight. */
    uint32_t copies() const
    {
        return copies_for((size_t)product.rows * product.cols / 4, 16);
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
        double error = squared_error_of(out + outputs() - product.rows, reference, product.rows);

        if (!(error < MOST_SQUARED_ERROR))
            warnx("%s, batch %u: the products of %s are off by %.1e", product.type->name, product.batch, name,
                  error);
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
        rows = device_bytes(copies() * half_bytes());
        tiles = device_bytes(copies() * half_bytes());
        halves = device_bytes(copies() * half_bytes());
        activations = device_bytes((size_t)product.batch * product.cols * sizeof(float));
        half_activations = device_bytes((size_t)product.batch * product.cols * 2);
        scratch = device_bytes(GK_MAX(gk_multiply_scratch_bytes(gpu_product(product)),
                                      gk_multiply_scratch_bytes(gpu_product(tiled))));
        refused = (uint32_t *)device_bytes(sizeof *refused);
        outs = (float *)device_bytes(copies() * outputs() * sizeof(float));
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
        fill_rows(rows, type, copies() * product.rows, product.cols);
        fill_rows(halves, gk_type_by_name("F16"), copies() * product.rows, product.cols);
        MUST(gk_launch_repack({ type, product.rows, product.cols, copies(), GK_LAYOUT_MMQ }, rows, tiles,
                              stream));
    }

    void set_batch(uint32_t batch)
    {
        gk_product last = product;

        product.batch = batch;
        last.batch = 1;
        last.kernel = GK_KERNEL_DMMV;
        MUST(gk_launch_multiply(
            { last, { rows, activations + sizeof(float) * (batch - 1) * product.cols, reference, scratch } },
            stream));
    }

    /* Bytes read and written in a microsecond, by a large copy. */
    double memory_rate() const
    {
        size_t bytes = copies() * half_bytes();

        return 2e-6 * (double)bytes /
               seconds_of([&] { return cudaMemcpyAsync(tiles, halves, bytes, cudaMemcpyDeviceToDevice); });
    }

    double time_kernel(gk_kernel kernel) const
    {
        gk_product chosen = product;
        const uint8_t *weights = gk_takes_tiles(kernel) ? tiles : rows;

        chosen.kernel = kernel;

        double time = time_graph([&](size_t copy, float *out) {
            MUST(gk_launch_multiply(
                { chosen, { weights + copy * weight_bytes(), activations, out, scratch } }, stream));
        });
        check(gk_kernel_name(kernel), outs);
        return time;
    }

    double time_ggml()
    {
        ggml.prepare({ product, { rows, activations, nullptr, nullptr } }, copies());

        double time = microseconds_of(copies(), [&] { ggml.queue(); });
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
