/* The one table of tensor types. Every switch, kernel instance and test loop comes from it.
 *
 * X(name, codec, id in a GGUF file, weights a block, bytes a block, bytes of header a row)
 *
 * A quantized type's codec is its function gk_<codec>_unpack, and its inverse gk_<codec>_pack.
 * It has more columns:
 *
 *   span       32 if each pair of groups shares its scale and offset, else 16.
 *   middle     The middle code if there is an offset, else 0.
 *   bias       A power of two that makes every code positive or 0. 128 is right for any type, but products on
 *              tiles are faster with the one that the codec takes off, since the two then cancel.
 *   unpacking  One of enum gk_unpacking. PLAIN is right for any type whose blocks have no wide scale.
 *   ...        The sizes of a block's fields, up to five, which tiles keep apart. No read may cross from one
 *              field to the next. Files depend on these sizes: see gguf-tile(5). */
#ifndef GK_CODEC_TYPES_H
#define GK_CODEC_TYPES_H

/* clang-format off */
#define GK_FLOAT_TYPES(X) \
    X(F32,      f32,        0,   1,   4, 0) \
    X(F16,      f16,        1,   1,   2, 0) \
    X(F64,      f64,       28,   1,   8, 0) \
    X(BF16,     bf16,      30,   1,   2, 0)

#define GK_INTEGER_TYPES(X) \
    X(I8,       i8,        24,   1,   1, 0) \
    X(I16,      i16,       25,   1,   2, 0) \
    X(I32,      i32,       26,   1,   4, 0) \
    X(I64,      i64,       27,   1,   8, 0)

#define GK_MAINLINE_TYPES(X) \
    X(Q4_0,     q4_0,       2,  32,  18, 0, 32,  0,   8, NIBBLES_16, 2, 16) \
    X(Q4_1,     q4_1,       3,  32,  20, 0, 32,  8, 128, NIBBLES_16, 4, 16) \
    X(Q5_0,     q5_0,       6,  32,  22, 0, 32,  0,  16, PLAIN,      2, 4, 16) \
    X(Q5_1,     q5_1,       7,  32,  24, 0, 32, 16, 128, PLAIN,      4, 4, 16) \
    X(Q8_0,     q8_0,       8,  32,  34, 0, 32,  0, 128, PLAIN,      2, 32) \
    X(Q8_1,     q8_1,       9,  32,  36, 0, 32,  0, 128, PLAIN,      4, 32) \
    X(Q2_K,     q2_k,      10, 256,  84, 0, 16,  2, 128, PLAIN,      16, 64, 4) \
    X(Q3_K,     q3_k,      11, 256, 110, 0, 16,  0,   4, PLAIN,      32, 64, 8, 4, 2) \
    X(Q4_K,     q4_k,      12, 256, 144, 0, 32,  8, 128, NIBBLES_32, 16, 128) \
    X(Q5_K,     q5_k,      13, 256, 176, 0, 32, 16, 128, PLAIN,      16, 32, 128) \
    X(Q6_K,     q6_k,      14, 256, 210, 0, 16,  0,  32, PLAIN,      128, 64, 16, 2) \
    X(Q8_K,     q8_k,      15, 256, 292, 0, 32,  0, 128, WIDE_SCALE, 4, 256, 32) \
    X(IQ2_XXS,  iq2_xxs,   16, 256,  66, 0, 32,  0, 128, SLOW,       2, 64) \
    X(IQ2_XS,   iq2_xs,    17, 256,  74, 0, 16,  0, 128, SLOW,       2, 64, 8) \
    X(IQ3_XXS,  iq3_xxs,   18, 256,  98, 0, 32,  0, 128, SLOW,       2, 64, 32) \
    X(IQ1_S,    iq1_s,     19, 256,  50, 0, 32,  0, 128, SLOW,       2, 32, 16) \
    X(IQ4_NL,   iq4_nl,    20,  32,  18, 0, 32,  0, 128, PLAIN,      2, 16) \
    X(IQ3_S,    iq3_s,     21, 256, 110, 0, 32,  0, 128, SLOW,       2, 64, 8, 32, 4) \
    X(IQ2_S,    iq2_s,     22, 256,  82, 0, 16,  0, 128, SLOW,       2, 32, 32, 8, 8) \
    X(IQ4_XS,   iq4_xs,    23, 256, 136, 0, 32,  0, 128, SLOW,       8, 128) \
    X(IQ1_M,    iq1_m,     29, 256,  56, 0, 16,  0, 128, SLOW,       32, 16, 8) \
    X(TQ1_0,    tq1_0,     34, 256,  54, 0, 32,  0,   1, PLAIN,      48, 4, 2) \
    X(TQ2_0,    tq2_0,     35, 256,  66, 0, 32,  0,   1, PLAIN,      64, 2) \
    X(MXFP4,    mxfp4,     39,  32,  17, 0, 32,  0, 128, WIDE_SCALE, 1, 16) \
    X(NVFP4,    nvfp4,     40,  64,  36, 0, 16,  0, 128, PLAIN,      4, 32) \
    X(Q1_0,     q1_0,      41, 128,  18, 0, 32,  0,   1, PLAIN,      2, 16) \
    X(Q2_0,     q2_0,      42,  64,  18, 0, 32,  0,   1, PLAIN,      2, 16)

