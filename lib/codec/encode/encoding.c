#include "codec/encode/encoding.h"

#include <assert.h>

#include "codec/floats.h"
#include "codec/trellis.h"

/* With an importance matrix a type has ggml's objective, if ggml has one. Without, it has whichever of
 * these gave real models the lower KL divergence; see docs/performance.md. */
/* clang-format off */
#define PLAIN     { false, 0, false }
#define ROOT      { true, 1, false }
#define WIDE_ROOT { true, 2, false }
#define ROW_ROOT  { true, 1, true }
/* clang-format on */

struct row {
    enum gk_type_id type;
    enum gk_search search;
    short low, high, sub_low, sub_high;
    float scan_from, scan_to;
    struct gk_weighting with_importance, without;
    struct gk_effort_spent spent[3]; /* by effort */
};

/* clang-format off */
#define ROW(type, search, ...) { GK_TYPE_##type, GK_SEARCH_##search, __VA_ARGS__ }
#define FLAT(scan, refine) { scan, refine, 0, 0, 0 }
#define VISITS(visits, cells) { visits, 0, 0, cells, 0 }

static const struct row rows[] = {
    /*  type     search        levels     sub-scales scan           weighting             fast, default, max */
    ROW(Q4_0,    EVEN_32,        -8,   7,    0,   0,  0.80f, 1.25f, ROW_ROOT,  ROOT,  { FLAT(8, 1), FLAT(32, 1), FLAT(128, 2) }),
    ROW(Q5_0,    EVEN_32,       -16,  15,    0,   0,  0.80f, 1.12f, ROW_ROOT,  ROOT,  { FLAT(8, 1), FLAT(40, 1), FLAT(160, 2) }),
    ROW(Q8_0,    EVEN_32,      -127, 127,    0,   0,  0.93f, 1.00f, PLAIN,     PLAIN, { FLAT(0, 0), FLAT(8, 0), FLAT(64, 1) }),
    ROW(Q8_1,    EVEN_32,      -127, 127,    0,   0,  0.93f, 1.00f, PLAIN,     PLAIN, { FLAT(0, 0), FLAT(8, 0), FLAT(64, 1) }),
    ROW(Q8_K,    EVEN_256,     -127, 127,    0,   0,  0.97f, 1.00f, PLAIN,     PLAIN, { FLAT(0, 0), FLAT(8, 0), FLAT(64, 1) }),
    ROW(Q2_0,    EVEN_64,        -1,   2,    0,   0,  0.90f, 2.40f, ROOT,      ROOT,  { FLAT(6, 1), FLAT(16, 2), FLAT(64, 3) }),
    ROW(TQ1_0,   EVEN_256,       -1,   1,    0,   0,  1.00f, 4.00f, ROOT,      ROOT,  { FLAT(4, 1), FLAT(12, 2), FLAT(48, 3) }),
    ROW(TQ2_0,   EVEN_256,       -1,   1,    0,   0,  1.00f, 4.00f, ROOT,      ROOT,  { FLAT(4, 1), FLAT(12, 2), FLAT(48, 3) }),
    ROW(Q1_0,    SIGN_128,       -1,   1,    0,   0,  1.00f, 1.00f, PLAIN,     PLAIN, { FLAT(0, 0), FLAT(0, 0), FLAT(0, 0) }),
    ROW(MXFP4,   FP4_32,        -12,  12,    0,   0,  0.35f, 2.00f, ROOT,      ROOT,  { FLAT(2, 0), FLAT(4, 0), FLAT(8, 0) }),
    ROW(NVFP4,   FP4_16,        -12,  12,    0,   0,  0.55f, 1.25f, ROOT,      ROOT,  { FLAT(6, 0), FLAT(20, 0), FLAT(40, 0) }),
    ROW(IQ4_NL,  IQ4_32,       -127, 113,    0,   0,  0.65f, 1.20f, WIDE_ROOT, ROOT,  { FLAT(8, 1), FLAT(40, 1), FLAT(160, 2) }),
    ROW(Q4_1,    OFFSET_32,       0,  15,    0,   0, -0.08f, 0.08f, ROW_ROOT,  ROOT,  { FLAT(16, 1), FLAT(64, 1), FLAT(256, 2) }),
    ROW(Q5_1,    OFFSET_32,       0,  31,    0,   0, -0.06f, 0.04f, ROW_ROOT,  ROOT,  { FLAT(16, 1), FLAT(64, 1), FLAT(256, 2) }),
    ROW(Q2_K,    OFFSET_16X16,    0,   3,    0,  15, -0.10f, 0.30f, ROOT,      PLAIN, { { 8, 1, 8, 0, 1 }, { 32, 1, 16, 1, 2 }, { 128, 2, 64, 2, 3 } }),
    ROW(Q4_K,    OFFSET_8X32,     0,  15,    0,  63, -0.08f, 0.08f, WIDE_ROOT, PLAIN, { { 16, 1, 8, 0, 1 }, { 64, 1, 32, 1, 1 }, { 256, 2, 96, 2, 2 } }),
    ROW(Q5_K,    OFFSET_8X32,     0,  31,    0,  63, -0.06f, 0.04f, WIDE_ROOT, ROOT,  { { 16, 1, 8, 0, 1 }, { 64, 1, 32, 1, 1 }, { 256, 2, 96, 2, 2 } }),
    ROW(Q3_K,    EVEN_16X16,     -4,   3,  -32,  31,  0.75f, 1.50f, WIDE_ROOT, PLAIN, { { 8, 1, 4, 0, 1 }, { 24, 1, 16, 1, 1 }, { 96, 2, 64, 2, 2 } }),
    ROW(Q6_K,    EVEN_16X16,    -32,  31, -128, 127,  0.80f, 1.05f, PLAIN,     ROOT,  { { 12, 0, 4, 0, 1 }, { 40, 0, 16, 1, 1 }, { 160, 1, 64, 3, 2 } }),
    ROW(IQ4_XS,  IQ4_8X32,     -127, 113,  -32,  31,  0.65f, 1.20f, WIDE_ROOT, ROOT,  { { 8, 1, 8, 0, 1 }, { 40, 1, 32, 1, 1 }, { 160, 2, 96, 3, 2 } }),
    ROW(IQ3_S,   IQ3_S,         -15,  15,    0,  15,  0.70f, 1.30f, WIDE_ROOT, ROOT,  { { 2, 0, 8, 0, 1 }, { 6, 0, 16, 1, 1 }, { 24, 2, 64, 2, 2 } }),
    ROW(IQ3_XXS, IQ3_XXS,       -62,  62,    0,  15,  0.70f, 1.30f, WIDE_ROOT, ROOT,  { { 2, 0, 8, 0, 1 }, { 10, 1, 16, 1, 1 }, { 24, 2, 64, 2, 2 } }),
    ROW(IQ2_S,   IQ2_S,         -43,  43,    0,  15,  0.60f, 1.50f, WIDE_ROOT, ROOT,  { { 2, 0, 8, 0, 1 }, { 8, 1, 16, 1, 1 }, { 24, 2, 64, 2, 2 } }),
    ROW(IQ2_XS,  IQ2_XS,        -43,  43,    0,  15,  0.60f, 1.50f, ROOT,      ROOT,  { { 2, 0, 8, 0, 1 }, { 10, 1, 16, 1, 1 }, { 24, 2, 64, 2, 2 } }),
    ROW(IQ2_XXS, IQ2_XXS,       -43,  43,    0,  15,  0.70f, 1.60f, ROOT,      ROOT,  { { 2, 0, 8, 0, 1 }, { 10, 1, 16, 1, 1 }, { 24, 2, 64, 2, 2 } }),
    ROW(IQ1_M,   IQ1_M,          -9,   9,    0,   7,  1.00f, 2.40f, WIDE_ROOT, ROOT,  { { 1, 0, 8, 0, 1 }, { 3, 0, 16, 1, 1 }, { 12, 2, 64, 1, 2 } }),
    ROW(IQ1_S,   IQ1_S,          -9,   9,    0,   7,  1.00f, 2.60f, WIDE_ROOT, ROOT,  { { 1, 0, 8, 0, 1 }, { 2, 0, 16, 0, 1 }, { 12, 2, 64, 1, 2 } }),

    ROW(Q6_0,    EVEN_32,       -32,  31,    0,   0,  0.80f, 1.06f, ROW_ROOT,  ROOT,  { FLAT(8, 1), FLAT(40, 1), FLAT(160, 2) }),
    ROW(Q8_KV,   FLAT_ROW,     -127, 127,    0,   0,  0.97f, 1.30f, PLAIN,     PLAIN, { FLAT(0, 0), FLAT(3, 0), FLAT(24, 1) }),
    ROW(IQ1_BN,  FLAT_ROW,       -1,   1,    0,   0,  1.00f, 9.00f, PLAIN,     PLAIN, { FLAT(1, 1), FLAT(1, 2), FLAT(16, 4) }),
    ROW(IQ2_BN,  FLAT_ROW,       -1,   1,    0,   0,  1.00f, 9.00f, PLAIN,     PLAIN, { FLAT(1, 1), FLAT(1, 2), FLAT(16, 4) }),
    ROW(IQ2_K,   TABLE_16X16,   -31,  17,   -8,   7,  0.75f, 1.70f, WIDE_ROOT, ROOT,  { { 8, 0, 4, 0, 1 }, { 20, 1, 16, 1, 1 }, { 96, 2, 64, 2, 2 } }),
    ROW(IQ3_K,   TABLE_16X16,   -63,  47,  -16,  15,  0.70f, 1.35f, WIDE_ROOT, ROOT,  { { 8, 0, 4, 0, 1 }, { 32, 1, 16, 1, 1 }, { 128, 2, 64, 2, 2 } }),
    ROW(IQ4_K,   TABLE_16X16,  -127, 113,  -32,  31,  0.65f, 1.20f, WIDE_ROOT, ROOT,  { { 12, 0, 4, 0, 1 }, { 48, 1, 16, 1, 1 }, { 192, 2, 64, 3, 2 } }),
    ROW(IQ5_K,   TABLE_16X16,  -126, 121,  -32,  31,  0.70f, 1.10f, WIDE_ROOT, ROOT,  { { 12, 0, 4, 0, 1 }, { 48, 1, 16, 1, 1 }, { 192, 2, 64, 3, 2 } }),
    ROW(IQ6_K,   TABLE_16X16,  -127, 121, -128, 127,  0.75f, 1.05f, WIDE_ROOT, ROOT,  { { 12, 0, 4, 0, 1 }, { 48, 0, 16, 1, 1 }, { 192, 1, 64, 3, 2 } }),
    ROW(IQ2_KS,  TABLE_ROW,     -31,  17,  -16,  15,  0.80f, 1.90f, WIDE_ROOT, ROOT,  { { 8, 0, 4, 0, 1 }, { 20, 1, 16, 1, 1 }, { 96, 2, 64, 2, 1 } }),
    ROW(IQ3_KS,  TABLE_ROW,     -63,  47,  -16,  15,  0.70f, 1.45f, WIDE_ROOT, ROOT,  { { 8, 0, 4, 0, 1 }, { 32, 1, 16, 1, 1 }, { 128, 2, 64, 2, 1 } }),
    ROW(IQ4_KS,  TABLE_ROW,    -127, 113,  -64,  63,  0.65f, 1.20f, WIDE_ROOT, ROOT,  { { 12, 0, 4, 0, 1 }, { 48, 1, 16, 1, 1 }, { 192, 2, 64, 3, 1 } }),
    ROW(IQ5_KS,  TABLE_ROW,    -126, 121,  -64,  63,  0.70f, 1.10f, WIDE_ROOT, ROOT,  { { 12, 0, 4, 0, 1 }, { 48, 1, 16, 1, 1 }, { 192, 2, 64, 3, 1 } }),
    ROW(IQ4_KSS, PARITY_ROW,   -127, 113,  -64,  63,  0.65f, 1.20f, WIDE_ROOT, ROOT,  { { 8, 0, 4, 0, 1 }, { 32, 1, 16, 1, 1 }, { 128, 2, 64, 3, 1 } }),
    ROW(IQ2_KL,  PAIRS_ROW,     -63,  47,  -32,  31,  0.70f, 1.45f, WIDE_ROOT, ROOT,  { { 4, 0, 4, 0, 1 }, { 14, 1, 16, 1, 1 }, { 64, 2, 64, 2, 1 } }),
    ROW(IQ1_KT,  TRELLIS_ROW,  -126, 126, -127, 113,     70,   200, WIDE_ROOT, ROOT,  { VISITS(2, 8), VISITS(2, 16), VISITS(2, 32) }),
    ROW(IQ2_KT,  TRELLIS_ROW,  -126, 126, -127, 113,     80,   160, WIDE_ROOT, ROOT,  { VISITS(2, 2), VISITS(2, 6), VISITS(2, 32) }),
    ROW(IQ3_KT,  TRELLIS_ROW,  -126, 126,    0,  15,    300,   110, WIDE_ROOT, ROOT,  { VISITS(1, 4), VISITS(2, 12), VISITS(2, 32) }),
    ROW(IQ4_KT,  TRELLIS_ROW,  -126, 126,  -64,  63,     80,   130, WIDE_ROOT, ROOT,  { VISITS(4, 2), VISITS(8, 6), VISITS(12, 12) }),
};
/* clang-format on */

