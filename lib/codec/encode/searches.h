/* The kinds of search that encode a block, and what steers them. */
#ifndef GK_CODEC_ENCODE_SEARCHES_H
#define GK_CODEC_ENCODE_SEARCHES_H

#include <stdbool.h>

/* The values that a weight's code can stand for. */
enum gk_levels {
    GK_LEVELS_EVEN,   /* the integers from low to high */
    GK_LEVELS_OFFSET, /* 0 to high, less an offset */
    GK_LEVELS_SIGN,
    GK_LEVELS_FP4,
    GK_LEVELS_IQ4,

    /* ik_llama.cpp's. In place of codes, their searches yield indices. */
    GK_LEVELS_TABLE,
    GK_LEVELS_PARITY, /* a table, of whose indices each four have an even count of set bits */
    GK_LEVELS_PAIRS,
    GK_LEVELS_TRELLIS,

    /* Codebooks: weights are chosen eight at a time. */
    GK_LEVELS_IQ1_S,
    GK_LEVELS_IQ1_M,
    GK_LEVELS_IQ2_XXS,
    GK_LEVELS_IQ2_XS,
    GK_LEVELS_IQ2_S,
    GK_LEVELS_IQ3_XXS,
    GK_LEVELS_IQ3_S
};

#define GK_YIELDS_INDICES(levels)                                                                  \
    ((levels) == GK_LEVELS_TABLE || (levels) == GK_LEVELS_PARITY || (levels) == GK_LEVELS_PAIRS || \
     (levels) == GK_LEVELS_TRELLIS)

#define GK_IS_CODEBOOK(levels)                                                                       \
    ((levels) == GK_LEVELS_IQ1_S || (levels) == GK_LEVELS_IQ1_M || (levels) == GK_LEVELS_IQ2_XXS ||  \
     (levels) == GK_LEVELS_IQ2_XS || (levels) == GK_LEVELS_IQ2_S || (levels) == GK_LEVELS_IQ3_XXS || \
     (levels) == GK_LEVELS_IQ3_S)

/* The searches that are compiled. Types of one shape share one.
 *
 * X(name, levels, weights a part, parts a sub-block, parts a block)
 *
 * A sub-block shares a scale. A block of several has one stored scale, and a small integer for each. */
/* clang-format off */
#define GK_SCALAR_SEARCHES(X) \
    X(EVEN_32,      EVEN,    32, 1,  1) \
    X(EVEN_64,      EVEN,    32, 2,  2) \
    X(EVEN_256,     EVEN,    32, 8,  8) \
    X(EVEN_16X16,   EVEN,    16, 1, 16) \
    X(OFFSET_32,    OFFSET,  32, 1,  1) \
    X(OFFSET_16X16, OFFSET,  16, 1, 16) \
    X(OFFSET_8X32,  OFFSET,  32, 1,  8) \
    X(SIGN_128,     SIGN,    32, 4,  4) \
    X(FP4_16,       FP4,     16, 1,  1) \
    X(FP4_32,       FP4,     32, 1,  1) \
    X(IQ4_32,       IQ4,     32, 1,  1) \
    X(IQ4_8X32,     IQ4,     32, 1,  8)

/* The ones with sub-blocks of 32 have the row's scale in place of the block's. */
#define GK_IK_SEARCHES(X) \
    X(TABLE_16X16,  TABLE,   16, 1, 16) \
    X(TABLE_ROW,    TABLE,   32, 1,  8) \
    X(PARITY_ROW,   PARITY,  32, 1,  8) \
    X(PAIRS_ROW,    PAIRS,   32, 1,  8) \
    X(TRELLIS_ROW,  TRELLIS, 32, 1,  8)

#define GK_CODEBOOK_SEARCHES(X) \
    X(IQ1_S,        IQ1_S,    8, 4, 32) \
    X(IQ1_M,        IQ1_M,    8, 2, 32) \
    X(IQ2_XXS,      IQ2_XXS,  8, 4, 32) \
    X(IQ2_XS,       IQ2_XS,   8, 2, 32) \
    X(IQ2_S,        IQ2_S,    8, 2, 32) \
    X(IQ3_XXS,      IQ3_XXS,  8, 4, 32) \
    X(IQ3_S,        IQ3_S,    8, 4, 32)
/* clang-format on */

#define GK_SEARCHES(X) GK_SCALAR_SEARCHES(X) GK_IK_SEARCHES(X) GK_CODEBOOK_SEARCHES(X)

enum gk_search {
    GK_SEARCH_FLAT_ROW = -1, /* even levels under the row's scale, with no blocks to search */
#define GK_SEARCH_ID(name, ...) GK_SEARCH_##name,
    GK_SEARCHES(GK_SEARCH_ID)
#undef GK_SEARCH_ID
};

enum gk_scale_format {
    GK_SCALE_F16,
    GK_SCALE_F32,
    GK_SCALE_E4M3, /* halved, as are the next, to match the doubled FP4 levels */
    GK_SCALE_E8M0
};

/* An error counts its importance, if rooted times sqrt(spread * m + x^2), with m the mean x^2 nearby. */
struct gk_weighting {
    bool rooted;
    float spread;
    bool over_row; /* m is the row's, not the block's */
};

/* For a trellis, SCAN counts visits to the book, and REACH the cells of each. */
struct gk_effort_spent {
    int scan;   /* scales tried for each sub-block, each then fitted by least squares */
    int refine; /* times that the best is tried again */
    int supers; /* block scales tried, judged by how near their multiples come to the sub-blocks' own */
    int reach;  /* neighbours tried on either side of each sub-scale */
    int rounds; /* of trying neighbours, then fitting the block scale again */
};

#endif
