/* What the pipeline asks of a back end. There are two: lib/cpu and cuda. */
#ifndef GK_BACKEND_BACKEND_H
#define GK_BACKEND_BACKEND_H

#include "backend/comparison.h"
#include "codec/encode/compensation.h"
#include "codec/encode/encoding.h"
#include "codec/floats.h"
#include "codec/repack.h"
#include "ggufkit.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One chunk's worth of work: ROWS rows of COLS weights, from a slot's input to its output. */
struct gk_task {
    const struct gk_type *from;
    const struct gk_type *to; /* NULL only checks that the weights are finite */
    uint32_t rows, cols;
    float factor; /* every weight is multiplied by it */

    const struct gk_encoding *encoding; /* if the target is a quantized type */
    bool has_importance;                /* the slot holds one for each column */

    /* NULL, or what to round with. The slot's importances then only weigh the error that is reported. */
    const struct gk_compensation *compensation;
};

/* Sums of squares: of the errors and of the weights, and of both times their column's importance. */
struct gk_distance {
    double error, norm, weighted_error, weighted_norm;
};

struct gk_outcome {
    bool refused; /* some weight is not finite, or not within the target's range; the output is then void */
    struct gk_distance distance; /* after encoding: from the input, to the output's bytes decoded again */
};

/* Buffers for one chunk in flight. Only one thread uses a slot at a time. */
struct gk_slot {
    uint8_t *input, *output;
    float *importance; /* GK_ROW_PIECE of them */
};

struct gk_backend {
    char name[32];
    char description[512];
    unsigned slots;           /* how many are worth using at once */
    unsigned comparing_slots; /* likewise for comparisons, which take more memory */
    size_t slot_bytes; /* of a slot's input, and of its output; a chunk has at most half as many weights */

    int (*open_slot)(struct gk_backend *backend, struct gk_slot **out, struct gk_error *err);
    void (*close_slot)(struct gk_slot *slot);
    int (*convert)(struct gk_slot *slot, const struct gk_task *task, struct gk_outcome *outcome,
                   struct gk_error *err);

    /* Copies bytes to *PLACE on the device, which is allocated if it is NULL. Both are NULL on the CPU. */
    int (*keep)(struct gk_slot *slot, const void *bytes, size_t size, void **place, struct gk_error *err);
    void (*drop)(const struct gk_backend *backend, void *place);

    /* From one of the slot's buffers to the other. */
    int (*repack)(struct gk_slot *slot, const struct gk_repacking *repacking, const uint8_t *in, uint8_t *out,
                  struct gk_error *err);

    /* For gk_time_product, with the matrix's bytes on the host. NULL on the CPU. */
    int (*time_product)(struct gk_backend *backend, const struct gk_matrix *matrix, const uint8_t *weights,
                        uint32_t batch, double seconds[2], struct gk_error *err);

    /* The findings are the slot's, until its next use. There are none if some weight is not finite. */
    int (*compare)(struct gk_slot *slot, const struct gk_comparison *comparison, struct gk_findings **out,
                   struct gk_error *err);
};

#define GK_MIN_SLOT_BYTES (GK_ROW_PIECE * sizeof(double))

/* A back end is one allocation, released with free(). ISA NULL is the best that this CPU has. */
int gk_cpu_open(const char *isa, unsigned threads, struct gk_backend **out, struct gk_error *err);
int gk_cuda_open(int ordinal, unsigned threads, struct gk_backend **out, struct gk_error *err);

/* On the calling thread, with the same bits on every CPU. The first is for an f32 task, and returns whether
 * all the weights are finite. IMPORTANCE may be NULL. */
bool gk_cpu_decode(const struct gk_task *task, const uint8_t *in, float *out);
struct gk_distance gk_cpu_distance(const float *reference, const float *decoded, const float *importance,
                                   uint32_t rows, uint32_t cols);

/* Likewise: fills in OUT, for types whose runs have this WIDTH. */
int gk_cpu_factor(const struct gk_damped_moments *moments, unsigned width, const struct gk_compensation *out,
                  struct gk_error *err);

static inline enum gk_type_id gk_id_of(const struct gk_type *type)
{
    return type ? (enum gk_type_id)type->id : GK_TYPE_NONE;
}

static inline void gk_add_distance(struct gk_distance *sum, struct gk_distance part)
{
    sum->error += part.error;
    sum->norm += part.norm;
    sum->weighted_error += part.weighted_error;
    sum->weighted_norm += part.weighted_norm;
}

/* Encoders take f32, so decoding for one gives that. */
static inline enum gk_type_id gk_decode_target(const struct gk_task *task)
{
    return task->encoding ? GK_TYPE_F32 : gk_id_of(task->to);
}

/* The least magnitude that the task refuses. */
static inline float gk_task_limit(const struct gk_task *task)
{
    enum gk_type_id target = gk_id_of(task->to);

    if (task->encoding)
        return task->encoding->limit;
    return target == GK_TYPE_F16 ? GK_F16_OVERFLOW : target == GK_TYPE_BF16 ? GK_BF16_OVERFLOW : INFINITY;
}

static inline struct gk_task gk_f32_task(const struct gk_type *from, uint32_t rows, uint32_t cols,
                                         float factor)
{
    struct gk_task task = { from, gk_type_by_id(GK_TYPE_F32), rows, cols, factor, NULL, false, NULL };
    return task;
}

/* The task of decoding what TASK encodes. */
static inline struct gk_task gk_task_back(const struct gk_task *task)
{
    return gk_f32_task(task->to, task->rows, task->cols, 1.0f);
}

/* The steps of a comparison: decoding each side, and multiplying. */
static inline struct gk_task gk_own_task(const struct gk_comparison *comparison)
{
    return gk_f32_task(comparison->type, comparison->rows, comparison->cols, comparison->factor);
}

static inline struct gk_task gk_reference_task(const struct gk_comparison *comparison)
{
    return gk_f32_task(comparison->reference_type, comparison->rows, comparison->cols,
                       comparison->reference_factor);
}

static inline struct gk_product gk_product_of(const struct gk_comparison *comparison, enum gk_kernel kernel)
{
    struct gk_product product = { comparison->type,
                                  gk_type_by_id(GK_TYPE_F32),
                                  comparison->rows,
                                  comparison->cols,
                                  comparison->batch,
                                  1,
                                  kernel };
    return product;
}

/* What puts the comparison's rows in the layout of the tiled kernels. For a tiled file, that gives its own
 * bytes. */
static inline struct gk_repacking gk_tiling_for(const struct gk_comparison *comparison)
{
    struct gk_repacking repacking = { comparison->type, comparison->rows, comparison->cols, 1,
                                      GK_LAYOUT_MMQ };
    return repacking;
}

#ifdef __cplusplus
}
#endif

#endif
