/* The calls for engines on host memory, for every type, layout and instruction set. */
#include <stdlib.h>

#include "base/util.h"
#include "model/header.h"
#include "rig.h"
#include "synth.h"
#include "tap.h"

/* A last band and a last panel that are not full. */
#define ROWS ((size_t)21)
#define EXPERTS ((size_t)3)

static struct gk_error err;
static const struct gk_type *f32, *i32, *i64;

struct subject {
    struct gk_queue queue;
    struct gk_matrix matrix;
    uint8_t *weights;
    const uint8_t *plain;
    const float *decoded;
};

/* Exactly so many, so that ASan sees a step past them, and poisoned. */
static void *bytes(size_t size)
{
    void *memory = malloc(size);

    if (!memory)
        bail_out("out of memory");
    return memset(memory, 0x7f, size);
}

static void *values(const struct gk_type *type, size_t count, uint64_t seed)
{
    void *out = bytes(gk_row_bytes(type, count));

    synth_rows(type, 1, count, seed, out);
    return out;
}

static double value_at(const struct gk_type *type, const void *array, size_t index)
{
    if (type == f32)
        return ((const float *)array)[index];
    return (type->id == GK_TYPE_F16 ? gk_from_f16 : gk_from_bf16)(((const uint16_t *)array)[index]);
}

static bool is_zeros(const void *array, size_t size)
{
    return !*(const uint8_t *)array && memcmp(array, (const uint8_t *)array + 1, size - 1) == 0;
}

static bool is_right(const struct subject *subject, const struct gk_linear *linear, size_t expert,
                     size_t vector, size_t output)
{
    size_t rows = subject->matrix.rows, cols = subject->matrix.cols;
    double rounding = linear->out_type == f32 ? 0 : linear->out_type->id == GK_TYPE_F16 ? 0x1p-11 : 0x1p-8;

    for (size_t row = 0; row < rows; row++) {
        double sum = linear->bias ? value_at(linear->out_type, linear->bias, expert * rows + row) : 0;
        double size = fabs(sum), found = value_at(linear->out_type, linear->out, output * rows + row);

        for (size_t col = 0; col < cols; col++) {
            double term = subject->decoded[(expert * rows + row) * cols + col] *
                          value_at(linear->activation_type, linear->activations, vector * cols + col);

            sum += term;
            size += fabs(term);
        }
        if (!(fabs(found - sum) <= 1e-6 * size + rounding * fabs(sum) + (rounding ? 0x1p-25 : 0)))
            return false;
    }
    return true;
}

/* Without IDS, each expert has BATCH vectors of its own. TURN picks the types, and whether there is a bias.
 */
static bool multiplies(const struct subject *subject, uint32_t batch, const int64_t *ids, uint32_t top_k,
                       size_t turn)
{
    static const char *const names[] = { "F32", "F16", "BF16" };
    const struct gk_type *from = gk_type_by_name(names[turn % 3]), *to = gk_type_by_name(names[turn / 3 % 3]);
    const struct gk_matrix *matrix = &subject->matrix;
    size_t outputs = batch * (ids ? top_k : matrix->experts), out_bytes = gk_row_bytes(to, matrix->rows);
    void *activations = values(from, (ids ? batch : outputs) * matrix->cols, turn);
    void *bias = turn % 2 ? values(to, matrix->experts * matrix->rows, turn) : NULL;
    struct gk_linear linear = { sizeof linear, from, to, activations, bias, bytes(outputs * out_bytes), batch,
                                GK_KERNEL_AUTO };
    bool right =
        !(ids ? gk_queue_experts(&subject->queue, matrix, subject->weights, &linear, i64, ids, top_k, &err)
              : gk_queue_linear(&subject->queue, matrix, subject->weights, &linear, &err));

    for (size_t i = 0; right && i < outputs; i++) {
        if (!ids)
            right = is_right(subject, &linear, i / batch, i, i);
        else if (ids[i] >= 0 && ids[i] < (int64_t)matrix->experts)
            right = is_right(subject, &linear, (size_t)ids[i], i / top_k, i);
        else
            right = is_zeros((uint8_t *)linear.out + i * out_bytes, out_bytes);
    }
    free(activations);
    free(bias);
    free(linear.out);
    return right;
}

static bool decodes(const struct subject *subject)
{
    size_t size = subject->matrix.experts * subject->matrix.rows * subject->matrix.cols * sizeof(float);
    void *out = bytes(size);
    uint32_t refused = 0;
    bool right =
        !gk_queue_decode(&subject->queue, &subject->matrix, subject->weights, f32, out, &refused, &err) &&
        !refused && memcmp(out, subject->decoded, size) == 0;

    free(out);
    return right;
}

