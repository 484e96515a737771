/* One product on the GPU, from and to the host's memory. */
#ifndef TESTS_GPU_PRODUCT_H
#define TESTS_GPU_PRODUCT_H

#include "backend/product.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The output and the scratch start as NaNs. Each buffer is an allocation of its own, no longer than promised,
 * so that a memory checker sees any overrun. Returns NULL, or what failed. */
const char *multiply_on_gpu(const struct gk_product *product, const struct gk_product_buffers *host);

#ifdef __cplusplus
}
#endif

#endif
