/* old-program MODEL
 * Uses the library through the header of 0.1.0, and prints fields from the ends of its structures. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "../data/0.1.0/ggufkit.h"

static struct gk_error err;

static void check(int status)
{
    if (!status)
        return;
    fprintf(stderr, "%s\n", err.message);
    exit(2);
}

int main(int argc, char **argv)
{
    struct gk_open_options options = { 0 };
    struct gk_report *report;
    struct gk_recipe *recipe;
    struct gk_device *device;
    struct gk_model *model;
    struct gk_plan *plan;
    struct gk_text text = { "", 0 };

    check(gk_model_open_with((const char *const *)argv + 1, (size_t)argc - 1, &options, &model, &err));
    check(gk_device_open("cpu", 1, &device, &err));
    check(gk_recipe_create("Q8_0", &recipe, &err));
    gk_recipe_set_layout(recipe, GK_LAYOUT_MMQ);
    check(gk_plan_create(model, recipe, "old.gguf", &plan, &err));
    check(gk_convert(plan, device, GK_CONVERT_HASH, &err));
    check(gk_convert_verified(plan, device, 0, NULL, &report, &err));

    const struct gk_file *file = gk_model_file(model, 0);
    const struct gk_planned_tensor *tensor = gk_plan_tensor(plan, 0);
    gk_value_text(gk_model_find_key(model, "general.architecture")->value, &text);
    printf("%s %" PRIu32 " %.*s; ", file->path, file->version, (int)text.size, text.bytes);
    printf("%s %s %" PRIu64 " %" PRIu64 "; ", tensor->name.bytes, tensor->source->type->name,
           tensor->source->shape[0], tensor->source->stored_bytes / 1024);
    printf("%s %" PRIu64 " %d; ", tensor->type->name, tensor->bytes, tensor->layout == GK_LAYOUT_MMQ);
    printf("%d faults, %d\n", gk_report_fault(report, 0) != NULL, gk_report_tensor(report, 0)->multiplied);

    gk_report_free(report);
    gk_plan_free(plan);
    gk_recipe_free(recipe);
    gk_device_close(device);
    gk_model_close(model);
    return 0;
}
