/* Kernels for inference engines. Programs include this through ggufkit.h. */
#ifndef GGUFKIT_ENGINE_H
#define GGUFKIT_ENGINE_H

/* For engines: work on the caller's device memory and stream. libggufkit-engine(3) has the rules.
 * These calls only queue kernels. They neither allocate nor wait, so a CUDA graph can capture them. */

/* EXPERTS matrices, one after another. */
struct gk_matrix {
    const struct gk_type *type;
    enum gk_layout layout;
    uint64_t rows, cols, experts;
};

struct gk_queue {
    void *stream;  /* a cudaStream_t of the thread's current device */
    void *scratch; /* device memory that the call may overwrite */
    size_t scratch_bytes;
};

void gk_matrix_of(const struct gk_tensor *tensor, struct gk_matrix *out);
uint64_t gk_matrix_bytes(const struct gk_matrix *matrix);

/* What each call needs. Repacking needs none. */
size_t gk_decode_scratch(const struct gk_matrix *matrix);
size_t gk_encode_scratch(const struct gk_matrix *matrix);
size_t gk_multiply_scratch(const struct gk_matrix *matrix, uint32_t batch);

/* VALUES are [experts][rows][cols] of a float type. The GPU sets *REFUSED to 1 if one is not finite, or does
 * not fit. IMPORTANCE is [experts][cols], or NULL. */
int gk_queue_decode(const struct gk_queue *queue, const struct gk_matrix *matrix, const void *weights,
                    const struct gk_type *value_type, void *values, uint32_t *refused, struct gk_error *err);
int gk_queue_encode(const struct gk_queue *queue, const struct gk_matrix *matrix, void *weights,
                    const struct gk_type *value_type, const void *values, const float *importance,
                    enum gk_effort effort, uint32_t *refused, struct gk_error *err);

int gk_queue_repack(const struct gk_queue *queue, const struct gk_matrix *matrix, const void *weights,
                    enum gk_layout to, void *out, struct gk_error *err);

/* ACTIVATIONS are [experts][batch][cols] of F32, F16 or BF16, and OUT is [experts][batch][rows]. */
int gk_queue_multiply(const struct gk_queue *queue, const struct gk_matrix *matrix, const void *weights,
                      const struct gk_type *activation_type, const void *activations, uint32_t batch,
                      enum gk_kernel kernel, float *out, struct gk_error *err);

#endif
