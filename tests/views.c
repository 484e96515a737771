/* A tensor that is permuted, split or stacked from others is planned and converted like any other, and any
 * window of a view has the weights that belong there. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "codec/types.h"
#include "format/gguf/write.h"
#include "model/weight_view.h"
#include "synth.h"
#include "tap.h"

#define TENSORS 3
#define ROWS 8
#define COLS 32

static struct gk_error err;

static void check(int status)
{
    if (status)
        bail_out(err.message);
}

/* Every weight in row R of tensor T is 10 * T + R + 1. */
static void write_model(const char *path)
{
    static const char *const names[TENSORS] = { "a.weight", "b.weight", "c.weight" };
    const struct gk_tensor shape = { .rank = 2, .shape = { COLS, ROWS } };
    struct gk_planned_tensor tensors[TENSORS];
    struct gk_buffer file = { 0 };
    uint64_t bytes;

    for (size_t t = 0; t < TENSORS; t++)
        tensors[t] = (struct gk_planned_tensor){ .name = gk_text_of(names[t]),
                                                 .source = &shape,
                                                 .type = gk_type_by_id(GK_TYPE_F32),
                                                 .bytes = sizeof(float) * ROWS * COLS };
    check(gk_gguf_write(&file, path, &(struct gk_metadata){ 0 }, tensors, TENSORS, &bytes, &err));
    while (file.size < tensors[0].offset)
        gk_buffer_append(&file, "", 1);
    for (int row = 0; row < TENSORS * ROWS; row++) {
        int number = row / ROWS * 10 + row % ROWS + 1;

        for (int col = 0; col < COLS; col++)
            gk_buffer_append(&file, &(float){ (float)number }, sizeof(float));
    }
    check(gk_write_file(path, file.bytes, file.size, 0, &err));
    gk_buffer_free(&file);
}

static void make_views(struct gk_model *model)
{
    const struct gk_tensor *stored = model->shards[0].header.tensors;
    static struct gk_tensor tensors[TENSORS];

    memcpy(tensors, stored, sizeof tensors);
    check(gk_view_swap_rows(model, &tensors[0], (struct gk_swap){ 4, 0, 2, 2, 1 }, &err));
    check(gk_view_pick(model, &tensors[1], ROWS, 5, 3, &err));
    check(gk_view_join(model, (struct gk_tensor[]){ stored[2], tensors[0] }, 2, &tensors[2], &err));
    check(gk_model_set_tensors(model, tensors, TENSORS, &err));
}

static void convert(const struct gk_model *model, const char *output)
{
    struct gk_recipe *recipe;
    struct gk_device *device;
    struct gk_plan *plan;

    check(gk_recipe_create("F64", &recipe, &err));
    check(gk_plan_create(model, recipe, output, &plan, &err));
    check(gk_device_open("cpu", 2, &device, &err));
    check(gk_convert(plan, device, 0, &err));
    gk_device_close(device);
    gk_plan_free(plan);
    gk_recipe_free(recipe);
}

static void has_rows(const struct gk_model *model, const char *name, const char *wanted, const char *promise)
{
    const struct gk_tensor *tensor = gk_model_find_tensor(model, name);
    double weights[2 * ROWS * COLS];
    char found[128] = "";

    check(gk_model_read(model, tensor, weights, &err));
    for (uint64_t row = 0; row < tensor->rows; row++)
        snprintf(found + strlen(found), sizeof found - strlen(found), "%s%g", row ? " " : "",
                 weights[row * COLS + row]);
    if (!ok(strcmp(found, wanted) == 0, "%s", promise))
        diag("rows: %s", found);
}

/* Where the weight at ROW and COL of a view was, counted from the start of the vector that it is made from.
 */
typedef uint64_t place_fn(uint64_t row, uint64_t col);

static uint64_t paired(uint64_t row, uint64_t col)
{
    return (row - row % 6 + row % 2 * 3 + row % 6 / 2) * 4200 + col;
}

static uint64_t long_runs(uint64_t row, uint64_t col)
{
    return (row < 20 ? row : 20 + (row - 20) / 5 % 2 * 20 + (row - 20) / 10 * 5 + row % 5) * 4200 + col;
}

static uint64_t odd_columns(uint64_t row, uint64_t col)
{
    return (row / 2100 * 40 + col) * 4200 + row % 2100 * 2 + 1;
}

static uint64_t tiled_columns(uint64_t row, uint64_t col)
{
    return row * 4200 + col / 700 % 2 * 2100 + col / 1400 * 700 + col % 700;
}

