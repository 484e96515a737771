/* The calls behind the tools refuse values that are not defined, and a job can be cancelled while it hashes.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ggufkit.h"
#include "tap.h"

#define HOLE_BYTES ((off_t)8 << 30)

static char scratch[] = P_tmpdir "/ggufkit-XXXXXX";
static struct gk_error err;
static struct gk_model *model;
static struct gk_device *device;

static void need(int status)
{
    if (status)
        bail_out(err.message);
}

static void put(FILE *file, uint64_t number, size_t size)
{
    fwrite(&number, size, 1, file);
}

static void put_f32_tensor(FILE *file, const char *name, uint64_t bytes, uint64_t offset)
{
    put(file, strlen(name), 8);
    fputs(name, file);
    put(file, 2, 4);
    put(file, 32, 8);
    put(file, bytes / (32 * sizeof(float)), 8);
    put(file, gk_type_by_name("F32")->id, 4);
    put(file, offset, 8);
}

/* Layer 1 is a fresh adapter's, and a hole in the file. Without it the model is quick to convert, and still
 * slow to hash. */
static void open_sparse_model(void)
{
    FILE *file = fopen("in.gguf", "w");

    if (!file)
        bail_out("cannot write a model");
    fputs("GGUF", file);
    put(file, 3, 4);
    put(file, 2, 8);
    put(file, 0, 8);
    put_f32_tensor(file, "blk.0.w.weight", 256, 0);
    put_f32_tensor(file, "blk.1.w.weight.lora_b", HOLE_BYTES, 256);

    while (ftello(file) % 32)
        put(file, 0, 1);
    for (int i = 0; i < 64; i++)
        fwrite(&(float){ (float)i }, sizeof(float), 1, file);

    off_t size = ftello(file) + HOLE_BYTES;
    if (fclose(file) || truncate("in.gguf", size))
        bail_out("cannot write a model");
    need(gk_model_open((const char *[]){ "in.gguf" }, 1, &model, &err));
}

static int convert(int effort, int layout, unsigned recipe_flags, unsigned flags)
{
    struct gk_recipe *recipe;
    struct gk_plan *plan = NULL;

    need(gk_recipe_create("Q8_0", &recipe, &err));
    need(gk_recipe_prune_layers(recipe, "1", &err));
    gk_recipe_set_effort(recipe, (enum gk_effort)effort);
    gk_recipe_set_layout(recipe, (enum gk_layout)layout);
    gk_recipe_set_flags(recipe, recipe_flags);

    int status = gk_plan_create(model, recipe, "out.gguf", &plan, &err);
    if (!status)
        status = gk_convert(plan, device, flags, &err);
    gk_plan_free(plan);
    gk_recipe_free(recipe);
    return status;
}

static void expect(int status, enum gk_status wanted, const char *words, const char *what)
{
    if (!ok(status == (int)wanted && (!status || strstr(err.message, words)), "%s", what))
        diag("status %d: %s", status, err.message);
    unlink("out.gguf");
}

static bool is_not_hashing(void *context, uint64_t done, uint64_t total)
{
    (void)context, (void)done, (void)total;
    return gk_device_phase(device) != GK_PHASE_HASHING;
}

int main(void)
{
    if (!mkdtemp(scratch) || chdir(scratch))
        bail_out("cannot make a scratch folder");
    open_sparse_model();
    need(gk_device_open("cpu", 2, &device, &err));

    expect(convert(GK_EFFORT_MAX, GK_LAYOUT_MMQ, GK_RECIPE_PURE, 0), 0, "", "defined values are taken");
    expect(convert(GK_EFFORT_MAX + 1, 0, 0, 0), GK_EUSAGE, "effort", "an effort past the last is refused");
    expect(convert(-1, 0, 0, 0), GK_EUSAGE, "effort", "and a negative one");
    expect(convert(0, GK_LAYOUT_MMQ + 1, 0, 0), GK_EUSAGE, "layout", "and a layout past the last");
    expect(convert(0, 0, 1u << 30, 0), GK_EUSAGE, "recipe flags", "and an unknown flag of a recipe");
    expect(convert(0, 0, 0, 1u << 30), GK_EUSAGE, "conversion flags", "or of a conversion");
    expect(gk_write_file("out.gguf", "", 0, 1u << 30, &err), GK_EUSAGE, "flags", "or of a side file");

    gk_device_on_progress(device, is_not_hashing, NULL);
    expect(convert(0, 0, 0, GK_CONVERT_HASH_SOURCES), GK_ECANCELLED, "stopped",
           "the progress callback can cancel the wait for the inputs' hashes");

    gk_device_close(device);
    gk_model_close(model);
    unlink("in.gguf");
    rmdir(scratch);
    return done_testing();
}
