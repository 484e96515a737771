/* The same products by an installed ggml, loaded at run time so that building needs none. */
#ifndef BENCH_GGML_PRODUCTS_CUH
#define BENCH_GGML_PRODUCTS_CUH

#include "loaded_library.cuh"

class ggml_products : loaded_library
{
    struct context_options {
        size_t bytes;
        void *memory;
        bool without_data;
    };

    void *backend, *context, *buffer, *graph, *any_out;

    void *matrix(const gk_type *type, int64_t cols, int64_t rows)
    {
        return call("ggml_new_tensor_2d", context, type->id, cols, rows);
    }

    void fill(void *tensor, const uint8_t *from)
    {
        MUST(cudaMemcpy(call("ggml_get_data", tensor), from, call<size_t>("ggml_nbytes", tensor),
                        cudaMemcpyDeviceToDevice));
    }

  public:
    /* PATH is its libggml-cuda.so. */
    void load(const char *path)
    {
        open(path);
        if (!(backend = call("ggml_backend_cuda_init", 0)))
            errx(2, "ggml found no GPU");
    }

    /* A graph of COPIES products, each with weights of its own. ggml makes a CUDA graph of it. */
    template <unsigned COPIES> void prepare(const gk_product &product, const gk_product_buffers &from)
    {
        void *weights[COPIES];

        context = call("ggml_init", context_options{ 1 << 20, nullptr, true });
        graph = call("ggml_new_graph", context);

        void *activations = matrix(product.activation_type, product.cols, product.batch);
        for (void *&copy : weights) {
            copy = matrix(product.type, product.cols, product.rows);
            any_out = call("ggml_mul_mat", context, copy, activations);
            call<void>("ggml_build_forward_expand", graph, any_out);
        }
        if (!(buffer = call("ggml_backend_alloc_ctx_tensors", context, backend)))
            errx(2, "ggml is out of memory");
        fill(activations, from.activations);
        for (void *copy : weights)
            fill(copy, from.weights);
        MUST(cudaDeviceSynchronize());
    }

    void queue()
    {
        if (call<int>("ggml_backend_graph_compute_async", backend, graph))
            errx(2, "ggml failed");
    }

    const float *out()
    {
        return (const float *)call("ggml_get_data", any_out);
    }

    void release()
    {
        call<void>("ggml_backend_buffer_free", buffer);
        call<void>("ggml_free", context);
    }
};

#endif
