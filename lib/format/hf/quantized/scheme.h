/* What a folder's configuration says of its quantization. Schemes mix, and some tensors stay floats, so most
 * is learnt from the tensors themselves. */
#ifndef GK_FORMAT_HF_QUANTIZED_SCHEME_H
#define GK_FORMAT_HF_QUANTIZED_SCHEME_H

#include "format/hf/family/draft.h"

enum gk_method {
    GK_NOT_QUANTIZED,
    GK_BY_FP8,
    GK_BY_MXFP4,
    GK_BY_GPTQ,
    GK_BY_AWQ,
    GK_BY_COMPRESSED_TENSORS,
    GK_BY_MODELOPT
};

#define GK_MOST_GROUP_SIZES 8

/* Those that the configuration names anywhere, for one axis. */
struct gk_group_sizes {
    uint32_t all[GK_MOST_GROUP_SIZES];
    size_t count;
};

struct gk_scheme {
    enum gk_method method;
    struct gk_group_sizes cols, rows;
    unsigned widths;                                   /* a bit for each num_bits of up to 8 that it names */
    bool is_symmetric, is_in_order, has_lowered_zeros; /* as in a gk_packing */
};

/* Refuses a scheme that cannot be read. */
struct gk_scheme gk_read_scheme(struct gk_draft *draft);

/* The size that cuts LENGTH into COUNT groups, of which the last may be short, or 0 if there is none. */
uint32_t gk_group_size(const struct gk_group_sizes *sizes, uint64_t length, uint64_t count);

#endif
