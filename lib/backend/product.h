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

/* What a kernel rounds before it multiplies. */
enum gk_rounding {
    GK_ROUNDS_NOTHING,
    GK_ROUNDS_TO_Q8_1, /* the activations */
    GK_ROUNDS_TO_BF16, /* the activations and the weights */
    GK_ROUNDINGS
};

/* The one table of kernels, in any order. A new one takes the next number in ggufkit/device.h.
 *
 * X(enumerator, name, layout of the weights, what it rounds, whether it only picks one of the others) */
/* clang-format off */
#define GK_KERNEL_TABLE(X) \
    X(AUTO,       "auto",       GGUF, TO_Q8_1, true) \
    X(DMMV,       "dmmv",       GGUF, NOTHING, false) \
    X(MMVQ,       "mmvq",       GGUF, TO_Q8_1, false) \
    X(MMQ,        "mmq",        GGUF, TO_Q8_1, false) \
    X(MMQ_DP4A,   "mmq-dp4a",   GGUF, TO_Q8_1, false) \
    X(TILE,       "tile",       MMQ,  TO_BF16, true) \
    X(TILE_WGMMA, "tile-wgmma", MMQ,  TO_BF16, false) \
    X(TILE_MMA,   "tile-mma",   MMQ,  TO_BF16, false) \
    X(TILE_FMA,   "tile-fma",   MMQ,  NOTHING, false)
/* clang-format on */

#define GK_COUNT_KERNEL(...) +1 /* NOLINT(bugprone-macro-parentheses) */
#define GK_KERNELS (0 GK_KERNEL_TABLE(GK_COUNT_KERNEL))

struct gk_kernel_traits {
    const char *name;
    enum gk_layout layout;
    enum gk_rounding rounding;
    bool picks_another;
};

static inline struct gk_kernel_traits gk_kernel_traits_of(enum gk_kernel kernel)
{
    switch (kernel) {
#define GK_TRAITS(enumerator, name, layout, rounding, picks_another)                                        \
    case GK_KERNEL_##enumerator: {                                                                          \
        struct gk_kernel_traits traits = { name, GK_LAYOUT_##layout, GK_ROUNDS_##rounding, picks_another }; \
        return traits;                                                                                      \
    }
        GK_KERNEL_TABLE(GK_TRAITS)
#undef GK_TRAITS
    }
    __builtin_unreachable();
}

static inline const char *gk_kernel_name(enum gk_kernel kernel)
{
    return gk_kernel_traits_of(kernel).name;
}

static inline enum gk_rounding gk_rounding_of(enum gk_kernel kernel)
{
    return gk_kernel_traits_of(kernel).rounding;
}

static inline bool gk_takes_tiles(enum gk_kernel kernel)
{
    return gk_kernel_traits_of(kernel).layout == GK_LAYOUT_MMQ;
}

/* A set of kernels has the bit 1 << kernel for each. This one is of those that compute on LAYOUT. */
static inline unsigned gk_kernels_for(enum gk_layout layout)
{
    unsigned set = 0;

    for (unsigned kernel = 0; kernel < GK_KERNELS; kernel++) {
        struct gk_kernel_traits traits = gk_kernel_traits_of((enum gk_kernel)kernel);

        if (traits.layout == layout && !traits.picks_another)
            set |= 1u << kernel;
    }
    return set;
}

static inline bool gk_any_takes_tiles(unsigned set)
{
    for (unsigned kernel = 0; kernel < GK_KERNELS; kernel++)
        if (set >> kernel & 1 && gk_takes_tiles((enum gk_kernel)kernel))
            return true;
    return false;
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