/* Each of these types is named for the bits of its table. */
static void add_ik_particulars(const struct gk_type *type, struct gk_encoding *encoding)
{
    static const float shifts[] = { [2] = 5, [3] = 4, [4] = 4, [5] = 2, [6] = 1 };

    encoding->trellis = gk_trellis_of((enum gk_type_id)type->id);
    if (type->header_bytes >= sizeof(float))
        encoding->scale_format = GK_SCALE_F32;
    if (encoding->search >= GK_SEARCH_TABLE_16X16 && encoding->search <= GK_SEARCH_PARITY_ROW) {
        encoding->value_bits = type->name[2] - '0';
        encoding->shift = shifts[encoding->value_bits];
        encoding->odd = type->id == GK_TYPE_IQ3_K || encoding->scale_format == GK_SCALE_F32;
    }
    if (type->id == GK_TYPE_IQ1_KT || type->id == GK_TYPE_IQ2_KT)
        encoding->value_bits = 4;
    if (type->id == GK_TYPE_IQ2_KT || type->id == GK_TYPE_IQ3_KT)
        encoding->unit = 1 / (type->id == GK_TYPE_IQ2_KT ? GK_IQ2_KT_FACTOR : GK_IQ3_KT_FACTOR);
}

/* What the types' own rules add to the table. */
static void add_particulars(enum gk_type_id type, struct gk_encoding *encoding)
{
    switch (type) {
    case GK_TYPE_Q8_1:
        /* Its sum of 32 weights is an f16 too. */
        encoding->limit = 2000;
        break;
    case GK_TYPE_Q8_K:
        encoding->scale_format = GK_SCALE_F32;
        break;
    case GK_TYPE_MXFP4:
        encoding->scale_format = GK_SCALE_E8M0;
        encoding->largest_scale = 65536;
        break;
    case GK_TYPE_NVFP4:
        encoding->scale_format = GK_SCALE_E4M3;
        encoding->largest_scale = 224;
        encoding->limit = nextafterf(224 * encoding->high, INFINITY);
        break;
    case GK_TYPE_Q4_1:
    case GK_TYPE_Q5_1:
        encoding->limit = GK_F16_OVERFLOW;
        break;
    case GK_TYPE_Q2_K:
    case GK_TYPE_Q4_K:
    case GK_TYPE_Q5_K:
    case GK_TYPE_IQ1_S:
        /* ggml's CUDA kernels hold a scale times its sub-scale in an f16: 15 or 63 times this fits. */
        encoding->largest_scale = type == GK_TYPE_Q2_K || type == GK_TYPE_IQ1_S ? 4364 : 1039;
        encoding->limit = GK_F16_OVERFLOW;
        break;
    default:
        break;
    }
}

