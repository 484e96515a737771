/* multiply [TYPE]...
 * Every kernel, on every back end, against an f64 product of the decoded weights. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "codec/unpack.h"
#include "cpu/kernels.h"
#include "gpu_product.h"
#include "rig.h"
#include "synth.h"
#include "tap.h"

/* ggml's limit for the squared error, as a share of the exact products' squares. */
#define MOST_SQUARED_ERROR 5e-4

/* That limit is mostly rounding, and would hide a wrong weight. So each output is also held
 * to the product of the rounded terms, within this share of the sum of its terms' magnitudes. */
#define MOST_ARITHMETIC_ERROR 2e-5

/* Near the bottom of their range, floats have fewer bits. */
#define UNDERFLOW_ERROR 1e-35

/* COLS is rounded up to whole blocks. */
static const struct gk_product shapes[] = {
    { .rows = 1, .cols = 1, .batch = 1, .experts = 1 },
    { .rows = 131, .cols = 1060, .batch = 1, .experts = 2 },
    { .rows = 37, .cols = 4400, .batch = 3, .experts = 1 },
    { .rows = 19, .cols = 90, .batch = 8, .experts = 3 },
    { .rows = 259, .cols = 270, .batch = 17, .experts = 1 },
    { .rows = 129, .cols = 520, .batch = 45, .experts = 1 },
    { .rows = 133, .cols = 270, .batch = 131, .experts = 1 },
    /* More tiles than a GPU runs at once, so that whole rounds come before the split ones. */
    { .rows = 2, .cols = 520, .batch = 2, .experts = 700 },
};

/* These are slow, and tell nothing new of a CPU. */
static const struct gk_product gpu_shapes[] = {
    { .rows = 144, .cols = 1790, .batch = 300, .experts = 1 },
    /* For one vector: more bands than a block takes, a warp's share across bands, and long rows. */
    { .rows = 1050, .cols = 32, .batch = 1, .experts = 67 },
    { .rows = 160, .cols = 760, .batch = 1, .experts = 67 },
    { .rows = 17, .cols = 20000, .batch = 1, .experts = 1 },
    { .rows = 3, .cols = 100000, .batch = 1, .experts = 1 },
    /* More bands than the few-vector kernel has accumulators for, and more passes than one. */
    { .rows = 270, .cols = 600, .batch = 9, .experts = 67 },
    { .rows = 16, .cols = 256, .batch = 140, .experts = 130 },
    /* Enough steps in a block that every ring of stages goes round. */
    { .rows = 16, .cols = 1270, .batch = 2, .experts = 560 },
    { .rows = 1, .cols = 270, .batch = 65, .experts = 420 },
};

static struct runner {
    const char *name;
    gk_multiply_fn *cpu; /* NULL for the GPU */
    bool present;
} runners[] = { { "cpu:portable", gk_multiply_portable, false },
#ifdef __x86_64__
                { "cpu:avx2", gk_multiply_avx2, false },
                { "cpu:avx512", gk_multiply_avx512, false },
#elif defined(__aarch64__)
                { "cpu:neon", gk_multiply_neon, false },
#endif
                { "cuda", NULL, false } };

struct expected {
    double rounded[GK_ROUNDINGS], magnitude; /* by enum gk_rounding */
    double in_16_bits;                       /* the most that rounding each run to such codes can change it */
};

struct problem {
    struct gk_product product;
    uint8_t *weights, *tiles, *activations;
    struct expected *expected;
    size_t outputs;
};

static void *allocate(size_t bytes)
{
    void *memory = aligned_alloc(16, gk_round_up(bytes, 16));

    if (!memory)
        bail_out("out of memory");
    return memory;
}

static float *decoded(const struct gk_type *type, size_t rows, uint32_t cols, const uint8_t *bytes)
{
    struct gk_task task = task_of(gk_id_of(type), GK_TYPE_F32, (uint32_t)rows, cols);
    float *values = allocate(rows * cols * sizeof *values);

    if (!gk_decode_portable(&task, bytes, (uint8_t *)values))
        bail_out("the test's own data is not finite");
    return values;
}

/* Runs differ widely in size, and some are zeros. */
static void make_activations(enum gk_type_id type, size_t count, uint64_t seed, uint8_t *out)
{
    float size = 0;

    for (size_t at = 0; at < count; at++) {
        if (at % 32 == 0)
            size = at / 32 % 11 == 7 ? 0 : ldexpf(1, (int)(synth_next(&seed) % 9) - 4);

        float value = size * (2 * synth_uniform(&seed) - 1);
        if (type == GK_TYPE_F32)
            ((float *)out)[at] = value;
        else
            ((uint16_t *)out)[at] = type == GK_TYPE_F16 ? gk_to_f16(value) : gk_to_bf16(value);
    }
}

/* To 8 significant bits, ties to even. */
static float short_float(float value)
{
    int exponent;
    float fraction = frexpf(value, &exponent);

    return ldexpf(rintf(fraction * 256), exponent - 8);
}

