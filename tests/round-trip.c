/* Whatever converting accepts, verifying passes, and zeros in its place fail. Whatever converting refuses,
 * the type that it names holds. The cases are seeded; CASES says how many each type gets. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"
#include "format/gguf/write.h"
#include "model/header.h"
#include "synth.h"
#include "tap.h"

#define NAME "blk.0.ffn_up.weight"
#define MOST_WEIGHTS 65536
#define MOST_COLS 2048

/* clang-format off */
enum weights {
    USUAL, MOSTLY_ZEROS, NEARLY_ALL_ZEROS, OUTLIERS, LARGE_COLUMNS, CONSTANT, ONE_SIDED, TERNARY, WIDE_RANGE,
    UNEVEN_BLOCKS, FADED, WEIGHT_KINDS
};
enum importances { NO_IMATRIX, TYPICAL, FEW_HUGE, MOSTLY_UNUSED, ANY_SIZE, AGAINST_COLUMNS, IMPORTANCE_KINDS };
/* clang-format on */

struct trip {
    enum weights weights;
    enum importances importances;
    enum gk_effort effort;
    float scale;
    uint32_t cols, rows, period; /* one row in a period is of the kind, and the rest are usual */
    bool weighs_errors;
};

static struct gk_device *device;
static struct gk_error error;

static void must(int status)
{
    if (status)
        bail_out(error.message);
}

static uint32_t one_of(uint64_t *seed, size_t count)
{
    return (uint32_t)(synth_next(seed) % count);
}

static float weight_of(enum weights kind, uint32_t col, uint64_t *seed)
{
    float usual = synth_weight(seed);

    switch (kind) {
    case MOSTLY_ZEROS:
        return one_of(seed, 10) ? 0 : usual;
    case NEARLY_ALL_ZEROS:
        return one_of(seed, 200) ? 0 : usual;
    case OUTLIERS:
        return one_of(seed, 100) ? usual : 100 * usual;
    case LARGE_COLUMNS:
        return col % 37 ? usual : 20 * usual;
    case CONSTANT:
        return 0.037f;
    case ONE_SIDED:
        return 0.1f + usual;
    case TERNARY:
        return 0.03f * ((float)one_of(seed, 3) - 1);
    case WIDE_RANGE:
        return usual * powf(10, 1 - 4 * synth_uniform(seed));
    case UNEVEN_BLOCKS:
        return usual * powf(10, -(float)(col / 32 * 7 % 5));
    case FADED:
        return usual * 1e-4f;
    default:
        return usual;
    }
}

static float importance_of(enum importances kind, uint32_t col, uint64_t *seed)
{
    float typical = synth_importance(seed);

    switch (kind) {
    case FEW_HUGE:
        return col % 16 ? typical : 1e6f;
    case MOSTLY_UNUSED:
        return one_of(seed, 20) ? 0 : typical;
    case ANY_SIZE:
        return powf(10, 60 * synth_uniform(seed) - 30);
    case AGAINST_COLUMNS:
        return col % 37 ? typical : 1e-9f;
    default:
        return typical;
    }
}

/* Few are large enough for the limits of a whole matrix, since those take long. */
static struct trip draw_trip(uint64_t *seed)
{
    static const uint32_t widths[] = { 256, 512, MOST_COLS };
    struct trip trip;

    trip.weights = one_of(seed, WEIGHT_KINDS);
    trip.importances = one_of(seed, IMPORTANCE_KINDS);
    trip.effort = one_of(seed, 2) ? GK_EFFORT_DEFAULT : GK_EFFORT_FAST;
    trip.scale = one_of(seed, 2)   ? 1
                 : one_of(seed, 8) ? powf(10, 14 * synth_uniform(seed) - 7)
                                   : powf(10, -40 * synth_uniform(seed));
    trip.cols = widths[one_of(seed, GK_COUNT(widths))];
    trip.rows = MOST_WEIGHTS / trip.cols / (one_of(seed, 8) ? 8 : 1);
    trip.period = one_of(seed, 2) ? 1 : 4;
    trip.weighs_errors = trip.importances != NO_IMATRIX && one_of(seed, 2);
    return trip;
}

static void write_file(const char *path, struct gk_buffer *bytes)
{
    FILE *out = fopen(path, "wb");

    if (!out || bytes->failed || fwrite(bytes->bytes, 1, bytes->size, out) != bytes->size || fclose(out))
        bail_out("a file could not be written");
    gk_buffer_free(bytes);
}

static void write_model(struct trip trip, uint64_t *seed)
{
    struct gk_tensor tensor = { .rank = 2, .shape = { trip.cols, trip.rows } };
    struct gk_planned_tensor placed = { .name = { NAME, strlen(NAME) },
                                        .source = &tensor,
                                        .type = gk_type_by_name("F32"),
                                        .bytes = sizeof(float) * trip.rows * trip.cols };
    struct gk_buffer file = { 0 };

    if (gk_gguf_write(&file, "a case", &(struct gk_metadata){ 0 }, &placed, 1, &(uint64_t){ 0 },
                      &(struct gk_error){ 0 }))
        bail_out("a header could not be made");
    while (file.size < placed.offset && !file.failed)
        gk_buffer_append(&file, "", 1);
    for (uint32_t i = 0; i < trip.rows * trip.cols; i++) {
        enum weights kind = i / trip.cols % trip.period ? USUAL : trip.weights;

        gk_buffer_append(&file, &(float){ trip.scale * weight_of(kind, i % trip.cols, seed) }, sizeof(float));
    }
    write_file("in.gguf", &file);
}

