/* The inner loops of an engine's products. A panel of weights is decoded into the first-level cache, and then
 * serves every vector. Nothing is rounded but the sums, in F32. */
#include "cpu/band.h"

#include "codec/unpack.h"
#include "cpu/kernels.h"

#define PANEL_ROWS 4u
#define PANEL_COLS 1024u

/* The sums of a panel with MOST_VECTORS vectors, and their operands, fill the registers. */
#if defined(__AVX512F__)
#define LANES 16u
#define MOST_VECTORS 6u
#elif defined(__AVX2__)
#define LANES 8u
#define MOST_VECTORS 3u
#elif defined(GK_NEON)
#define LANES 4u
#define MOST_VECTORS 6u
#else
#define LANES 4u
#define MOST_VECTORS 2u
#endif

typedef int8_t i8x16 __attribute__((vector_size(16)));
typedef int16_t i16x16 __attribute__((vector_size(32)));
typedef int32_t i32x16 __attribute__((vector_size(64)));
typedef int32_t i32x4 __attribute__((vector_size(16)));
typedef float f32x4 __attribute__((vector_size(16)));
typedef float lanes __attribute__((vector_size(4 * LANES)));

GK_CODEC lanes multiply_add(lanes a, lanes b, lanes sum)
{
#if defined(__AVX512F__)
    return _mm512_fmadd_ps(a, b, sum);
#elif defined(__AVX2__)
    return _mm256_fmadd_ps(a, b, sum);
#elif defined(GK_NEON)
    return vfmaq_f32(sum, a, b);
#else
    return a * b + sum;
#endif
}

/* LANES of the codes, from FIRST on. */
GK_CODEC lanes widen(i8x16 codes, unsigned first)
{
#if defined(__AVX512F__)
    (void)first;
    return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32((__m128i)codes));
#elif defined(__AVX2__)
    return _mm256_cvtepi32_ps(
        _mm256_cvtepi8_epi32(first ? _mm_srli_si128((__m128i)codes, 8) : (__m128i)codes));
#else
    /* Widening in two steps is what compilers turn into vector instructions. */
    union {
        i32x16 all;
        i32x4 quarters[4];
    } wide = { __builtin_convertvector(__builtin_convertvector(codes, i16x16), i32x16) };
    return __builtin_convertvector(wide.quarters[first / LANES], lanes);
#endif
}

GK_CODEC void expand_group(struct gk_group group, float *out)
{
    i8x16 codes;

    memcpy(&codes, &group.codes, sizeof codes);
    GK_UNROLL
    for (unsigned first = 0; first < GK_GROUP_WEIGHTS; first += LANES)
        *(lanes *)(out + first) = group.scale * widen(codes, first) - group.offset;
}

/* With a block's groups unrolled, their shifts are constants and their scales are read once. That is long to
 * compile, so it is left out where it gains little: for slow types, for old CPUs, and under a sanitizer. */
#if defined(__SANITIZE_ADDRESS__) || (defined(__x86_64__) && !defined(__AVX2__))
#define UNROLL_PLAIN UNROLL_SLOW
#else
#define UNROLL_PLAIN GK_UNROLL
#endif
#define UNROLL_SLOW GK_GCC_UNROLL(1)
#define UNROLL_WIDE_SCALE UNROLL_PLAIN
#define UNROLL_NIBBLES_16 UNROLL_PLAIN
#define UNROLL_NIBBLES_32 UNROLL_PLAIN

/* COUNT weights of the row, from FIRST on. Both are whole blocks. */
typedef void expand_fn(const uint8_t *row, uint32_t first, uint32_t count, float *out);

