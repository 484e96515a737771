/* A product of quantized weights and float activations, as both back ends compute it. */
#ifndef GK_BACKEND_PRODUCT_H
#define GK_BACKEND_PRODUCT_H

#include "ggufkit.h"

/* Each of EXPERTS matrices, ROWS by COLS, times its own BATCH vectors. Counts are from 1 to 2^31 - 1. */
struct gk_product {
    const struct gk_type *type;            /* quantized */
    const struct gk_type *activation_type; /* F32, F16 or BF16 */
    uint32_t rows, cols, batch, experts;
    enum gk_kernel kernel; /* it says what layout the weights have; auto is for GGUF's */
};

/* Each starts on a multiple of 16 bytes, and is a multiple of 16 long. */
struct gk_product_buffers {
    const uint8_t *weights;     /* [experts][rows], as a file has them */
    const uint8_t *activations; /* [experts][batch][cols], finite */
    float *out;                 /* [experts][batch][rows] */
    uint8_t *scratch;           /* as much as the back end asks for; it may hold anything */
};

#define GK_KERNELS (GK_KERNEL_TILE_FMA + 1)

static inline const char *gk_kernel_name(enum gk_kernel kernel)
{
    static const char *const names[GK_KERNELS] = { "auto", "dmmv",       "mmvq",     "mmq",     "mmq-dp4a",
                                                   "tile", "tile-wgmma", "tile-mma", "tile-fma" };
    return names[kernel];
}

/* What a kernel rounds before it multiplies. */
enum gk_rounding {
    GK_ROUNDS_NOTHING,
    GK_ROUNDS_TO_Q8_1, /* the activations */
    GK_ROUNDS_TO_BF16  /* the activations and the weights */
};

static inline enum gk_rounding gk_rounding_of(enum gk_kernel kernel)
{
    if (kernel == GK_KERNEL_DMMV || kernel == GK_KERNEL_TILE_FMA)
        return GK_ROUNDS_NOTHING;
    return kernel < GK_KERNEL_TILE ? GK_ROUNDS_TO_Q8_1 : GK_ROUNDS_TO_BF16;
}

static inline bool gk_takes_tiles(enum gk_kernel kernel)
{
    return kernel >= GK_KERNEL_TILE;
}

/* Past this many vectors, reading the weights once for a tile of them wins. */
#define GK_MOST_FOR_MMVQ 8

/* What GK_KERNEL_AUTO stands for. */
static inline enum gk_kernel gk_chosen_kernel(const struct gk_product *product)
{
    if (product->kernel != GK_KERNEL_AUTO)
        return product->kernel;
    return product->batch <= GK_MOST_FOR_MMVQ ? GK_KERNEL_MMVQ : GK_KERNEL_MMQ;
}

#endif
