/* The CPU's inner loops. Their sources are compiled once for each instruction set, with GK_ISA naming it. */
#ifndef GK_CPU_KERNELS_H
#define GK_CPU_KERNELS_H

#include "backend/backend.h"
#include "codec/fit.h"

/* Converts to the task's gk_decode_target, and returns whether every weight is in range. */
typedef bool gk_decode_fn(const struct gk_task *task, const uint8_t *in, uint8_t *out);

/* Rows to encode, and room to do it in. */
struct gk_encode_batch {
    uint32_t rows, cols;
    const float *weights, *importance;
    float *row_means, *emphasis;
    int8_t *codes;
    struct gk_group_fit *groups;
};

static inline struct gk_row gk_batch_row(const struct gk_encode_batch *batch, uint32_t row)
{
    uint32_t at = row * batch->cols;

    return (struct gk_row){ batch->weights + at, batch->importance, batch->cols, batch->codes + at,
                            batch->groups + at / GK_GROUP_WEIGHTS };
}

/* The first finds the batch's codes and groups, and the second writes those as the task's type. */
typedef void gk_search_fn(const struct gk_task *task, const struct gk_encode_batch *batch);
typedef void gk_pack_fn(const struct gk_task *task, const struct gk_encode_batch *batch, uint8_t *out);

/* Chooses the codes of up to GK_STEP rows again. DECODED is what they give now. STATE has a square for each
 * GK_STEP of the rank. */
typedef void gk_compensate_fn(const struct gk_task *task, const struct gk_encode_batch *batch,
                              const float *decoded, struct gk_square *state);

struct gk_step;
typedef void gk_recode_fn(const struct gk_task *task, const float *entries, const struct gk_square *carries,
                          struct gk_step *step);

/* OUT += A B, or A'B. */
typedef void gk_add_product_fn(struct gk_square *out, const struct gk_square *a, bool is_transposed,
                               const struct gk_square *b);

/* Adds to DISTANCE. IMPORTANCE may be NULL. */
typedef void gk_compare_fn(const float *reference, const float *decoded, const float *importance,
                           uint32_t count, struct gk_distance *distance);

typedef void gk_multiply_fn(const struct gk_product *product, const struct gk_product_buffers *buffers);

static inline size_t gk_cpu_multiply_scratch_bytes(const struct gk_product *product)
{
    return (size_t)product->batch * product->cols * sizeof(float);
}

/* X and Y are a row of the reference and of the file. IMPORTANCE may be NULL. */
typedef void gk_examine_fn(const struct gk_comparison *comparison, const float *x, const float *y,
                           const float *importance, struct gk_row_findings *out);

/* COUNT is a multiple of 32. */
typedef float gk_dot_fn(const float *weights, const float *activations, uint32_t count);

/* In band.h. */
struct gk_band;
typedef void gk_band_fn(const struct gk_band *band);
gk_band_fn gk_band_portable, gk_band_avx2, gk_band_avx512, gk_band_neon;

struct gk_isa {
    const char *name;
    bool (*present)(void);
    gk_decode_fn *decode;
    gk_search_fn *search;
    gk_pack_fn *pack;
    gk_compensate_fn *compensate;
    gk_add_product_fn *add_product;
    gk_compare_fn *compare;
    gk_multiply_fn *multiply;
    gk_examine_fn *examine;
    gk_dot_fn *dot;
    gk_band_fn *band;
};

gk_decode_fn gk_decode_portable, gk_decode_avx2, gk_decode_avx512, gk_decode_neon;
gk_search_fn gk_search_portable, gk_search_avx2, gk_search_avx512, gk_search_neon;
gk_pack_fn gk_pack_portable, gk_pack_avx2, gk_pack_avx512, gk_pack_neon;
gk_compensate_fn gk_compensate_portable, gk_compensate_avx2, gk_compensate_avx512, gk_compensate_neon;
gk_recode_fn gk_recode_portable, gk_recode_avx2, gk_recode_avx512, gk_recode_neon;
gk_add_product_fn gk_add_product_portable, gk_add_product_avx2, gk_add_product_avx512, gk_add_product_neon;
gk_compare_fn gk_compare_portable, gk_compare_avx2, gk_compare_avx512, gk_compare_neon;
gk_multiply_fn gk_multiply_portable, gk_multiply_avx2, gk_multiply_avx512, gk_multiply_neon;
gk_examine_fn gk_examine_portable, gk_examine_avx2, gk_examine_avx512, gk_examine_neon;
gk_dot_fn gk_dot_portable, gk_dot_avx2, gk_dot_avx512, gk_dot_neon;

#define GK_PASTE(a, b) a##_##b
#define GK_WITH_ISA(name, isa) GK_PASTE(name, isa)
#define GK_FOR_THIS_ISA(name) GK_WITH_ISA(name, GK_ISA)

/* NAME NULL is the best that this CPU has. */
int gk_find_isa(const char *name, const struct gk_isa **out, struct gk_error *err);

#endif
