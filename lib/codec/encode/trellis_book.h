/* All that a trellis type's generator gives, sorted into cells of neighbouring points.
 *
 * Each dimension in turn cuts the points into equal bins, so that all cells are of one size. */
#ifndef GK_CODEC_ENCODE_TRELLIS_BOOK_H
#define GK_CODEC_ENCODE_TRELLIS_BOOK_H

#include "codec/types.h"
#include "ggufkit.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GK_TRELLIS_CELLS 256 /* in each bank */
#define GK_MOST_TRELLIS_POINTS 65536

/* A value of the generator is normal with a deviation of 37, so its quartiles are here and at 0. */
#define GK_TRELLIS_QUARTILE 25.0f

struct gk_trellis {
    int width;         /* weights a point: 8, or 4 */
    int points, banks; /* in a bank, of which a sub-block takes one */
    bool is_unsigned;  /* magnitudes, with signs stored apart */
};

struct gk_trellis_book {
    /* Four biased values a word. The first words of 32 points come together, then their second. */
    int32_t words[2 * GK_MOST_TRELLIS_POINTS];
    uint16_t indices[GK_MOST_TRELLIS_POINTS];
};

/* A width of 0 for any other type. */
struct gk_trellis gk_trellis_of(enum gk_type_id type);

/* Sorted at its first use. */
const struct gk_trellis_book *gk_trellis_book_of(enum gk_type_id type);

#ifdef __cplusplus
}
#endif

#endif
