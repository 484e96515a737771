/* linear-gpu [TYPE]...
 * Products with a bias, in each type of output, and routed to experts: every GPU kernel against the host's.
 * Each runs from a CUDA graph that was captured before its ids were known. */
#include <cuda_runtime_api.h>
#include <stdlib.h>

#include "backend/engine.h"
#include "base/util.h"
#include "rig.h"
#include "synth.h"
#include "tap.h"

/* The activations need no rounding, and that of the weights adds up to much less than this share of a row's
 * norm. */
#define MOST_ERROR 0.04

/* COLS is rounded up to whole blocks. Without a TOP_K, the product is not routed. */
static const struct shape {
    uint32_t rows, cols, experts, batch, top_k;
    uint32_t strays; /* one id in so many is no expert's */
} shapes[] = {
    { 131, 300, 2, 1, 0, 0 },
    { 34, 520, 2, 5, 0, 0 },
    /* The steps are split. */
    { 131, 2100, 2, 40, 0, 0 },
    { 146, 256, 2, 300, 0, 0 },
    /* Each route goes alone. */
    { 37, 300, 9, 3, 3, 4 },
    { 160, 1280, 8, 1, 2, 0 },
    /* They are sorted into tiles of each width. */
    { 37, 2100, 8, 15, 2, 6 },
    { 146, 520, 70, 90, 4, 9 },
    { 37, 512, 5, 45, 3, 7 },
    { 144, 256, 6, 130, 2, 0 },
    { 18, 256, 3, 4200, 2, 50 },
    { 16, 256, 2, 30, 2, 1 },
    /* Too many experts to sort. */
    { 2, 32, 4100, 2100, 4, 5 },
};

struct problem {
    struct shape shape;
    struct gk_matrix matrix;
    const struct gk_type *id_type;
    struct gk_linear linear; /* on the host, with its result */
    size_t outputs;          /* vectors */
    uint8_t *weights[2];     /* by layout */
    void *ids;
    float *norms;
};

static struct gk_error err;
static struct gk_queue host_queue;
static cudaStream_t stream;

static void must(cudaError_t result)
{
    if (result != cudaSuccess)
        bail_out(cudaGetErrorString(result));
}

static void must_queue(int status)
{
    if (status)
        bail_out(err.message);
}

static void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes + 1);

    if (!memory)
        bail_out("out of memory");
    return memory;
}

static void put(const struct gk_type *type, void *array, size_t at, float value)
{
    if (type->id == GK_TYPE_F32)
        ((float *)array)[at] = value;
    else
        ((uint16_t *)array)[at] = type->id == GK_TYPE_F16 ? gk_to_f16(value) : gk_to_bf16(value);
}

static float get(const struct gk_type *type, const void *array, size_t at)
{
    if (type->id == GK_TYPE_F32)
        return ((const float *)array)[at];
    return (type->id == GK_TYPE_F16 ? gk_from_f16 : gk_from_bf16)(((const uint16_t *)array)[at]);
}

static size_t input_bytes(const struct problem *problem)
{
    return gk_row_bytes(problem->linear.activation_type, problem->matrix.cols) *
           (problem->shape.top_k ? problem->shape.batch : problem->outputs);
}

static size_t output_bytes(const struct problem *problem, size_t vectors)
{
    return vectors * gk_row_bytes(problem->linear.out_type, problem->matrix.rows);
}

static int multiply(const struct gk_queue *queue, const struct problem *problem, const void *weights,
                    const struct gk_linear *linear, const void *ids)
{
    return problem->shape.top_k ? gk_queue_experts(queue, &problem->matrix, weights, linear, problem->id_type,
                                                   ids, problem->shape.top_k, &err)
                                : gk_queue_linear(queue, &problem->matrix, weights, linear, &err);
}

/* Low ids are the likelier, and some experts get no vector. */
static void draw_ids(struct problem *problem, uint64_t seed)
{
    struct shape shape = problem->shape;
    bool is_wide = problem->id_type->id == GK_TYPE_I64;

    problem->ids = allocate(problem->outputs * sizeof(int64_t));
    for (size_t at = 0; at < problem->outputs; at++) {
        int64_t strays[] = { -1, shape.experts, is_wide ? INT64_C(1) << 32 : INT32_MIN };
        int64_t id = (int64_t)(synth_uniform(&seed) * synth_uniform(&seed) * (float)shape.experts);

        if (shape.strays && at % shape.strays == 0)
            id = strays[at / shape.strays % GK_COUNT(strays)];
        if (is_wide)
            ((int64_t *)problem->ids)[at] = id;
        else
            ((int32_t *)problem->ids)[at] = (int32_t)id;
    }
}

