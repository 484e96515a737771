/* A tensor that is permuted, split or stacked from others is planned and converted like any other. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "codec/types.h"
#include "format/gguf/write.h"
#include "model/row_view.h"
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
    gk_model_close(model);
    if (unlink("in.gguf") || unlink("out.gguf") || chdir("..") || rmdir(folder))
        bail_out("the folder could not be removed");
    return done_testing();
}
