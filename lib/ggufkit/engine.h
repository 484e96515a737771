/* Kernels for inference engines. Programs include this through ggufkit.h. */
#ifndef GGUFKIT_ENGINE_H
#define GGUFKIT_ENGINE_H

/* For engines: work on the caller's memory and stream. libggufkit-engine(3) has the rules. On a GPU these
 * calls only queue kernels. They neither allocate nor wait, so a CUDA graph can capture them. */

/* EXPERTS matrices, one after another. */
struct gk_matrix {
    const struct gk_type *type;
    enum gk_layout layout;
    uint64_t rows, cols, experts;
};

struct gk_queue {
    void *stream;  /* a cudaStream_t of the thread's current device, or what gk_host_stream gives */
    void *scratch; /* device memory that the call may overwrite */
    size_t scratch_bytes;
};

/* Calls WORK(CONTEXT) on up to THREADS threads, and waits for them. OpenMP's GOMP_parallel is one. */
typedef void gk_team_fn(void (*work)(void *context), void *context, unsigned threads, unsigned flags);

struct gk_host {
    size_t size;                 /* of this structure */
    unsigned threads;            /* 0 means one a core */
    gk_team_fn *team;            /* with NULL, each call starts its own threads */
    const char *instruction_set; /* as in gk_device_open's cpu:NAME, or NULL for the best */
};

/* With this stream, calls work on host memory, need no scratch, and are done when they return. It points into
 * HOST, which must outlast it. */
void *gk_host_stream(const struct gk_host *host);

void gk_matrix_of(const struct gk_tensor *tensor, struct gk_matrix *out);
uint64_t gk_matrix_bytes(const struct gk_matrix *matrix);

/* What each call needs on a GPU. Repacking and looking up need none, and gk_queue_linear as much as
 * multiplying. */
size_t gk_decode_scratch(const struct gk_matrix *matrix);
size_t gk_encode_scratch(const struct gk_matrix *matrix);
size_t gk_multiply_scratch(const struct gk_matrix *matrix, uint32_t batch);
size_t gk_experts_scratch(const struct gk_matrix *matrix, uint32_t batch, uint32_t top_k);

/* VALUES are [experts][rows][cols] of a float type. *REFUSED becomes 1 if one is not finite, or does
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

/* Both types are F32, F16 or BF16. */
struct gk_linear {
    size_t size; /* of this structure */
    const struct gk_type *activation_type, *out_type;
    const void *activations;
    const void *bias; /* NULL, or [experts][rows] of OUT_TYPE */
    void *out;
    uint32_t batch;
    enum gk_kernel kernel;
};

/* As gk_queue_multiply. */
int gk_queue_linear(const struct gk_queue *queue, const struct gk_matrix *matrix, const void *weights,
                    const struct gk_linear *linear, struct gk_error *err);

/* The activations are [batch][cols], IDS are [batch][top_k] of I32 or I64, and the output is
 * [batch][top_k][rows]. An id that is no expert's gives zeros. */
int gk_queue_experts(const struct gk_queue *queue, const struct gk_matrix *matrix, const void *weights,
                     const struct gk_linear *linear, const struct gk_type *id_type, const void *ids,
                     uint32_t top_k, struct gk_error *err);

/* Decodes COUNT rows into VALUES[count][cols]. An id that is no row's gives zeros, and is refused. */
int gk_queue_lookup(const struct gk_queue *queue, const struct gk_matrix *matrix, const void *weights,
                    const struct gk_type *id_type, const void *ids, uint32_t count,
                    const struct gk_type *value_type, void *values, uint32_t *refused, struct gk_error *err);

#endif