#define GK_IK_TYPES(X) \
    X(Q6_0,     q6_0,     133,  32,  26, 0, 32,  0,  32, PLAIN,      2, 8, 16) \
    X(IQ1_BN,   iq1_bn,   134,  64,  13, 2, 32,  0,   1, PLAIN,      12, 1) \
    X(IQ2_BN,   iq2_bn,   135,  64,  16, 4, 32,  0,   1, PLAIN,      16) \
    X(IQ2_K,    iq2_k,    137, 256,  76, 0, 16,  0, 128, PLAIN,      12, 64) \
    X(IQ3_K,    iq3_k,    138, 256, 110, 0, 16,  0, 128, PLAIN,      14, 64, 32) \
    X(IQ4_K,    iq4_k,    139, 256, 144, 0, 16,  0, 128, PLAIN,      16, 128) \
    X(IQ5_K,    iq5_k,    140, 256, 176, 0, 16,  0, 128, PLAIN,      16, 128, 32) \
    X(IQ6_K,    iq6_k,    141, 256, 212, 0, 16,  0, 128, PLAIN,      20, 128, 64) \
    X(IQ4_KS,   iq4_ks,   144, 256, 136, 4, 32,  0, 128, PLAIN,      8, 128) \
    X(IQ2_KS,   iq2_ks,   145, 256,  70, 2, 32,  0, 128, PLAIN,      6, 64) \
    X(IQ4_KSS,  iq4_kss,  146, 256, 128, 4, 32,  0, 128, PLAIN,      128) \
    X(Q8_KV,    q8_kv,    151,  32,  32, 8, 32,  0, 128, PLAIN,      32) \
    X(IQ5_KS,   iq5_ks,   152, 256, 168, 4, 32,  0, 128, PLAIN,      8, 128, 32) \
    X(IQ2_KT,   iq2_kt,   153, 256,  68, 4, 32,  0, 128, SLOW,       4, 64) \
    X(IQ3_KT,   iq3_kt,   154, 256, 100, 4, 32,  0, 128, SLOW,       4, 64, 32) \
    X(IQ4_KT,   iq4_kt,   155, 256, 128, 4, 32,  0, 128, SLOW,       32, 64, 32) \
    X(IQ3_KS,   iq3_ks,   156, 256, 102, 2, 32,  0, 128, PLAIN,      6, 64, 32) \
    X(IQ2_KL,   iq2_kl,   157, 256,  86, 2, 32,  0, 128, PLAIN,      6, 64, 16) \
    X(IQ1_KT,   iq1_kt,   158, 256,  56, 4, 32,  0, 128, SLOW,       8, 32, 16)
/* clang-format on */

#define GK_QUANTIZED_TYPES(X) GK_MAINLINE_TYPES(X) GK_IK_TYPES(X)
#define GK_ALL_TYPES(X) GK_FLOAT_TYPES(X) GK_INTEGER_TYPES(X) GK_QUANTIZED_TYPES(X)

enum gk_type_id {
    GK_TYPE_NONE = -1,
#define GK_TYPE_ID(name, codec, id, ...) GK_TYPE_##name = (id),
    GK_ALL_TYPES(GK_TYPE_ID)
#undef GK_TYPE_ID
};

/* What products on tiles know of how a type is unpacked. */
enum gk_unpacking {
    GK_UNPACKING_PLAIN,
    GK_UNPACKING_WIDE_SCALE, /* a block's scale may be beyond the range of an f16 */
    GK_UNPACKING_SLOW,       /* codes come from a codebook or a generator, or it measures as slow as those */
    GK_UNPACKING_NIBBLES_16, /* 16 codes in low nibbles, and the next 16 in the high ones of the same bytes */
    GK_UNPACKING_NIBBLES_32  /* likewise in runs of 32 */
};

/* A longer row is converted in pieces of this length, so that memory does not depend on any shape. */
#define GK_ROW_PIECE 65536

#define GK_COUNT_TYPE(...) +1 /* NOLINT(bugprone-macro-parentheses) */
#define GK_TYPE_COUNT (0 GK_ALL_TYPES(GK_COUNT_TYPE))

#endif
