#include "writing/projector.h"

#include <stdio.h>
#include <string.h>

#include "common/files.h"
#include "common/format.h"
#include "common/progress.h"
#include "common/tool.h"
#include "report/plan_report.h"
#include "report/verify_report.h"

struct projection {
    struct gk_recipe *recipe;
    struct gk_plan *plan;
    const char *path; /* with {name} and {type} filled in */
    struct words new_folders;
};

/* Its matrices stay in the type that they have. */
static int plan(const struct gk_model *projector, const char *path, unsigned flags, struct projection *out,
                struct gk_error *err)
{
    uint64_t file_type = 0;
    char number[24];

    gk_value_unsigned(gk_model_find_key(projector, "general.file_type")->value, &file_type);
    snprintf(number, sizeof number, "%u", (unsigned)file_type);

    int status = gk_recipe_create(number, &out->recipe, err);
    if (status)
        return status;
    gk_recipe_set_flags(out->recipe, flags);
    status = gk_plan_create(projector, out->recipe, path, &out->plan, err);
    out->path = status ? NULL : gk_plan_file(out->plan, 0)->path;
    return status;
}

static void check_spelling(const struct writing *writing, const char *path)
{
    bool clashes = strcmp(path, "-") == 0 || strcmp(path, writing->output) == 0;

    for (enum side_file file = 0; file < SIDE_FILES; file++)
        clashes |= writing->side_files.paths[file] && strcmp(path, writing->side_files.paths[file]) == 0;
    if (clashes)
        usage_error("--mmproj needs a file of its own, such as mmproj-{name}.gguf");
}

/* An output's name is known only from its plan. A recipe that has none yet is a size target, or is about to
 * be refused. */
static int check_clashes(const struct gk_model *model, struct gk_recipe *const *recipes, size_t count,
                         const char *output, const char *path, struct gk_error *err)
{
    int status = gk_check_side_files(NULL, 0, &path, 1, err);

    for (size_t i = 0; !status && i < count; i++) {
        struct gk_plan *other = NULL;

        if (gk_plan_create(model, recipes[i], output, &other, err) == 0)
            status = gk_check_side_files(&other, 1, &path, 1, err);
        gk_plan_free(other);
    }
    return status;
}

/* Copying floats needs no GPU. */
static int convert(const struct projection *projection, const struct writing *writing, struct gk_error *err)
{
    struct gk_report *report = NULL;
    struct gk_device *device;
    struct progress progress;
    int status = gk_device_open("cpu", tool.threads, &device, err);

    if (status)
        return status;
    progress_begin(&progress, device, writing->verb, plan_bytes(projection->plan));
    status = writing->verify
                 ? gk_convert_verified(projection->plan, device, writing->flags, NULL, &report, err)
                 : gk_convert(projection->plan, device, writing->flags, err);
    progress_end(&progress);
    for (size_t i = 0; report && i < FAULTS_SHOWN && gk_report_fault(report, i); i++)
        complain("%s", gk_report_fault(report, i)->message);
    gk_report_free(report);
    gk_device_close(device);
    return status;
}

static int carry_out(const struct projection *projection, const struct writing *writing, struct gk_error *err)
{
    int status = writing->dry_run ? 0 : convert(projection, writing, err);

    if (status)
        return status == GK_EREJECTED ? EXIT_CHECK_FAILED : EXIT_TROUBLE;
    note("%s: the projector, in %s, %s, %s", projection->path, gk_recipe_preset(projection->recipe),
         format_bytes(plan_bytes(projection->plan)).text,
         writing->dry_run                          ? "not written"
         : gk_plan_file(projection->plan, 0)->kept ? "kept from an earlier run"
                                                   : "written");
    return EXIT_FINE;
}

int write_with_projector(const struct gk_model *model, struct gk_recipe *const *recipes, size_t count,
                         const struct writing *writing, const char *path, unsigned recipe_flags,
                         struct gk_error *err)
{
    unsigned flags =
        (recipe_flags & (GK_RECIPE_FORCE | GK_RECIPE_STRICT)) | (writing->dry_run ? GK_RECIPE_PREVIEW : 0);
    struct projection projection = { 0 };
    int status = EXIT_TROUBLE;

    if (!gk_model_projector(model))
        usage_error("--mmproj is for a Hugging Face folder, and the input is not one");
    check_spelling(writing, path);
    if (!plan(gk_model_projector(model), path, flags, &projection, err) &&
        (writing->dry_run || !(make_folders(projection.path, &projection.new_folders, err) ||
                               check_clashes(model, recipes, count, writing->output, projection.path, err))))
        status = count ? write_models(model, recipes, count, writing, err) : EXIT_FINE;
    if (status == EXIT_FINE)
        status = carry_out(&projection, writing, err);
    remove_empty_folders(&projection.new_folders);
    gk_plan_free(projection.plan);
    gk_recipe_free(projection.recipe);
    return status;
}
