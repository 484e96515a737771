/* Each back end's comparisons against plain f64 sums, and the judging of kernels that go wrong. */
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "rig.h"
#include "synth.h"
#include "tap.h"

#define ALL_KERNELS (gk_kernels_for(GK_LAYOUT_GGUF) | gk_kernels_for(GK_LAYOUT_MMQ) | 1u << GK_KERNEL_TILE)
#define MOST_WEIGHTS 131072

struct sample {
    struct gk_comparison comparison;
    uint8_t own[8 * MOST_WEIGHTS], reference[8 * MOST_WEIGHTS];
    float x[MOST_WEIGHTS], y[MOST_WEIGHTS], importance[GK_ROW_PIECE];
};

static struct sample sample;
static struct rig plain;

static const struct gk_type *type_of(enum gk_type_id id)
{
    return gk_type_by_id((uint32_t)id);
}

static void decode(struct gk_task task, const uint8_t *rows, float *out)
{
    rig_run(&plain, task, rows);
    memcpy(out, plain.slot->output, task_output_bytes(task));
}

static struct gk_comparison shaped(const struct gk_type *type, const struct gk_type *reference_type,
                                   uint32_t rows, uint32_t cols, uint32_t batch)
{
    return (struct gk_comparison){ .type = type,
                                   .reference_type = reference_type,
                                   .rows = rows,
                                   .cols = cols,
                                   .factor = 1,
                                   .reference_factor = 1,
                                   .block = GK_MAX(type->block_weights, 32),
                                   .slack = 1e-9,
                                   .row_share = type->header_bytes ? 0.25 : 0,
                                   .kernels = type->kind == GK_KIND_FLOAT ? 0 : ALL_KERNELS,
                                   .batch = batch,
                                   .seed = rows };
}

/* An F32 reference is the file's weights with noise, as a real one is. Any other is unrelated. */
static void draw(struct gk_comparison comparison)
{
    uint64_t state = comparison.cols;

    sample.comparison = comparison;
    synth_rows(comparison.type, comparison.rows, comparison.cols, 1, sample.own);
    decode(gk_own_task(&comparison), sample.own, sample.y);
    memcpy(sample.x, sample.y, sizeof sample.x);
    if (gk_id_of(comparison.reference_type) == GK_TYPE_F32)
        for (uint32_t i = 0; i < comparison.rows * comparison.cols; i++)
            ((float *)sample.reference)[i] = sample.y[i] * (1 + 10 * synth_weight(&state));
    else if (comparison.reference_type)
        synth_rows(comparison.reference_type, comparison.rows, comparison.cols, 2, sample.reference);
    if (comparison.reference_type)
        decode(gk_reference_task(&comparison), sample.reference, sample.x);
    for (uint32_t i = 0; i < comparison.cols; i++)
        sample.importance[i] = comparison.has_importance ? synth_importance(&state) : 1;
}

static const struct gk_findings *run(struct rig *rig)
{
    const struct gk_comparison *comparison = &sample.comparison;
    struct gk_findings *findings;
    struct gk_error err;

    memcpy(rig->slot->input, sample.own, comparison->rows * gk_row_bytes(comparison->type, comparison->cols));
    if (comparison->reference_type)
        memcpy(rig->slot->output, sample.reference,
               comparison->rows * gk_row_bytes(comparison->reference_type, comparison->cols));
    memcpy(rig->slot->importance, sample.importance, sizeof sample.importance);
    if (rig->device->backend->compare(rig->slot, comparison, &findings, &err))
        bail_out(err.message);
    return findings;
}

static bool near(const char *what, double got, double wanted, double tolerance)
{
    if (fabs(got - wanted) <= tolerance)
        return true;
    diag("%s: got %.17g, wanted %.17g", what, got, wanted);
    return false;
}

static double dot(const float *a, const float *b, const float *importance, uint32_t count)
{
    double sum = 0;

    for (uint32_t i = 0; i < count; i++)
        sum += (double)a[i] * b[i] * (importance ? importance[i] : 1);
    return sum;
}

static double squared_distance(const float *x, const float *y, double scale, const float *importance,
                               uint32_t count)
{
    double sum = 0;

    for (uint32_t i = 0; i < count; i++)
        sum += pow(x[i] - scale * y[i], 2) * (importance ? importance[i] : 1);
    return sum;
}

static bool has_sums(struct gk_squares got, const float *x, const float *y, const float *importance,
                     uint32_t count)
{
    double error = squared_distance(x, y, 1, importance, count);

    return near("error", got.error, error, 1e-11 * error) &&
           near("reference", got.reference, dot(x, x, importance, count), 1e-11 * got.reference) &&
           near("own", got.own, dot(y, y, importance, count), 1e-11 * got.own);
}

static double best_scale(const float *x, const float *y, const float *counted, uint32_t count)
{
    double likeness = dot(x, y, counted, count);

    return likeness > 0 ? likeness / dot(y, y, counted, count) : 0;
}

