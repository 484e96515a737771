/* One product of a batch that holds its text twice. The first copy stays the original model's. The second
 * gets what the rounded matrix gives, which is first corrected towards the first copy's results. */
#ifndef GK_EVAL_REFINE_PRODUCT_H
#define GK_EVAL_REFINE_PRODUCT_H

#include "eval/compute.h"
#include "eval/refine/rounder.h"
#include "eval/refine/streams.h"

struct gk_twin_product {
    struct gk_compute *compute;
    const struct gk_rounder *rounder;
    const struct ggml_tensor *node; /* just computed; its input and it are contiguous floats */
    bool takes_correction;

    /* As in gk_streams, and on the same device. */
    const struct ggml_tensor *gates, *streams[GK_MOST_STREAMS];
    float gains[GK_MOST_STREAMS];
    size_t stream_count;
};

int gk_refine_product(const struct gk_twin_product *product, struct gk_error *err);

#endif