static bool looks_up(const struct subject *subject)
{
    static const int32_t ids[] = { 20, 0, 62, 21, 16, 20, 15, 63, -1, INT32_MIN };
    const uint32_t sound = 7;
    size_t cols = subject->matrix.cols, size = cols * sizeof(float);
    float *out = bytes(GK_COUNT(ids) * size);
    uint32_t refused[2] = { 0 };
    bool right = true;

    for (int all = 0; all < 2; all++)
        right &= !gk_queue_lookup(&subject->queue, &subject->matrix, subject->weights, i32, ids,
                                  all ? GK_COUNT(ids) : sound, f32, out, &refused[all], &err);
    for (size_t i = 0; i < GK_COUNT(ids); i++)
        right &= i < sound
                     ? memcmp((void *)(out + i * cols), subject->decoded + (size_t)ids[i] * cols, size) == 0
                     : is_zeros(out + i * cols, size);
    free(out);
    return right && !refused[0] && refused[1];
}

static bool repacks(const struct subject *subject)
{
    size_t size = gk_matrix_bytes(&subject->matrix);
    void *out = bytes(size);
    bool right =
        !gk_queue_repack(&subject->queue, &subject->matrix, subject->weights, GK_LAYOUT_GGUF, out, &err) &&
        memcmp(out, subject->plain, size) == 0;

    free(out);
    return right;
}

/* The references are the pipeline's decoder and tiler. */
static struct subject open_subject(const struct gk_host *host, struct gk_matrix matrix)
{
    uint32_t rows = (uint32_t)matrix.rows, cols = (uint32_t)matrix.cols, experts = (uint32_t)matrix.experts;
    struct gk_task task = gk_f32_task(matrix.type, experts * rows, cols, 1);
    size_t size = gk_matrix_bytes(&matrix);
    uint8_t *plain = bytes(size), *weights = bytes(size);
    float *decoded = bytes(sizeof(float) * task.rows * cols);

    synth_rows(matrix.type, task.rows, cols, 1, plain);
    gk_cpu_decode(&task, plain, decoded);
    if (matrix.layout == GK_LAYOUT_MMQ)
        gk_repack(&(struct gk_repacking){ matrix.type, rows, cols, experts, GK_LAYOUT_MMQ }, plain, weights);
    else
        memcpy(weights, plain, size);
    return (struct subject){ { .stream = gk_host_stream(host) }, matrix, weights, plain, decoded };
}

static void close_subject(struct subject *subject)
{
    free(subject->weights);
    free((void *)subject->plain);
    free((void *)subject->decoded);
}

static bool encodes(struct rig *rig, const struct gk_host *host, struct gk_matrix matrix)
{
    uint32_t rows = (uint32_t)matrix.rows, cols = (uint32_t)matrix.cols, refused = 0;
    size_t size = gk_matrix_bytes(&matrix), weights = (size_t)rows * cols;
    float *in = values(f32, matrix.experts * weights, 2),
          *importance = bytes(matrix.experts * cols * sizeof(float));
    struct gk_encoding encoding = gk_encoding_of(gk_id_of(matrix.type), GK_EFFORT_FAST);
    struct subject subject = { { .stream = gk_host_stream(host) }, matrix, bytes(size), NULL, NULL };
    uint8_t *wanted = bytes(size);
    uint64_t state = 3;

    for (size_t i = 0; i < matrix.experts * cols; i++)
        importance[i] = synth_importance(&state);
    for (size_t expert = 0; expert < matrix.experts; expert++) {
        rig_encode(rig, matrix.type, &encoding, in + expert * weights, importance + expert * cols, rows,
                   cols);
        memcpy(wanted + expert * size / matrix.experts, rig->slot->output, size / matrix.experts);
    }
    subject.plain = wanted;

    bool right = !gk_queue_encode(&subject.queue, &matrix, subject.weights, f32, in, importance,
                                  GK_EFFORT_FAST, &refused, &err) &&
                 !refused && repacks(&subject);
    close_subject(&subject);
    free(in);
    free(importance);
    return right;
}