/* In the legacy format, which is the shorter. */
static void write_imatrix(struct trip trip, uint64_t *seed)
{
    struct gk_buffer file = { 0 };

    gk_buffer_append(&file, (uint32_t[]){ 1, sizeof NAME - 1 }, 2 * sizeof(uint32_t));
    gk_buffer_append(&file, NAME, strlen(NAME));
    gk_buffer_append(&file, (uint32_t[]){ 1, trip.cols }, 2 * sizeof(uint32_t));
    for (uint32_t col = 0; col < trip.cols; col++)
        gk_buffer_append(&file, &(float){ importance_of(trip.importances, col, seed) }, sizeof(float));
    write_file("imatrix.dat", &file);
}

static int convert(const struct gk_model *model, struct trip trip, const char *type)
{
    struct gk_recipe *recipe;
    struct gk_plan *plan;
    char rule[64];

    snprintf(rule, sizeof rule, "ffn_up=%s", type);
    unlink("out.gguf");
    must(gk_recipe_create("Q8_0", &recipe, &error));
    must(gk_recipe_add_rule(recipe, rule, &error));
    gk_recipe_set_flags(recipe, GK_RECIPE_ALLOW_NO_IMATRIX);
    gk_recipe_set_effort(recipe, trip.effort);
    if (trip.importances != NO_IMATRIX)
        must(gk_recipe_set_imatrix(recipe, "imatrix.dat", &error));
    must(gk_plan_create(model, recipe, "out.gguf", &plan, &error));

    int status = gk_convert(plan, device, 0, &error);
    gk_plan_free(plan);
    gk_recipe_free(recipe);
    return status;
}

/* Whether out.gguf gets the verdict that it should. */
static bool is_judged(const struct gk_model *reference, struct trip trip, bool should_pass)
{
    struct gk_criteria *criteria;
    struct gk_model *model;
    struct gk_report *report;

    must(gk_criteria_create(&criteria, &error));
    if (trip.weighs_errors)
        must(gk_criteria_set(criteria, "imatrix", "imatrix.dat", &error));
    must(gk_model_open((const char *[]){ "out.gguf" }, 1, &model, &error));
    must(gk_verify(reference, model, criteria, device, &report, &error));

    bool passed = gk_report_tensor(report, 0)->passed;
    if (passed != should_pass)
        diag("%s", passed ? "zeros pass" : gk_report_fault(report, 0)->message);
    gk_report_free(report);
    gk_model_close(model);
    gk_criteria_free(criteria);
    return passed == should_pass;
}

static void erase_output(void)
{
    struct gk_model *model;

    must(gk_model_open((const char *[]){ "out.gguf" }, 1, &model, &error));
    if (truncate("out.gguf", (off_t)gk_model_tensor(model, 0)->offset) ||
        truncate("out.gguf", (off_t)gk_model_file(model, 0)->bytes))
        bail_out("the output could not be erased");
    gk_model_close(model);
}

/* No type may refuse weights like a real model's. */
static bool takes_advice(const struct gk_model *model, struct trip trip)
{
    const char *advice = strstr(error.message, "; use ");
    char type[16];

    if (advice && strstr(advice, "--exclude-weights"))
        trip.importances = NO_IMATRIX;
    if ((trip.scale != 1 || trip.weights != USUAL) && advice && sscanf(advice, "; use %15s", type) == 1 &&
        convert(model, trip, type) == 0)
        return true;
    diag("%s", error.message);
    return false;
}

static bool comes_back(const struct gk_type *type, uint64_t seed, unsigned *accepted)
{
    struct trip trip = draw_trip(&seed);
    struct gk_model *model;

    write_model(trip, &seed);
    write_imatrix(trip, &seed);
    must(gk_model_open((const char *[]){ "in.gguf" }, 1, &model, &error));

    bool refused = convert(model, trip, type->name) != 0;
    bool good = (!refused || takes_advice(model, trip)) && is_judged(model, trip, true);
    if (good && trip.scale > 1e-30f) {
        erase_output();
        good = is_judged(model, trip, false);
    }
    if (!good)
        diag("%s: weights %d in every %u of %u x %u, times %g; importances %d; effort %d", type->name,
             trip.weights, trip.period, trip.rows, trip.cols, (double)trip.scale, trip.importances,
             trip.effort);
    *accepted += !refused;
    gk_model_close(model);
    return good;
}

int main(void)
{
    const char *asked = getenv("CASES");
    unsigned long cases = asked ? strtoul(asked, NULL, 10) : 30;
    char folder[] = "round-trip.XXXXXX";
    const struct gk_type *type;

    if (!mkdtemp(folder) || chdir(folder))
        bail_out("there is no scratch folder");
    must(gk_device_open("auto", 1, &device, &error));
    for (size_t i = 0; (type = gk_type_at(i)); i++) {
        unsigned accepted = 0;
        bool good = true;

        if (!gk_is_quantized(type) && type->kind != GK_KIND_FLOAT)
            continue;
        for (uint64_t n = 0; n < cases; n++)
            good &= comes_back(type, (uint64_t)type->id << 32 | n, &accepted);
        ok(good && accepted > cases / 3,
           "%s: %u cases are accepted and pass, and the rest fit the type named", type->name, accepted);
    }
    gk_device_close(device);
    if (unlink("in.gguf") | unlink("out.gguf") | unlink("imatrix.dat") || chdir("..") || rmdir(folder))
        bail_out("the scratch folder could not be removed");
    return done_testing();
}
