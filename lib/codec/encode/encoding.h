/* How each type is encoded: which search, over which ranges, and how hard. */
#ifndef GK_CODEC_ENCODE_ENCODING_H
#define GK_CODEC_ENCODE_ENCODING_H

#include "codec/encode/searches.h"
#include "codec/encode/trellis_book.h"

#ifdef __cplusplus
extern "C" {
#endif

struct gk_encoding {
    enum gk_search search;
    float low, high; /* the outermost levels */

    /* A sub-scale n, from sub_low to sub_high, stands for n, or if odd for 2n + 1. */
    float sub_low, sub_high;
    bool odd;

    int value_bits; /* which table has the levels, or a trellis's sub-scales; 0 for none */
    float shift;    /* that a sub-block may add to all of its levels */
    struct gk_trellis trellis;

    enum gk_scale_format scale_format;
    float unit;          /* the stored scale, over what multiplies the levels */
    float largest_scale; /* as stored */
    float limit;         /* weights of this magnitude or more are refused */

    /* The scan puts a sub-block's extreme weight between these multiples of the outermost level. With an
     * offset, it moves either end of the range by these shares of it. A trellis wants the sum of the weights'
     * root mean square over the first, and of the extreme one over the second. */
    float scan_from, scan_to;

    struct gk_weighting with_importance, without;
    struct gk_effort_spent spent;
    float reach; /* gk_compensation_reach */
};

/* For a quantized type. */
struct gk_encoding gk_encoding_of(enum gk_type_id type, enum gk_effort effort);

#ifdef __cplusplus
}
#endif

#endif
