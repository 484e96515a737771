/* Rows of any type as floats, and back, for the views that compute on the host. */
#ifndef GK_MODEL_FLOATS_H
#define GK_MODEL_FLOATS_H

#include "model/tensor.h"

/* For an inner loop that is compiled for each instruction set. Its results must not depend on which. */
#ifdef __SANITIZE_THREAD__ /* which has not started when the choice is made, and crashes */
#define GK_FOR_EACH_ISA
#elif defined(__x86_64__) && __GNUC__ == 11 /* which cannot choose between the levels at run time */
#define GK_FOR_EACH_ISA __attribute__((target_clones("avx512f", "avx2", "default")))
#elif defined(__x86_64__)
#define GK_FOR_EACH_ISA __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define GK_FOR_EACH_ISA
#endif

/* Refuses a tensor that the rest cannot take: one that is tiled, or of integers or an unknown type. */
int gk_check_widening(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_error *err);

/* COUNT weights of a row, from FIRST on. For a quantized type, both are multiples of 16. */
void gk_widen(const struct gk_type *type, const uint8_t *row, size_t first, size_t count, float *out);

/* TYPE is F32, F16 or BF16. Returns whether all the weights were finite. */
bool gk_narrow(const struct gk_type *type, const float *weights, size_t count, uint8_t *out);

/* ROWS whole rows. */
int gk_read_floats(const struct gk_model *model, const struct gk_tensor *tensor, uint64_t row, uint32_t rows,
                   struct gk_reader *reader, float *out, struct gk_error *err);

#endif