static uint64_t halves_exchanged(uint64_t row, uint64_t col)
{
    return (row + 60) % 120 * 4200 + col;
}

static uint64_t reshaped(uint64_t row, uint64_t col)
{
    return row * 9000 + col;
}

/* Windows are of whole rows, few or many, or of part of one. */
static void has_places(const struct gk_model *model, const struct gk_tensor *view, place_fn *place,
                       const char *promise)
{
    float *weights = malloc(view->bytes);
    uint64_t seed = 1, wrong = 0;

    for (int trial = 0; weights && trial < 60; trial++) {
        struct gk_window window = { synth_next(&seed) % view->rows, 0, 1, (uint32_t)view->shape[0] };

        if (trial % 3) {
            window.rows +=
                (uint32_t)(synth_next(&seed) % GK_MIN(view->rows - window.row, trial % 3 == 1 ? 9 : 9999));
        } else {
            window.col = synth_next(&seed) % view->shape[0];
            window.cols = (uint32_t)(1 + synth_next(&seed) % (view->shape[0] - window.col));
        }
        check(gk_tensor_read(model, view, window, &(struct gk_reader){ 0 }, (uint8_t *)weights, &err));
        for (uint64_t i = 0; i < (uint64_t)window.rows * window.cols; i++)
            wrong += weights[i] != (float)place(window.row + i / window.cols, window.col + i % window.cols);
    }
    ok(weights && !wrong, "any window of %s", promise);
    free(weights);
}

static void check_windows(struct gk_model *model)
{
    struct gk_tensor stack, view, halves[2];
    float *places = gk_view_make(model, 504000, &stack);

    for (uint64_t i = 0; places && i < stack.weights; i++)
        places[i] = (float)i;
    check(!places || gk_view_reshape(model, &stack, 3, (uint64_t[]){ 4200, 40, 3 }, &err));

    view = stack;
    check(gk_view_swap_rows(model, &view, (struct gk_swap){ 6, 0, 2, 3, 1 }, &err));
    has_places(model, &view, paired, "single rows that are swapped");
    view = stack;
    check(gk_view_swap_rows(model, &view, (struct gk_swap){ 120, 20, 2, 4, 5 }, &err));
    view.rows = 60;
    has_places(model, &view, long_runs, "long runs that are swapped after an offset");
    view = stack;
    check(gk_view_transpose(model, &view, &err) || gk_view_pick(model, &view, 2, 1, 1, &err));
    has_places(model, &view, odd_columns, "the odd rows of a transposed stack");
    view = stack;
    check(gk_view_swap_columns(model, &view, (struct gk_swap){ 4200, 0, 2, 3, 700 }, &err));
    has_places(model, &view, tiled_columns, "columns that are swapped");
    view = stack;
    check(gk_view_reshape(model, &view, 2, (uint64_t[]){ 9000, 56 }, &err) ||
          gk_view_map(model, &view, (struct gk_map){ .factor = 1 }, &err));
    has_places(model, &view, reshaped, "rows of another length");
    check(gk_view_reshape(model, &stack, 2, (uint64_t[]){ 4200, 120 }, &err));
    halves[0] = halves[1] = stack;
    check(gk_view_pick(model, &halves[0], 120, 60, 60, &err) ||
          gk_view_pick(model, &halves[1], 120, 0, 60, &err) || gk_view_join(model, halves, 2, &view, &err));
    has_places(model, &view, halves_exchanged, "parts that are joined");
}

int main(void)
{
    char folder[] = "views-XXXXXX";
    struct gk_model *model;

    if (!mkdtemp(folder) || chdir(folder))
        bail_out("there is no folder to work in");
    write_model("in.gguf");
    check(gk_model_open(&(const char *){ "in.gguf" }, 1, &model, &err));
    make_views(model);
    convert(model, "out.gguf");
    gk_model_close(model);

    check(gk_model_open(&(const char *){ "out.gguf" }, 1, &model, &err));
    has_rows(model, "a.weight", "1 3 2 4 5 7 6 8", "the halves of each head are interleaved");
    has_rows(model, "b.weight", "16 17 18", "a part is split off");
    has_rows(model, "c.weight", "21 22 23 24 25 26 27 28 1 3 2 4 5 7 6 8", "a tensor and a view are stacked");
    check_windows(model);
    gk_model_close(model);
    if (unlink("in.gguf") || unlink("out.gguf") || chdir("..") || rmdir(folder))
        bail_out("the folder could not be removed");
    return done_testing();
}