static float *norms_of_rows(const struct problem *problem)
{
    size_t rows = problem->matrix.experts * problem->matrix.rows, cols = problem->matrix.cols;
    float *decoded = allocate(rows * cols * sizeof *decoded), *norms = allocate(rows * sizeof *norms);

    must_queue(gk_queue_decode(&host_queue, &problem->matrix, problem->weights[GK_LAYOUT_GGUF],
                               gk_type_by_name("F32"), decoded, &(uint32_t){ 0 }, &err));
    for (size_t at = 0; at < rows * cols; at++)
        norms[at / cols] = hypotf(norms[at / cols], decoded[at]);
    free(decoded);
    return norms;
}

/* TURN picks the types, and whether there is a bias. */
static struct problem make_problem(const struct gk_type *type, struct shape shape, uint32_t turn)
{
    static const char *const names[] = { "F32", "F16", "BF16" };
    const struct gk_type *from = gk_type_by_name(names[turn / 3 % 3]), *to = gk_type_by_name(names[turn % 3]);
    struct problem problem = { .shape = shape,
                               .matrix = { type, GK_LAYOUT_GGUF, shape.rows,
                                           gk_round_up(shape.cols, type->block_weights), shape.experts },
                               .id_type = gk_type_by_name(turn % 2 ? "I64" : "I32"),
                               .linear = { .size = sizeof problem.linear,
                                           .activation_type = from,
                                           .out_type = to,
                                           .batch = shape.batch },
                               .outputs = (size_t)shape.batch * (shape.top_k ? shape.top_k : shape.experts) };
    size_t rows = (size_t)shape.experts * shape.rows;
    void *activations = allocate(input_bytes(&problem)),
         *out = allocate(output_bytes(&problem, problem.outputs));
    void *bias = turn % 4 ? allocate(output_bytes(&problem, shape.experts)) : NULL;
    uint64_t seed = turn;

    for (enum gk_layout layout = GK_LAYOUT_GGUF; layout <= GK_LAYOUT_MMQ; layout++)
        problem.weights[layout] = allocate(gk_matrix_bytes(&problem.matrix));
    synth_rows(type, rows, problem.matrix.cols, turn, problem.weights[GK_LAYOUT_GGUF]);
    must_queue(gk_queue_repack(&host_queue, &problem.matrix, problem.weights[GK_LAYOUT_GGUF], GK_LAYOUT_MMQ,
                               problem.weights[GK_LAYOUT_MMQ], &err));
    problem.norms = norms_of_rows(&problem);
    for (uint32_t at = 0; at < input_bytes(&problem) / from->block_bytes; at++)
        put(from, activations, at, gk_probe_activation(turn, at));
    for (size_t at = 0; bias && at < rows; at++)
        put(to, bias, at, problem.norms[at] * (2 * synth_uniform(&seed) - 1));
    draw_ids(&problem, turn);
    problem.linear.activations = activations;
    problem.linear.bias = bias;
    problem.linear.out = out;
    must_queue(
        multiply(&host_queue, &problem, problem.weights[GK_LAYOUT_GGUF], &problem.linear, problem.ids));
    return problem;
}

static void free_problem(struct problem *problem)
{
    free(problem->weights[GK_LAYOUT_GGUF]);
    free(problem->weights[GK_LAYOUT_MMQ]);
    free(problem->ids);
    free(problem->norms);
    free((void *)problem->linear.activations);
    free((void *)problem->linear.bias);
    free(problem->linear.out);
}

static bool is_right(const struct problem *problem, const void *found)
{
    const struct gk_type *type = problem->linear.out_type;
    struct gk_request request = { .id_type = problem->id_type, .ids = problem->ids };
    struct shape shape = problem->shape;

    for (size_t at = 0; at < problem->outputs * shape.rows; at++) {
        size_t vector = at / shape.rows;
        uint64_t expert = shape.top_k ? gk_id_at(&request, vector) : vector / shape.batch;
        float wanted = get(type, problem->linear.out, at), got = get(type, found, at);
        double limit = expert < shape.experts
                           ? MOST_ERROR * problem->norms[expert * shape.rows + at % shape.rows] +
                                 0x1p-7 * fabsf(wanted) + 0x1p-23
                           : 0;

        if (!(fabsf(got - wanted) <= limit)) {
            diag("%u experts of %u x %u, batch %u, top %u: row %zu of vector %zu is %g, not %g",
                 shape.experts, shape.rows, shape.cols, shape.batch, shape.top_k, at % shape.rows, vector,
                 got, wanted);
            return false;
        }
    }
    return true;
}