/* A block is read before anything is stored, since the compiler takes it that a store may change it. */
/* clang-format off */
#define EXPAND(name, codec, id, weights, bytes, header, span, middle, bias, unpacking, ...) \
    static void expand_##codec(const uint8_t *row, uint32_t first, uint32_t count, float *out) \
    { \
        for (uint32_t index = first / (weights); index < (first + count) / (weights); index++) { \
            struct gk_block block = gk_block_at(GK_TYPE_##name, row, index); \
            struct gk_group groups[(weights) / GK_GROUP_WEIGHTS]; \
            \
            UNROLL_##unpacking \
            for (unsigned n = 0; n < GK_COUNT(groups); n++) \
                groups[n] = gk_##codec##_unpack(block, n); \
            UNROLL_##unpacking \
            for (unsigned n = 0; n < GK_COUNT(groups); n++, out += GK_GROUP_WEIGHTS) \
                expand_group(groups[n], out); \
        } \
    }
/* clang-format on */
GK_QUANTIZED_TYPES(EXPAND)

#define ENTRY(name, codec, id, ...) [id] = expand_##codec,
static expand_fn *const expanders[] = { GK_QUANTIZED_TYPES(ENTRY) };

GK_CODEC f32x4 add_quarters(lanes all)
{
    union {
        lanes all;
        f32x4 quarters[LANES / 4];
    } split = { all };
    f32x4 sum = split.quarters[0];

    GK_UNROLL
    for (unsigned n = 1; n < LANES / 4; n++)
        sum += split.quarters[n];
    return sum;
}

GK_CODEC f32x4 add_pairs(f32x4 a, f32x4 b)
{
    return (f32x4){ a[0], a[2], b[0], b[2] } + (f32x4){ a[1], a[3], b[1], b[3] };
}

/* Each starts a cache line further into its page, so that the rows do not compete for the cache's sets. */
struct panel {
    _Alignas(64) float weights[PANEL_ROWS][PANEL_COLS + 16];
    uint32_t row, col, cols; /* its place in the band */
};

/* COUNT is a constant. Each sum is made in one order, whichever vectors it shares a turn with. */
GK_CODEC void multiply(const struct panel *panel, const struct gk_band *band, uint32_t first, unsigned count)
{
    lanes sums[MOST_VECTORS][PANEL_ROWS] = { 0 };

    for (size_t col = 0; col < panel->cols; col += LANES) {
        GK_UNROLL
        for (unsigned vector = 0; vector < count; vector++) {
            lanes x;

            memcpy(&x, band->vectors[first + vector] + panel->col + col, sizeof x);
            GK_UNROLL
            for (unsigned row = 0; row < PANEL_ROWS; row++)
                sums[vector][row] =
                    multiply_add(*(const lanes *)&panel->weights[row][col], x, sums[vector][row]);
        }
    }
    GK_UNROLL
    for (unsigned vector = 0; vector < count; vector++) {
        float *out = band->sums[first + vector] + panel->row;
        f32x4 sum;

        memcpy(&sum, out, sizeof sum);
        sum += add_pairs(add_pairs(add_quarters(sums[vector][0]), add_quarters(sums[vector][1])),
                         add_pairs(add_quarters(sums[vector][2]), add_quarters(sums[vector][3])));
        memcpy(out, &sum, sizeof sum);
    }
}

static void multiply_all(const struct panel *panel, const struct gk_band *band)
{
    uint32_t done = 0;

    for (; done + MOST_VECTORS <= band->count; done += MOST_VECTORS)
        multiply(panel, band, done, MOST_VECTORS);
    for (; done + 2 <= band->count; done += 2)
        multiply(panel, band, done, 2);
    if (done < band->count)
        multiply(panel, band, done, 1);
}

void GK_FOR_THIS_ISA(gk_band)(const struct gk_band *band)
{
    size_t row_bytes = gk_row_bytes(band->type, band->cols);
    expand_fn *expand_row = expanders[band->type->id];
    struct panel panel;

    for (panel.col = 0; panel.col < band->cols; panel.col += PANEL_COLS) {
        panel.cols = GK_MIN(PANEL_COLS, band->cols - panel.col);
        for (panel.row = 0; panel.row < band->rows; panel.row += PANEL_ROWS) {
            /* Rows past the last repeat it. */
            for (uint32_t n = 0; n < PANEL_ROWS; n++)
                expand_row(band->weights + GK_MIN(panel.row + n, band->rows - 1) * row_bytes, panel.col,
                           panel.cols, panel.weights[n]);
            multiply_all(&panel, band);
        }
    }
}
