/* The calls for engines, on a GPU. Each runs from a CUDA graph, whose capture would fail if it allocated or
 * waited, and is held to the CPU back end's bytes. */
#include <cuda_runtime_api.h>
#include <stdlib.h>

#include "backend/engine.h"
#include "base/util.h"
#include "cpu/kernels.h"
#include "rig.h"
#include "synth.h"
#include "tap.h"

static struct gk_queue queue;
static struct gk_error err;
static struct rig cpu;
static const struct gk_type *f32;

/* Pinned, so the host and the GPU both reach it; and all freed after each matrix. */
static void *buffers[20];
static size_t buffer_count;

static void must(cudaError_t result)
{
    if (result != cudaSuccess)
        bail_out(cudaGetErrorString(result));
}

static void *poisoned(size_t bytes)
{
    must(cudaMallocHost(&buffers[buffer_count], gk_round_up(bytes, 16)));
    return memset(buffers[buffer_count++], 0xff, bytes);
}

static void begin(size_t scratch_bytes)
{
    queue.scratch_bytes = scratch_bytes;
    must(cudaMalloc(&queue.scratch, scratch_bytes));
    must(cudaStreamBeginCapture(queue.stream, cudaStreamCaptureModeGlobal));
}

static void replay(int status)
{
    cudaGraph_t graph;
    cudaGraphExec_t ready;

    if (status)
        bail_out(err.message);
    must(cudaStreamEndCapture(queue.stream, &graph));
    must(cudaGraphInstantiate(&ready, graph, 0));
    must(cudaGraphLaunch(ready, queue.stream));
    must(cudaStreamSynchronize(queue.stream));
    must(cudaGraphExecDestroy(ready));
    must(cudaGraphDestroy(graph));
    must(cudaFree(queue.scratch));
}

struct sample {
    struct gk_matrix matrix;
    size_t rows, bytes, weights; /* of all experts */
    uint8_t *in[2];              /* by layout */
    float *values;
    uint32_t *refused;
};

static bool repacks(const struct sample *sample)
{
    uint8_t *out = poisoned(sample->bytes);
    bool right = true;

    for (enum gk_layout to = GK_LAYOUT_GGUF; to <= GK_LAYOUT_MMQ; to++) {
        begin(0);
        replay(gk_queue_repack(&queue, &sample->matrix, sample->in[sample->matrix.layout], to, out, &err));
        right &= memcmp(out, sample->in[to], sample->bytes) == 0;
    }
    return right;
}

static bool decodes(const struct sample *sample)
{
    float *out = poisoned(sample->weights * sizeof *out);

    begin(gk_decode_scratch(&sample->matrix));
    replay(gk_queue_decode(&queue, &sample->matrix, sample->in[sample->matrix.layout], f32, out,
                           sample->refused, &err));
    return !*sample->refused &&
           memcmp((void *)out, (void *)sample->values, sample->weights * sizeof *out) == 0;
}

/* The last two ids are no row's. */
static bool looks_up(const struct sample *sample)
{
    int64_t last = (int64_t)sample->rows - 1, chosen[] = { last, 0, 17, last - 3, 15, 0, last + 1, -1 };
    size_t cols = sample->matrix.cols, sound = GK_COUNT(chosen) - 2;
    const int64_t *ids = memcpy(poisoned(sizeof chosen), chosen, sizeof chosen);
    float *out = poisoned(GK_COUNT(chosen) * cols * sizeof *out);
    bool right = true;

    for (uint32_t strays = 0; strays <= 2; strays += 2) {
        begin(0);
        replay(gk_queue_lookup(&queue, &sample->matrix, sample->in[sample->matrix.layout],
                               gk_type_by_name("I64"), ids, (uint32_t)sound + strays, f32, out,
                               sample->refused, &err));
        right &= *sample->refused == (strays > 0);
    }
    *sample->refused = 0;
    for (size_t at = 0; at < GK_COUNT(chosen) * cols; at++)
        right &=
            out[at] == (at / cols < sound ? sample->values[(size_t)chosen[at / cols] * cols + at % cols] : 0);
    return right;
}

/* Vectors with a single 1 pick out single weights, so one in the wrong place cannot hide in a sum. */
static bool multiplies(const struct sample *sample, uint32_t batch)
{
    const struct gk_matrix *matrix = &sample->matrix;
    size_t vectors = matrix->experts * batch, strays = 0;
    float *activations = poisoned(vectors * matrix->cols * sizeof(float)),
          *out = poisoned(vectors * matrix->rows * sizeof(float));

    for (size_t at = 0; at < vectors * matrix->cols; at++)
        activations[at] = at % matrix->cols == at / matrix->cols * 37 % matrix->cols ? 1.0f : 0.0f;
    begin(gk_multiply_scratch(matrix, batch));
    replay(gk_queue_multiply(&queue, matrix, sample->in[matrix->layout], f32, activations, batch,
                             GK_KERNEL_AUTO, out, &err));
    for (size_t at = 0; at < vectors * matrix->rows; at++) {
        size_t vector = at / matrix->rows, col = vector * 37 % matrix->cols;
        const float *row =
            sample->values + (vector / batch * matrix->rows + at % matrix->rows) * matrix->cols;
        float largest = 1e-33f;

        for (size_t n = col / 32 * 32; n < col / 32 * 32 + 32; n++)
            largest = GK_MAX(largest, fabsf(row[n]));
        strays += !(fabsf(out[at] - row[col]) <= largest / 50);
    }
    return !strays;
}