/* No longer than promised, so that a memory checker sees any overrun. Without CONTENTS it holds NaNs. */
static void *on_device(const void *contents, size_t bytes)
{
    void *memory;

    must(cudaMalloc(&memory, gk_round_up(bytes, 16)));
    if (bytes)
        must(contents ? cudaMemcpy(memory, contents, bytes, cudaMemcpyHostToDevice)
                      : cudaMemset(memory, 0xff, bytes));
    return memory;
}

/* It must also repeat itself, though the order of its routes may differ. */
static bool solves(struct problem problem, enum gk_kernel kernel)
{
    struct shape shape = problem.shape;
    struct gk_linear linear = problem.linear;
    size_t bytes = output_bytes(&problem, problem.outputs),
           id_bytes = problem.outputs * problem.id_type->block_bytes;
    uint8_t *found = allocate(2 * bytes);
    cudaGraph_t graph;
    cudaGraphExec_t ready;

    problem.matrix.layout = gk_kernel_traits_of(kernel).layout;

    size_t scratch = shape.top_k ? gk_experts_scratch(&problem.matrix, shape.batch, shape.top_k)
                                 : gk_multiply_scratch(&problem.matrix, shape.batch);
    struct gk_queue queue = { stream, on_device(NULL, scratch), scratch };
    void *weights = on_device(problem.weights[problem.matrix.layout], gk_matrix_bytes(&problem.matrix));
    void *ids = on_device(NULL, id_bytes);

    linear.activations = on_device(linear.activations, input_bytes(&problem));
    linear.bias = linear.bias ? on_device(linear.bias, output_bytes(&problem, shape.experts)) : NULL;
    linear.out = on_device(NULL, bytes);
    linear.kernel = kernel;
    must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    must_queue(multiply(&queue, &problem, weights, &linear, ids));
    must(cudaStreamEndCapture(stream, &graph));
    must(cudaGraphInstantiate(&ready, graph, 0));
    must(cudaMemcpy(ids, problem.ids, id_bytes, cudaMemcpyHostToDevice));
    for (size_t run = 0; run < 2; run++) {
        must(cudaGraphLaunch(ready, stream));
        must(cudaMemcpy(found + run * bytes, linear.out, bytes, cudaMemcpyDeviceToHost));
    }
    must(cudaGraphExecDestroy(ready));
    must(cudaGraphDestroy(graph));

    const void *all[] = { queue.scratch, weights, ids, linear.activations, linear.bias, linear.out };
    for (size_t n = 0; n < GK_COUNT(all); n++)
        must(cudaFree((void *)all[n]));

    bool right = is_right(&problem, found) && memcmp(found, found + bytes, bytes) == 0;
    free(found);
    return right;
}

static void test_type(const struct gk_type *type)
{
    unsigned failures[GK_KERNELS] = { 0 };

    for (uint32_t s = 0; s < GK_COUNT(shapes); s++) {
        struct problem problem = make_problem(type, shapes[s], s + type->id);

        for (enum gk_kernel kernel = 0; kernel < GK_KERNELS; kernel++)
            failures[kernel] += !solves(problem, kernel);
        free_problem(&problem);
    }
    for (enum gk_kernel kernel = 0; kernel < GK_KERNELS; kernel++)
        ok(!failures[kernel], "cuda: %s %s gives the host's products", type->name, gk_kernel_name(kernel));
}

int main(int argc, char **argv)
{
    struct gk_host host = { .size = sizeof host, .threads = 1 };
    struct gk_device *gpu;
    const struct gk_type *type;

    if (gk_device_open("cuda", 1, &gpu, &err)) {
        skip_without_gpu(err.message);
        return done_testing();
    }
    host_queue.stream = gk_host_stream(&host);
    must(cudaStreamCreate(&stream));
    for (size_t i = 0; (type = gk_type_at(i)); i++) {
        bool wanted = argc == 1;

        for (int arg = 1; arg < argc; arg++)
            wanted |= gk_type_by_name(argv[arg]) == type;
        if (wanted && type->block_weights > 1)
            test_type(type);
    }
    gk_device_close(gpu);
    return done_testing();
}