/* The error of the block at COL, as it is or in shape. */
static double block_error(const float *x, const float *y, uint32_t col, double slack, bool rescaled)
{
    uint32_t count = GK_MIN(sample.comparison.block, sample.comparison.cols - col);
    float ordinary[256];
    double mean = 0;

    x += col, y += col, slack *= count;
    double error = squared_distance(x, y, rescaled ? best_scale(x, y, NULL, count) : 1, NULL, count) /
                   (dot(x, x, NULL, count) + slack);
    if (!rescaled || error <= GK_DOUBTFUL_SHAPE)
        return error;
    for (uint32_t i = 0; i < count; i++)
        mean += (double)fabsf(x[i]) / count;
    for (uint32_t i = 0; i < count; i++)
        ordinary[i] = fabsf(x[i]) <= GK_OUTLIER * mean ? 1.0f : 0.0f;
    return fmin(error, (squared_distance(x, y, best_scale(x, y, ordinary, count), ordinary, count) + slack) /
                           (dot(x, x, ordinary, count) + slack));
}

static bool has_worst(struct gk_worst_block got, const float *x, const float *y, bool rescaled)
{
    const struct gk_comparison *comparison = &sample.comparison;
    double slack =
        comparison->slack + comparison->row_share * dot(x, x, NULL, comparison->cols) / comparison->cols;
    double worst = 0;

    for (uint32_t col = 0; col < comparison->cols; col += comparison->block)
        worst = fmax(worst, block_error(x, y, col, slack, rescaled));
    return near("worst block", got.value, worst, 1e-7 * (1 + worst)) && got.col < comparison->cols &&
           near("its place", block_error(x, y, got.col, slack, rescaled), worst, 1e-7 * (1 + worst));
}

static bool has_errors(const struct gk_row_findings *got, const float *x, const float *y)
{
    uint32_t cols = sample.comparison.cols;
    float largest = 0;

    for (uint32_t col = 0; col < cols; col++)
        largest = fmaxf(largest, fabsf(x[col] - y[col]));
    return has_sums(got->plain, x, y, NULL, cols) && has_sums(got->weighted, x, y, sample.importance, cols) &&
           near("largest", got->largest_error, largest, 0) && has_worst(got->error, x, y, false) &&
           has_worst(got->shape, x, y, true);
}

static bool has_products(const struct gk_findings *got, uint32_t vector)
{
    const struct gk_comparison *comparison = &sample.comparison;
    static float activations[GK_ROW_PIECE];
    uint32_t cols = comparison->cols;
    bool right = true;

    for (uint32_t col = 0; col < cols; col++)
        activations[col] = gk_probe_activation(comparison->seed, vector * cols + col);
    for (uint32_t row = 0, at = vector * comparison->rows; right && row < comparison->rows; row++, at++) {
        const float *x = sample.x + row * cols, *y = sample.y + row * cols;
        double product = dot(y, activations, NULL, cols), size = sqrt(dot(y, y, NULL, cols));

        right = near("decoded", got->of_decoded[at], product, 1e-4 * size) &&
                near("of the reference", got->of_reference[at], dot(x, activations, NULL, cols),
                     1e-4 * sqrt(dot(x, x, NULL, cols)));
        for (unsigned kernel = 0; right && kernel < GK_COUNT(got->of_kernel); kernel++)
            if (comparison->kernels >> kernel & 1)
                right = near("kernel", got->of_kernel[kernel][at] * comparison->factor, product, 2e-2 * size);
    }
    return right;
}

static bool is_right(struct rig *rig, struct gk_comparison comparison)
{
    draw(comparison);

    const struct gk_findings *findings = run(rig);
    bool right = findings;

    for (uint32_t row = 0; right && row < comparison.rows; row++)
        right = has_errors(&findings->rows[row], sample.x + row * comparison.cols,
                           sample.y + row * comparison.cols);
    for (uint32_t vector = 0; right && comparison.kernels && vector < comparison.batch; vector++)
        right = has_products(findings, vector);
    return right;
}

static void test_types(struct rig *rig)
{
    const struct gk_type *type;

    for (size_t i = 0; (type = gk_type_at(i)); i++) {
        if (type->kind == GK_KIND_INTEGER)
            continue;

        uint32_t cols = type->kind == GK_KIND_FLOAT ? 1001 : 35 * type->block_weights;
        ok(is_right(rig, shaped(type, type_of(GK_TYPE_F32), 7, cols, 3)), "%s: %s against a noisy copy",
           rig->name, type->name);
    }
}

