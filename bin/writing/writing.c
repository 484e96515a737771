#include "writing/writing.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/resource.h>

#include "common/format.h"
#include "common/progress.h"
#include "common/tool.h"
#include "report/plan_report.h"
#include "report/verify_report.h"

struct job {
    struct gk_plan **plans;
    struct gk_device *device;
    struct gk_report **verified;
    size_t count;
};

enum gk_layout parse_layout(const char *text)
{
    for (enum gk_layout layout = GK_LAYOUT_GGUF; layout <= GK_LAYOUT_MMQ; layout++)
        if (strcasecmp(text, layout_name(layout)) == 0)
            return layout;
    usage_error("--layout takes mmq or gguf, not '%s'", text);
}

/* A shard that can stay open needs no hidden name, which a kill would leave behind. */
static void allow_many_files(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

static int convert(const struct writing *writing, struct job *job, double *seconds, struct gk_error *err)
{
    unsigned flags = writing->flags | side_file_flags(&writing->side_files);
    struct progress progress;
    uint64_t bytes = 0;

    for (size_t i = 0; i < job->count; i++)
        bytes += plan_bytes(job->plans[i]);
    allow_many_files();
    progress_begin(&progress, job->device, writing->verb, bytes);
    progress.next_verb = "verifying";
    /* There is nothing to clean up, and a write to a full pipe would never see the job cancelled. */
    if (strcmp(writing->output, "-") == 0)
        let_signals_kill();

    int status = writing->verify ? gk_convert_all_verified(job->plans, job->count, job->device, flags, NULL,
                                                           job->verified, err)
                                 : gk_convert_all(job->plans, job->count, job->device, flags, err);
    *seconds = progress_end(&progress);
    for (size_t i = 0; i < job->count; i++)
        for (size_t n = 0; job->verified[i] && n < FAULTS_SHOWN && gk_report_fault(job->verified[i], n); n++)
            complain("%s", gk_report_fault(job->verified[i], n)->message);
    return status;
}

static bool has_tiles(const struct gk_plan *plan)
{
    const struct gk_planned_tensor *tensor;

    for (size_t i = 0; (tensor = gk_plan_tensor(plan, i)); i++)
        if (tensor->layout == GK_LAYOUT_MMQ)
            return true;
    return false;
}

static void note_obsolete_files(const struct gk_plan *plan)
{
    size_t count = 0;

    while (gk_plan_obsolete_file(plan, count))
        count++;
    if (count)
        note("the output replaces an earlier set of shards, so these are removed once it is complete: %s "
             "(%zu in all)",
             gk_plan_obsolete_file(plan, 0), count);
}

static int carry_out(const struct writing *writing, struct gk_recipe *const *recipes, struct job *job,
                     struct gk_error *err)
{
    struct plan_report report = {
        job->plans, recipes, job->verified, job->count, gk_device_name(job->device), writing->dry_run, 0
    };
    json_t *warnings = list_warnings(&report);

    for (size_t i = 0; i < json_array_size(warnings); i++)
        complain("warning: %s", json_string_value(json_array_get(warnings, i)));
    json_decref(warnings);
    for (size_t i = 0; i < job->count; i++)
        if (gk_plan_engines(job->plans[i]) == GK_ENGINE_IK)
            note("the %s output needs ik_llama.cpp to run; llama.cpp does not have its types",
                 gk_recipe_preset(recipes[i]));
    for (size_t i = 0; i < job->count; i++)
        note_obsolete_files(job->plans[i]);
    if (has_tiles(job->plans[0]))
        note("a tiled output is for engines on libggufkit; llama.cpp does not load it");
    if (gk_plans_check(job->plans, job->count, err) || check_side_files(&writing->side_files, &report, err))
        return EXIT_TROUBLE;

    int status = writing->dry_run ? 0 : convert(writing, job, &report.seconds, err);
    if (!status)
        status = write_side_files(&writing->side_files, &report, writing->flags, err);
    if (status && status != GK_EREJECTED)
        return EXIT_TROUBLE;

    /* Standard output may be the model itself. */
    if (tool.json)
        print_plan_json(&report);
    else if (!status && (writing->dry_run || (!tool.quiet && strcmp(writing->output, "-") != 0)))
        print_plan_summary(&report);
    return status ? EXIT_CHECK_FAILED : EXIT_FINE;
}

static bool only_copies(const struct job *job)
{
    const struct gk_planned_tensor *tensor;

    for (size_t plan = 0; plan < job->count; plan++)
        for (size_t i = 0; (tensor = gk_plan_tensor(job->plans[plan], i)); i++)
            if (tensor->type != tensor->source->type &&
                (tensor->type->kind != GK_KIND_FLOAT || tensor->source->type->kind != GK_KIND_FLOAT))
                return false;
    return true;
}

/* Starting a GPU takes a while, so that comes last unless planning needs it. */
static int make_plans(const struct gk_model *model, struct gk_recipe *const *recipes,
                      const struct writing *writing, struct job *job, struct gk_error *err)
{
    struct progress progress;

    if (!writing->has_target)
        return gk_plans_create(model, recipes, job->count, writing->output, NULL, job->plans, err) ||
               (!writing->verify && only_copies(job) ? open_copying_device : open_device)(&job->device, err);

    /* Measuring is slow too, so a wrong name is found before there are plans. */
    struct plan_report so_far = { .recipes = recipes, .count = job->count, .dry_run = writing->dry_run };
    if (check_side_files(&writing->side_files, &so_far, err) || open_device(&job->device, err))
        return 1;
    progress_begin(&progress, job->device, "measuring", 0);

    int status = gk_plans_create(model, recipes, job->count, writing->output, job->device, job->plans, err);
    progress_end(&progress);
    return status;
}

int write_models(const struct gk_model *model, struct gk_recipe *const *recipes, size_t count,
                 const struct writing *writing, struct gk_error *err)
{
    struct job job = { allocated(calloc(count, sizeof(void *))), NULL,
                       allocated(calloc(count, sizeof(void *))), count };

    if (!writing->dry_run && strcmp(writing->output, "-") == 0 &&
        (tool.json || describes_whole_files(&writing->side_files)))
        usage_error("with the model on standard output, there can be no JSON, manifest, checksums or card");
    if (!writing->dry_run && strcmp(writing->output, "-") == 0 && writing->flags & GK_CONVERT_SYNC)
        usage_error("--sync cannot put standard output on stable storage; name a file");

    int status = make_plans(model, recipes, writing, &job, err) ? EXIT_TROUBLE
                                                                : carry_out(writing, recipes, &job, err);
    gk_device_close(job.device);
    for (size_t i = 0; i < count; i++) {
        gk_report_free(job.verified[i]);
        gk_plan_free(job.plans[i]);
    }
    free(job.plans);
    free(job.verified);
    return status;
}
