#include "gpu_product.h"

#include "base/util.h"
#include "multiply/multiply.cuh"

const char *multiply_on_gpu(const gk_product *product, const gk_product_buffers *host)
{
    size_t vectors = (size_t)product->experts * product->batch;
    size_t sizes[] = { (size_t)product->experts * product->rows * gk_row_bytes(product->type, product->cols),
                       vectors * gk_row_bytes(product->activation_type, product->cols),
                       vectors * product->rows * sizeof(float),
                       gk_multiply_scratch_bytes(gpu_product(*product)) };
    const uint8_t *contents[] = { host->weights, host->activations, nullptr, nullptr };
    uint8_t *buffers[GK_COUNT(sizes)] = {};
    cudaError_t failure = cudaSuccess;

    for (size_t n = 0; n < GK_COUNT(sizes) && !failure; n++)
        if (!(failure = cudaMalloc(&buffers[n], gk_round_up(sizes[n], 16))))
            failure = contents[n] ? cudaMemcpy(buffers[n], contents[n], sizes[n], cudaMemcpyHostToDevice)
                                  : cudaMemset(buffers[n], 0xff, sizes[n]);
    if (!failure)
        failure = gk_launch_multiply(
            { *product, { buffers[0], buffers[1], (float *)buffers[2], buffers[3] } }, nullptr);
    if (!failure)
        failure = cudaMemcpy(host->out, buffers[2], sizes[2], cudaMemcpyDeviceToHost);
    for (uint8_t *buffer : buffers)
        cudaFree(buffer);
    return failure ? cudaGetErrorString(failure) : nullptr;
}
