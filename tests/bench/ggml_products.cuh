/* The same products by an installed ggml, loaded at run time so that building needs none. */
#ifndef BENCH_GGML_PRODUCTS_CUH
#define BENCH_GGML_PRODUCTS_CUH

#include "graphs.cuh"
#include "loaded_library.cuh"

class ggml_products : loaded_library
{
    struct context_options {
        size_t bytes;
        void *memory;
        bool without_data;
    };

    void *backend, *context, *buffer, *graph, *last_out;

    void *tensor(const gk_type *type, int64_t cols, int64_t rows, int64_t matrices)
    {
        return call("ggml_new_tensor_3d", context, type->id, cols, rows, matrices);
    }

    void fill(void *tensor, const void *from)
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

    /* A graph of COPIES products, each with weights of its own. ggml makes a CUDA graph of it. A routed
     * product has I32 ids for each copy, one set after another. ggml gets them by token, as from llama.cpp,
     * with TOKEN_ROUTES for each. */
    void prepare(const gpu_product &product, size_t copies, uint32_t token_routes = 1)
    {
        uint32_t tokens = product.output_vectors() / token_routes;
        void *weights[MOST_COPIES], *ids[MOST_COPIES];

        context = call("ggml_init", context_options{ 1 << 21, nullptr, true });
        graph = call("ggml_new_graph", context);

        void *activations =
            product.top_k ? tensor(product.activation_type, product.cols, product.batch / tokens, tokens)
                          : tensor(product.activation_type, product.cols, product.batch, 1);
        for (size_t n = 0; n < copies; n++) {
            weights[n] = tensor(product.type, product.cols, product.rows, product.experts);
            ids[n] = product.top_k ? tensor(gk_type_by_name("I32"), token_routes, tokens, 1) : nullptr;
            last_out = ids[n] ? call("ggml_mul_mat_id", context, weights[n], activations, ids[n])
                              : call("ggml_mul_mat", context, weights[n], activations);
            call<void>("ggml_build_forward_expand", graph, last_out);
        }
        if (!(buffer = call("ggml_backend_alloc_ctx_tensors", context, backend)))
            errx(2, "ggml is out of memory");
        fill(activations, product.activations);
        for (size_t n = 0; n < copies; n++) {
            fill(weights[n], product.weights);
            if (ids[n])
                fill(ids[n], (const int32_t *)product.ids.ids + n * product.output_vectors());
        }
        MUST(cudaDeviceSynchronize());
    }

    void queue()
    {
        if (call<int>("ggml_backend_graph_compute_async", backend, graph))
            errx(2, "ggml failed");
    }

    const float *out()
    {
        return (const float *)call("ggml_get_data", last_out);
    }

    void release()
    {
        call<void>("ggml_backend_buffer_free", buffer);
        call<void>("ggml_free", context);
    }
};

#endif
