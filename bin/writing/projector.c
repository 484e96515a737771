#include "writing/projector.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/format.h"
#include "common/tool.h"
#include "report/plan_report.h"
#include "writing/passes.h"
#include "writing/records.h"

struct projection {
    struct gk_recipe *recipe;
    struct gk_plan *plan;
    const char *path; /* with {name} and {type} filled in */
    struct output output;
    struct outcome outcome;
    struct writing writing;
    struct job job;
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

/* It shares the model's side files and --each, and none of what shapes or scores the model. */
static int set_up(struct projection *projection, const struct gk_model *projector,
                  const struct writing *common, const char *pattern, bool is_alone, struct gk_error *err)
{
    struct writing *writing = &projection->writing;
    struct job *job = &projection->job;

    projection->output = (struct output){ .preset = new_string("%s", gk_recipe_preset(projection->recipe)),
                                          .options = allocated(json_array()),
                                          .is_projector = true };
    *writing = (struct writing){ .verb = common->verb,
                                 .output = pattern,
                                 .dry_run = common->dry_run,
                                 .verify = common->verify,
                                 .flags = common->flags,
                                 .side_files = common->side_files,
                                 .outputs = &projection->output,
                                 .each = common->each };
    writing->side_files.recipe = NULL;
    *job = (struct job){ .writing = writing,
                         .model = projector,
                         .report = { .plans = &projection->plan,
                                     .recipes = &projection->recipe,
                                     .outcomes = &projection->outcome,
                                     .count = 1,
                                     .dry_run = common->dry_run },
                         .folder = shared_folder(pattern) };
    if (!is_alone)
        return 0;

    int status = writing->dry_run ? 0 : make_folders(projection->path, &job->new_folders, err);
    return status ? status : check_side_files(&writing->side_files, &job->report, err);
}

/* Copying floats needs no GPU. */
static int convert(struct job *job, struct gk_error *err)
{
    int status = gk_device_open("cpu", tool.threads, &job->device, err);

    if (!status)
        status = run_passes(job, err);
    gk_device_close(job->device);
    return status;
}

static int carry_out(struct projection *projection, struct gk_error *err)
{
    int status = projection->writing.dry_run ? 0 : convert(&projection->job, err);

    if (status)
        return status == GK_EREJECTED ? EXIT_CHECK_FAILED : EXIT_TROUBLE;
    note("%s: the projector, in %s, %s, %s", projection->path, gk_recipe_preset(projection->recipe),
         format_bytes(plan_bytes(projection->plan)).text,
         projection->writing.dry_run               ? "not written"
         : projection->outcome.is_gone             ? "handed over by an earlier run"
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
        !set_up(&projection, gk_model_projector(model), writing, path, !count, err) &&
        (writing->dry_run || !(make_folders(projection.path, &projection.job.new_folders, err) ||
                               check_clashes(model, recipes, count, writing->output, projection.path, err))))
        status = count ? write_models(model, recipes, count, writing, err) : EXIT_FINE;
    if (status == EXIT_FINE)
        status = carry_out(&projection, err);
    remove_empty_folders(&projection.job.new_folders);
    json_decref(projection.outcome.verdict);
    json_decref(projection.outcome.entry);
    free_output(&projection.output);
    free(projection.job.folder);
    gk_plan_free(projection.plan);
    gk_recipe_free(projection.recipe);
    return status;
}
