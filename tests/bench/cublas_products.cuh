/* Products on f16 weights by an installed cuBLAS, loaded at run time so that building needs none. */
#ifndef BENCH_CUBLAS_PRODUCTS_CUH
#define BENCH_CUBLAS_PRODUCTS_CUH

#include "loaded_library.cuh"

class cublas_products : loaded_library
{
    /* From cuBLAS's interface. */
    static constexpr int AS_IS = 0, TRANSPOSED = 1, COMPUTE_32F = 68, DEFAULT_ALGORITHM = -1;
    static constexpr size_t WORKSPACE_BYTES = 32 << 20;

    void *handle;

    static void check(int status)
    {
        if (status)
            errx(2, "cuBLAS failed with status %d", status);
    }

  public:
    void load(cudaStream_t stream)
    {
        char name[32];

        snprintf(name, sizeof name, "libcublas.so.%d", CUDART_VERSION / 1000);
        open(name);
        check(call<int>("cublasCreate_v2", &handle));
        check(call<int>("cublasSetStream_v2", handle, stream));
        check(call<int>("cublasSetWorkspace_v2", handle, device_bytes(WORKSPACE_BYTES), WORKSPACE_BYTES));
    }

    void queue(const gk_product &product, const uint8_t *weights, const uint8_t *activations, void *out,
               cudaDataType out_type)
    {
        int rows = (int)product.rows, cols = (int)product.cols;
        float one = 1, zero = 0;

        check(call<int>("cublasGemmEx", handle, TRANSPOSED, AS_IS, rows, (int)product.batch, cols, &one,
                        weights, CUDA_R_16F, cols, activations, CUDA_R_16F, cols, &zero, out, out_type, rows,
                        COMPUTE_32F, DEFAULT_ALGORITHM));
    }
};

#endif