/* As gguf-tile(5) says that tensor cores get them. */
static float *bf16_weights(const struct gk_type *type, size_t rows, uint32_t cols, const uint8_t *bytes)
{
    float *weights = allocate(rows * cols * sizeof *weights), *next = weights;
    float middle = (float)gk_packing_of(gk_id_of(type)).middle_code;

    for (size_t row = 0; row < rows; row++)
        for (uint32_t g = 0; g < cols / GK_GROUP_WEIGHTS; g++) {
            struct gk_group group = gk_unpack(gk_id_of(type), bytes + row * gk_row_bytes(type, cols), g);
            float scale = short_float(group.scale), base = short_float(middle * group.scale - group.offset);

            for (int n = 0; n < GK_GROUP_WEIGHTS; n++)
                *next++ = short_float(((float)gk_code_at(group.codes, n) - middle) * scale + base);
        }
    return weights;
}

static float *rounded_activations(enum gk_rounding rounding, size_t count, const float *values)
{
    float *out = allocate(count * sizeof *out), largest = 0;

    for (size_t at = 0; at < count; at++) {
        for (size_t n = 0; at % 32 == 0 && n < 32; n++)
            largest = GK_MAX(n ? largest : 0, fabsf(values[at + n]));
        if (rounding == GK_ROUNDS_TO_BF16)
            out[at] = short_float(values[at]);
        else
            out[at] = largest > 0 ? rintf(values[at] * (127 / largest)) * (largest / 127) : 0;
    }
    return out;
}

static float largest_of_run(const float *values, size_t at)
{
    float largest = 0;

    for (size_t n = at / 32 * 32; n < at / 32 * 32 + 32; n++)
        largest = GK_MAX(largest, fabsf(values[n]));
    return largest;
}

static void expect(struct problem *problem)
{
    struct gk_product product = problem->product;
    size_t rows = (size_t)product.experts * product.rows, vectors = (size_t)product.experts * product.batch;
    float *weights = decoded(product.type, rows, product.cols, problem->weights);
    float *short_weights = bf16_weights(product.type, rows, product.cols, problem->weights);
    float *values = decoded(product.activation_type, vectors, product.cols, problem->activations);
    float *q8_values = rounded_activations(GK_ROUNDS_TO_Q8_1, vectors * product.cols, values);
    float *short_values = rounded_activations(GK_ROUNDS_TO_BF16, vectors * product.cols, values);

    for (size_t at = 0; at < problem->outputs; at++) {
        size_t vector = at / product.rows, row = vector / product.batch * product.rows + at % product.rows;
        struct expected sums = { 0 };
        float largest = 0;

        for (size_t w = row * product.cols, v = vector * product.cols; w < (row + 1) * product.cols;
             w++, v++) {
            sums.rounded[GK_ROUNDS_NOTHING] += (double)weights[w] * values[v];
            sums.rounded[GK_ROUNDS_TO_Q8_1] += (double)weights[w] * q8_values[v];
            sums.rounded[GK_ROUNDS_TO_BF16] += (double)short_weights[w] * short_values[v];
            sums.magnitude += fabs((double)weights[w] * values[v]);
            if (product.batch == 1) {
                largest = v % 32 ? largest : largest_of_run(values, v);
                sums.in_16_bits += fabs((double)weights[w] * largest) / (2 * 127 * 256);
            }
        }
        problem->expected[at] = sums;
    }
    free(weights);
    free(short_weights);
    free(values);
    free(q8_values);
    free(short_values);
}

static struct problem make_problem(struct gk_product product, uint64_t seed)
{
    size_t rows = (size_t)product.experts * product.rows, vectors = (size_t)product.experts * product.batch;
    struct problem problem = { product,
                               allocate(rows * gk_row_bytes(product.type, product.cols)),
                               allocate(rows * gk_row_bytes(product.type, product.cols)),
                               allocate(vectors * gk_row_bytes(product.activation_type, product.cols)),
                               allocate(vectors * product.rows * sizeof(struct expected)),
                               vectors * product.rows };

    synth_rows(product.type, rows, product.cols, seed, problem.weights);
    gk_repack(
        &(struct gk_repacking){ product.type, product.rows, product.cols, product.experts, GK_LAYOUT_MMQ },
        problem.weights, problem.tiles);
    make_activations(gk_id_of(product.activation_type), vectors * product.cols, seed, problem.activations);
    expect(&problem);
    return problem;
}

static float *run(const struct runner *runner, const struct problem *problem)
{
    struct gk_product_buffers buffers = { gk_takes_tiles(problem->product.kernel) ? problem->tiles
                                                                                  : problem->weights,
                                          problem->activations, allocate(problem->outputs * sizeof(float)),
                                          NULL };

    memset(buffers.out, 0xff, problem->outputs * sizeof(float));
    if (runner->cpu) {
        buffers.scratch = allocate(gk_cpu_multiply_scratch_bytes(&problem->product));
        runner->cpu(&problem->product, &buffers);
        free(buffers.scratch);
    } else {
#ifdef HAVE_CUDA
        const char *failure = multiply_on_gpu(&problem->product, &buffers);
        if (failure)
            bail_out(failure);
#endif
    }
    return buffers.out;
}