static void test_types(struct rig *rig)
{
    static const int64_t ids[] = { 2, 0, 0, 0, 3, 2, -1, 0, INT64_C(1) << 32, INT64_MIN };
    const struct gk_type *type;

    if (!strchr(rig->name, ':'))
        return;

    struct gk_host host = { sizeof host, 2, NULL, strchr(rig->name, ':') + 1 };
    for (size_t i = 0; (type = gk_type_at(i)); i++) {
        for (enum gk_layout layout = 0; gk_is_quantized(type) && layout <= GK_LAYOUT_MMQ; layout++) {
            struct subject subject = open_subject(
                &host, (struct gk_matrix){ type, layout, ROWS, 1024 + type->block_weights, EXPERTS });
            const char *fault = !decodes(&subject)                                 ? "decoding"
                                : !repacks(&subject)                               ? "repacking"
                                : !looks_up(&subject)                              ? "looking up"
                                : !multiplies(&subject, 9, NULL, 0, i + layout)    ? "multiplying"
                                : !multiplies(&subject, 5, ids, 2, i + 3 + layout) ? "routing"
                                                                                   : NULL;

            if (!ok(!fault, "%s: %s %s", rig->name, type->name, layout ? "tiles" : "rows"))
                diag("wrong in %s", fault);
            close_subject(&subject);
        }
    }
}

static void test_encoding(void)
{
    struct gk_host host = { .size = sizeof host, .threads = 2 };
    struct rig rig = rig_open("cpu");
    const struct gk_type *type;

    for (size_t i = 0; (type = gk_type_at(i)); i++)
        if (gk_is_quantized(type))
            ok(encodes(&rig, &host, (struct gk_matrix){ type, i % 2, 17, 256, 2 }),
               "%s is encoded as in a conversion", type->name);
    ok(encodes(&rig, &host, (struct gk_matrix){ gk_type_by_name("Q8_0"), GK_LAYOUT_MMQ, 3, GK_ROW_PIECE, 1 }),
       "and so are the longest rows");
    rig_close(&rig);
}

static unsigned teams_formed;

/* It has fewer threads than were asked for, as OpenMP may. */
static void lone_team(void (*work)(void *), void *context, unsigned threads, unsigned flags)
{
    teams_formed += threads == 5 && !flags;
    work(context);
}

static void test_threads(void)
{
    struct gk_host host = { .size = sizeof host, .threads = 5 };
    struct subject subject =
        open_subject(&host, (struct gk_matrix){ gk_type_by_name("Q4_K"), GK_LAYOUT_MMQ, 200, 512, 4 });
    int64_t ids[2 * 150];

    for (size_t i = 0; i < GK_COUNT(ids); i++)
        ids[i] = i % 7 ? 3 : 1;
    ok(multiplies(&subject, 100, NULL, 0, 1),
       "threads share a product with more vectors than they take at once");
    ok(multiplies(&subject, 150, ids, 2, 0), "and one where most vectors go to one expert");
    host.team = lone_team;
    ok(multiplies(&subject, 1, NULL, 0, 0) && decodes(&subject) && teams_formed == 2,
       "the caller's team takes their place");
    close_subject(&subject);
}

static void test_damage(void)
{
    struct gk_host host = { .size = sizeof host };
    struct gk_queue queue = { .stream = gk_host_stream(&host) };
    struct gk_matrix matrix = { gk_type_by_name("Q8_0"), GK_LAYOUT_GGUF, 2, 32, 1 };
    uint8_t weights[2 * 34] = { 0xff, 0xff };
    float floats[2 * 32] = { 0 };
    uint16_t out[2];
    struct gk_linear linear = { sizeof linear, f32, gk_type_by_name("BF16"), floats, NULL,
                                out,           1,   GK_KERNEL_AUTO };
    uint32_t refused = 0;

    ok(!gk_queue_linear(&queue, &matrix, weights, &linear, &err) && isnan(gk_from_bf16(out[0])) && !out[1],
       "a scale that is NaN gives NaN, in its own row");
    ok(!gk_queue_decode(&queue, &matrix, weights, f32, floats, &refused, &err) && refused,
       "decoding refuses it");
    refused = 0;
    floats[40] = INFINITY;
    ok(!gk_queue_encode(&queue, &matrix, weights, f32, floats, NULL, GK_EFFORT_FAST, &refused, &err) &&
           refused,
       "encoding refuses an infinity");
}

int main(void)
{
    f32 = gk_type_by_name("F32");
    i32 = gk_type_by_name("I32");
    i64 = gk_type_by_name("I64");
    for_each_rig(test_types);
    test_encoding();
    test_threads();
    test_damage();
    return done_testing();
}