static bool encodes(struct sample *sample)
{
    const struct gk_matrix *matrix = &sample->matrix;
    struct gk_encoding encoding = gk_encoding_of(gk_id_of(matrix->type), GK_EFFORT_FAST);
    size_t cols = matrix->cols, row_bytes = gk_row_bytes(matrix->type, cols);
    float *importance = poisoned(matrix->experts * cols * sizeof(float));
    uint8_t *out = poisoned(sample->bytes);
    struct gk_repacking tiling = gk_repacking_for(matrix, GK_LAYOUT_MMQ);
    uint64_t seed = 5;

    for (size_t at = 0; at < matrix->experts * cols; at++)
        importance[at] = synth_importance(&seed);
    for (size_t at = 0; at < sample->weights; at++)
        sample->values[at] = synth_weight(&seed);
    for (size_t row = 0; row < sample->rows; row++) {
        rig_encode(&cpu, matrix->type, &encoding, sample->values + row * cols,
                   importance + row / matrix->rows * cols, 1, (uint32_t)cols);
        memcpy(sample->in[GK_LAYOUT_GGUF] + row * row_bytes, cpu.slot->output, row_bytes);
    }
    gk_repack(&tiling, sample->in[GK_LAYOUT_GGUF], sample->in[GK_LAYOUT_MMQ]);

    bool right = true;
    for (uint32_t damaged = 0; damaged < 2; damaged++) {
        begin(gk_encode_scratch(matrix));
        replay(gk_queue_encode(&queue, matrix, out, f32, sample->values, importance, GK_EFFORT_FAST,
                               sample->refused, &err));
        right &= *sample->refused == damaged &&
                 (damaged || memcmp(out, sample->in[matrix->layout], sample->bytes) == 0);
        sample->values[sample->weights - 1] = NAN;
    }
    return right;
}

static struct sample make_sample(struct gk_matrix matrix)
{
    struct sample sample = { matrix,
                             matrix.experts * matrix.rows,
                             gk_matrix_bytes(&matrix),
                             matrix.experts * matrix.rows * matrix.cols,
                             { 0 },
                             NULL,
                             NULL };
    struct gk_task decoding = gk_f32_task(matrix.type, (uint32_t)sample.rows, (uint32_t)matrix.cols, 1);
    struct gk_repacking tiling = gk_repacking_for(&matrix, GK_LAYOUT_MMQ);

    sample.in[GK_LAYOUT_GGUF] = poisoned(sample.bytes);
    sample.in[GK_LAYOUT_MMQ] = poisoned(sample.bytes);
    sample.values = poisoned(sample.weights * sizeof(float));
    sample.refused = poisoned(sizeof(uint32_t));
    *sample.refused = 0;
    synth_rows(matrix.type, sample.rows, matrix.cols, 1, sample.in[GK_LAYOUT_GGUF]);
    gk_repack(&tiling, sample.in[GK_LAYOUT_GGUF], sample.in[GK_LAYOUT_MMQ]);
    gk_decode_portable(&decoding, sample.in[GK_LAYOUT_GGUF], (uint8_t *)sample.values);
    return sample;
}

static void free_buffers(void)
{
    while (buffer_count)
        must(cudaFreeHost(buffers[--buffer_count]));
}

static void test_tall_matrix(void)
{
    struct sample sample = make_sample(
        (struct gk_matrix){ gk_type_by_name("Q4_0"), GK_LAYOUT_MMQ, UINT64_C(16) * 65537, 32, 1 });

    ok(decodes(&sample), "cuda: a million rows of tiles are decoded");
    free_buffers();
}

static void test_matrix(struct gk_matrix matrix)
{
    struct sample sample = make_sample(matrix);
    const char *name = matrix.type->name, *layout = matrix.layout == GK_LAYOUT_MMQ ? "tiles" : "rows";

    ok(repacks(&sample), "cuda: %s %s are repacked", name, layout);
    ok(decodes(&sample), "cuda: %s %s are decoded", name, layout);
    ok(looks_up(&sample), "cuda: %s %s are looked up", name, layout);
    ok(multiplies(&sample, 1) && multiplies(&sample, 3) && multiplies(&sample, 260),
       "cuda: %s %s are multiplied", name, layout);
    if (!gk_trellis_of(gk_id_of(matrix.type)).width)
        ok(encodes(&sample), "cuda: %s %s are encoded, and a NaN is refused", name, layout);
    free_buffers();
}

int main(void)
{
    struct gk_device *gpu;
    const struct gk_type *type;

    if (gk_device_open("cuda", 1, &gpu, &err)) {
        skip_without_gpu(err.message);
        return done_testing();
    }
    cpu = rig_open("cpu");
    f32 = gk_type_by_name("F32");
    must(cudaStreamCreate((cudaStream_t *)&queue.stream));
    for (size_t i = 0; (type = gk_type_at(i)); i++)
        for (enum gk_layout layout = GK_LAYOUT_GGUF; type->block_weights > 1 && layout <= GK_LAYOUT_MMQ;
             layout++)
            test_matrix((struct gk_matrix){ type, layout, 19, 512 + type->block_weights, 2 });
    /* Whole bands in several experts. */
    test_matrix((struct gk_matrix){ gk_type_by_name("Q6_K"), GK_LAYOUT_MMQ, 32, 768, 3 });
    test_tall_matrix();
    /* More than one slab. */
    test_matrix((struct gk_matrix){ gk_type_by_name("Q4_0"), GK_LAYOUT_MMQ, 2100, 4128, 1 });
    rig_close(&cpu);
    gk_device_close(gpu);
    return done_testing();
}