struct tally {
    double worst_squared_error;
    size_t strays, unrepeated;
};

static void judge(const struct problem *problem, const float *out, struct tally *tally)
{
    double error = 0, norm = 0;

    for (size_t at = 0; at < problem->outputs; at++) {
        struct expected want = problem->expected[at];
        double exact = want.rounded[GK_ROUNDS_NOTHING],
               close = want.rounded[gk_rounding_of(problem->product.kernel)];

        error += (out[at] - exact) * (out[at] - exact);
        norm += exact * exact;

        /* An older GPU has a kernel that rounds nothing stand in for those that round to bf16. The kernel for
         * one vector rounds only the activations. */
        double of_exact =
            fabs(out[at] - exact) - (problem->product.kernel == GK_KERNEL_TILE ? want.in_16_bits : 0);
        double miss =
            fmin(fabs(out[at] - close), gk_takes_tiles(problem->product.kernel) ? of_exact : INFINITY);
        if (!(miss <= MOST_ARITHMETIC_ERROR * want.magnitude + UNDERFLOW_ERROR) && !tally->strays++)
            diag("%u experts of %u x %u, batch %u: output %zu is %g, not %g", problem->product.experts,
                 problem->product.rows, problem->product.cols, problem->product.batch, at, out[at], close);
    }
    /* A lone product may cancel to nothing. */
    if (problem->outputs > 1)
        tally->worst_squared_error = fmax(tally->worst_squared_error, error / norm);
}

/* The CPU has one arithmetic for all the kernels that round alike. */
static bool takes(const struct runner *runner, enum gk_kernel kernel)
{
    return runner->present && (!runner->cpu || gk_kernel_traits_of(kernel).picks_another ||
                               gk_rounding_of(kernel) == GK_ROUNDS_NOTHING);
}

/* The GPU must repeat itself, and each instruction set the portable one. */
static void try_kernel(const struct problem *problem, struct tally tallies[GK_COUNT(runners)])
{
    float *earlier = NULL;

    for (size_t r = 0; r < GK_COUNT(runners); r++) {
        if (!takes(&runners[r], problem->product.kernel))
            continue;
        if (!earlier || !runners[r].cpu) {
            free(earlier);
            earlier = run(&runners[r], problem);
        }

        float *out = run(&runners[r], problem);
        judge(problem, out, &tallies[r]);
        tallies[r].unrepeated += memcmp(out, earlier, problem->outputs * sizeof *out) != 0;
        free(out);
    }
    free(earlier);
}

static void test_type(const struct gk_type *type)
{
    static const enum gk_type_id activation_types[] = { GK_TYPE_F32, GK_TYPE_F16, GK_TYPE_BF16 };
    struct tally tallies[GK_KERNELS][GK_COUNT(runners)] = { 0 };
    bool has_gpu = runners[GK_COUNT(runners) - 1].present;

    for (size_t s = 0; s < GK_COUNT(shapes) + (has_gpu ? GK_COUNT(gpu_shapes) : 0); s++) {
        struct gk_product product = s < GK_COUNT(shapes) ? shapes[s] : gpu_shapes[s - GK_COUNT(shapes)];

        product.type = type;
        product.activation_type =
            gk_type_by_id(activation_types[(s + type->id) % GK_COUNT(activation_types)]);
        product.cols = (uint32_t)gk_round_up(product.cols, type->block_weights);

        struct problem problem = make_problem(product, s + 1);
        for (enum gk_kernel k = 0; k < GK_KERNELS; k++) {
            problem.product.kernel = k;
            try_kernel(&problem, tallies[k]);
        }
        free(problem.weights);
        free(problem.tiles);
        free(problem.activations);
        free(problem.expected);
    }
    for (enum gk_kernel k = 0; k < GK_KERNELS; k++)
        for (size_t r = 0; r < GK_COUNT(runners); r++) {
            struct tally tally = tallies[k][r];

            if (takes(&runners[r], k))
                ok(tally.worst_squared_error <= MOST_SQUARED_ERROR && !tally.strays && !tally.unrepeated,
                   "%s: %s %s: squared error %.1e, %zu outputs astray, %zu products not repeated",
                   runners[r].name, type->name, gk_kernel_name(k), tally.worst_squared_error, tally.strays,
                   tally.unrepeated);
        }
}

static void note_present(struct rig *rig)
{
    for (size_t r = 0; r < GK_COUNT(runners); r++)
        runners[r].present |= strcmp(runners[r].name, rig->name) == 0;
}

int main(int argc, char **argv)
{
    for_each_rig(note_present);
    for (size_t i = 0; gk_type_at(i); i++) {
        const struct gk_type *type = gk_type_at(i);
        bool wanted = argc == 1;

        for (int arg = 1; arg < argc; arg++)
            wanted |= gk_type_by_name(argv[arg]) == type;
        if (wanted && (type->kind == GK_KIND_MAINLINE || type->kind == GK_KIND_IK))
            test_type(type);
    }
    return done_testing();
}