static float unit_of(enum gk_search search)
{
    if (!gk_searches_codebook(search) || search == GK_SEARCH_IQ3_S)
        return 1;
    return search == GK_SEARCH_IQ3_XXS ? 4 : 8;
}

struct gk_encoding gk_encoding_of(enum gk_type_id type, enum gk_effort effort)
{
    const struct row *row = rows;

    for (; row->type != type; row++)
        assert(row + 1 < rows + sizeof rows / sizeof *rows);

    struct gk_encoding encoding = {
        .search = row->search,
        .low = row->low,
        .high = row->high,
        .sub_low = row->sub_low,
        .sub_high = row->sub_high,
        .odd = gk_searches_codebook(row->search),
        .scale_format = GK_SCALE_F16,
        .unit = unit_of(row->search),
        .largest_scale = GK_F16_MAX,
        .limit = GK_F16_OVERFLOW * fminf(row->high, -(float)row->low),
        .scan_from = row->scan_from,
        .scan_to = row->scan_to,
        .with_importance = row->with_importance,
        .without = row->without,
        .spent = row->spent[effort],
    };
    add_particulars(type, &encoding);
    if (gk_type_by_id((uint32_t)type)->kind == GK_KIND_IK)
        add_ik_particulars(gk_type_by_id((uint32_t)type), &encoding);
    return encoding;
}
