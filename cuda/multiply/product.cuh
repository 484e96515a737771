/* A product as the GPU's kernels are asked for it. */
#ifndef GK_CUDA_MULTIPLY_PRODUCT_CUH
#define GK_CUDA_MULTIPLY_PRODUCT_CUH

#include "launch.cuh"

/* With a TOP_K the product is routed: it has BATCH vectors in all, and each goes to so many experts. A route
 * is one such pair, and has a vector of the output. */
struct gpu_product : gk_product {
    uint32_t top_k = 0;
    const uint8_t *weights = nullptr, *activations = nullptr;
    uint8_t *scratch = nullptr;
    void *out = nullptr;
    gk_type_id out_type = GK_TYPE_F32;
    const void *bias = nullptr; /* [experts][rows] of OUT_TYPE */
    id_list ids = {};           /* [batch][top_k] */

    explicit gpu_product(const gk_product &counts) : gk_product(counts)
    {
    }

    gpu_product(const gk_product &counts, const gk_product_buffers &buffers)
        : gk_product(counts), weights(buffers.weights), activations(buffers.activations),
          scratch(buffers.scratch), out(buffers.out)
    {
    }

    uint32_t output_vectors() const
    {
        return batch * (top_k ? top_k : experts);
    }
};

#endif