static void test_shapes(struct rig *rig)
{
    const struct gk_type *q4_k = type_of(GK_TYPE_Q4_K), *f32 = type_of(GK_TYPE_F32);
    struct gk_comparison scaled = shaped(type_of(GK_TYPE_NVFP4), q4_k, 5, 512, 2);

    scaled.factor = 0.3f;
    scaled.reference_factor = 7;
    scaled.has_importance = true;
    ok(is_right(rig, scaled), "%s: with factors and importances", rig->name);
    ok(is_right(rig, shaped(q4_k, NULL, 9, 256, 1)), "%s: without a reference", rig->name);
    ok(is_right(rig, shaped(q4_k, type_of(GK_TYPE_IQ2_KT), 3, 768, 2)), "%s: against rows with headers",
       rig->name);
    ok(is_right(rig, shaped(q4_k, f32, 2, GK_ROW_PIECE, 5)), "%s: the longest rows", rig->name);
    ok(is_right(rig, shaped(type_of(GK_TYPE_F16), f32, GK_COMPARED_ROWS, 1, 1)), "%s: the most rows",
       rig->name);
    ok(is_right(rig, shaped(q4_k, f32, GK_COMPARED_PRODUCTS / GK_MOST_VECTORS, 768, GK_MOST_VECTORS)),
       "%s: the most vectors", rig->name);
}

static void test_refusals(struct rig *rig)
{
    const struct gk_type *f32 = type_of(GK_TYPE_F32);

    draw(shaped(f32, f32, 3, 50, 1));
    ((float *)sample.own)[149] = NAN;
    ok(!run(rig), "%s: a NaN in the file leaves no findings", rig->name);
    draw(shaped(f32, f32, 3, 50, 1));
    ((float *)sample.reference)[149] = INFINITY;
    ok(!run(rig), "%s: nor does an infinity in the reference", rig->name);
}

static __typeof__(((struct gk_backend *)0)->compare) sound_compare;
static float wrong_by;

static int faulty_compare(struct gk_slot *slot, const struct gk_comparison *comparison,
                          struct gk_findings **out, struct gk_error *err)
{
    int status = sound_compare(slot, comparison, out, err);

    if (!status && comparison->kernels && comparison->type->id == GK_TYPE_Q4_K)
        (*out)->of_kernel[GK_KERNEL_MMQ][1] += wrong_by * (float)sqrt((*out)->rows[1].plain.own);
    return status;
}

/* Whether a model has faults, when mmq's product for row 1 of each Q4_K tensor is off by this share of its
 * usual size. If there are any, they must say just that. */
static bool finds_fault(struct rig *rig, const struct gk_model *model, float share)
{
    const struct gk_fault *fault;
    struct gk_report *report;
    struct gk_error err;
    size_t count = 0;

    wrong_by = share;
    sound_compare = rig->device->backend->compare;
    rig->device->backend->compare = faulty_compare;
    if (gk_verify(model, model, NULL, rig->device, &report, &err))
        bail_out(err.message);
    rig->device->backend->compare = sound_compare;
    for (; (fault = gk_report_fault(report, count)); count++)
        if (fault->kind != GK_FAULT_KERNEL || fault->row != 1 || !strstr(fault->message, "the mmq kernel") ||
            gk_model_tensor(model, fault->tensor)->type_id != GK_TYPE_Q4_K)
            bail_out(fault->message);
    gk_report_free(report);
    return count;
}

static void test_faulty_kernel(struct rig *rig)
{
    const char *sources = getenv("srcdir");
    char path[4096];
    struct gk_model *model;
    struct gk_error err;

    snprintf(path, sizeof path, "%s/tests/data/corpus/ok/mixed.gguf", sources ? sources : ".");
    if (gk_model_open(&(const char *){ path }, 1, &model, &err))
        bail_out(err.message);
    ok(!finds_fault(rig, model, 0.01f), "%s: a kernel may be off by 1%%", rig->name);
    ok(finds_fault(rig, model, 0.05f), "%s: one product off by 5%% is a fault of that kernel and row",
       rig->name);
    ok(finds_fault(rig, model, NAN), "%s: so is a NaN", rig->name);
    gk_model_close(model);
}

static void test_activations(void)
{
    double power = 0;
    float worst = 0; /* GCC 12 for Arm crashes on the largest of floats as a double */
    bool seeded = false;

    for (uint32_t first = 0; first < GK_ROW_PIECE; first += GK_ACTIVATION_RUN) {
        float run[GK_ACTIVATION_RUN], largest = 0;

        for (uint32_t n = 0; n < GK_ACTIVATION_RUN; n++) {
            run[n] = gk_probe_activation(0, first + n);
            largest = fmaxf(largest, fabsf(run[n]));
            seeded |= run[n] != gk_probe_activation(1, first + n);
        }

        struct gk_activation_scale by = gk_activation_scale_of(largest);
        for (uint32_t n = 0; n < GK_ACTIVATION_RUN; n++)
            worst = fmaxf(worst, fabsf(by.scale * rintf(run[n] * by.inverse) - run[n]));
        power += dot(run, run, NULL, GK_ACTIVATION_RUN) / GK_ROW_PIECE;
    }
    ok(worst == 0, "rounding leaves the activations as they are");
    ok(near("power", power, GK_PROBE_POWER, 0.02), "they have the stated mean square");
    ok(seeded, "and depend on the seed");
}

int main(void)
{
    plain = rig_open("cpu:portable");
    test_activations();
    for_each_rig(test_types);
    for_each_rig(test_shapes);
    for_each_rig(test_refusals);
    for_each_rig(test_faulty_kernel);
    rig_close(&plain);
    return done_testing();
}
