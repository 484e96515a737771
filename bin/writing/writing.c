#include "writing/writing.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/files.h"
#include "common/format.h"
#include "common/progress.h"
#include "common/tool.h"
#include "report/key_report.h"
#include "report/outputs_table.h"
#include "writing/calibrating.h"
#include "writing/passes.h"
#include "writing/records.h"

enum gk_layout parse_layout(const char *text)
{
    for (enum gk_layout layout = GK_LAYOUT_GGUF; layout <= GK_LAYOUT_MMQ; layout++)
        if (strcasecmp(text, layout_name(layout)) == 0)
            return layout;
    usage_error("--layout takes mmq or gguf, not '%s'", text);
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

/* A warning that only one line of a release draws starts with that line. */
static const char *origin_of(const struct job *job, const char *warning)
{
    const char *origin = NULL, *other;

    for (size_t i = 0; job->writing->outputs && i < job->report.count; i++) {
        for (size_t n = 0;
             job->writing->outputs[i].origin && (other = gk_plan_warning(job->report.plans[i], n)); n++) {
            if (strcmp(other, warning) == 0 && origin)
                return NULL;
            origin = strcmp(other, warning) == 0 ? job->writing->outputs[i].origin : origin;
        }
    }
    return origin;
}

static void print_notes(const struct job *job)
{
    const struct plan_report *report = &job->report;
    json_t *warnings = list_warnings(report);
    bool is_tiled = false;

    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const char *warning = json_string_value(json_array_get(warnings, i)),
                   *origin = origin_of(job, warning);

        complain("warning: %s%s%s", origin ? origin : "", origin ? ": " : "", warning);
    }
    json_decref(warnings);
    for (size_t i = 0; i < report->count; i++)
        if (gk_plan_engines(report->plans[i]) == GK_ENGINE_IK)
            note("the %s output needs ik_llama.cpp to run; llama.cpp does not have its types",
                 gk_recipe_preset(report->recipes[i]));
    for (size_t i = 0; i < report->count; i++) {
        note_obsolete_files(report->plans[i]);
        is_tiled |= has_tiles(report->plans[i]);
    }
    if (is_tiled)
        note("a tiled output is for ggufkit.load_model in Python, or an engine on libggufkit; llama.cpp does "
             "not load it");
}

static int check_job(struct job *job, struct gk_error *err)
{
    const struct plan_report *report = &job->report;
    int status = plan_passes(job, err);

    for (size_t i = 0; !status && !report->dry_run && i < report->count; i++)
        status = make_folders(gk_plan_file(report->plans[i], 0)->path, &job->new_folders, err);
    if (!status)
        status = gk_plans_check(report->plans, report->count, err);
    return status ? status : check_side_files(&job->writing->side_files, report, err);
}

static int carry_out(struct job *job, struct gk_error *err)
{
    const struct writing *writing = job->writing;
    const struct plan_report *report = &job->report;

    print_notes(job);
    if (check_job(job, err))
        return EXIT_TROUBLE;

    int status = writing->dry_run ? write_side_files(&writing->side_files, report, job->folder, job->device,
                                                     writing->flags, err)
                                  : run_passes(job, err);
    if (status && status != GK_EREJECTED)
        return EXIT_TROUBLE;

    /* Standard output may be the model itself. */
    if (tool.json) {
        print_plan_json(report);
    } else if (!status && (writing->dry_run || (!tool.quiet && strcmp(writing->output, "-") != 0))) {
        (report->count > 1 ? print_outputs_table : print_plan_summary)(report);
        print_plans_key_changes(report->plans, report->count);
    }
    return status ? EXIT_CHECK_FAILED : EXIT_FINE;
}

static bool only_copies(struct gk_plan *const *plans, size_t count)
{
    const struct gk_planned_tensor *tensor;

    for (size_t plan = 0; plan < count; plan++)
        for (size_t i = 0; (tensor = gk_plan_tensor(plans[plan], i)); i++)
            if (tensor->type != tensor->source->type &&
                (tensor->type->kind != GK_KIND_FLOAT || tensor->source->type->kind != GK_KIND_FLOAT))
                return false;
    return true;
}

/* Starting a GPU takes a while, so that comes last unless planning needs it. */
static int make_plans(const struct gk_model *model, struct job *job, struct gk_plan **plans,
                      struct gk_error *err)
{
    const struct writing *writing = job->writing;
    const struct plan_report *report = &job->report;
    struct progress progress;

    if (!writing->has_target)
        return gk_plans_create(model, report->recipes, report->count, writing->output, NULL, plans, err) ||
               (!writing->verify && only_copies(plans, report->count) ? open_copying_device
                                                                      : open_device)(&job->device, err);

    /* Measuring is slow too, so a wrong name is found before there are plans. */
    if ((!writing->dry_run && make_folders(job->folder, &job->new_folders, err)) ||
        check_side_files(&writing->side_files, report, err) || open_device(&job->device, err))
        return 1;
    progress_begin(&progress, job->device, "measuring", 0);

    int status =
        gk_plans_create(model, report->recipes, report->count, writing->output, job->device, plans, err);
    job->report.seconds += progress_end(&progress);
    return status;
}

static void check_standard_output(const struct writing *writing)
{
    if (writing->dry_run || strcmp(writing->output, "-") != 0)
        return;
    if (tool.json || describes_whole_files(&writing->side_files))
        usage_error("with the model on standard output, there can be no JSON, manifest, checksums or card");
    if (writing->each || writing->scoring.text)
        usage_error("--each and --score need the model in a file; name one");
    if (writing->flags & GK_CONVERT_SYNC)
        usage_error("--sync cannot put standard output on stable storage; name a file");
}

int write_models(const struct gk_model *model, struct gk_recipe *const *recipes, size_t count,
                 const struct writing *writing, struct gk_error *err)
{
    check_standard_output(writing);
    tool.is_dry_run = writing->dry_run;

    struct gk_plan **plans = allocated(calloc(count, sizeof(void *)));
    struct job job = { .writing = writing,
                       .model = model,
                       .report = { .recipes = recipes,
                                   .outcomes = allocated(calloc(count, sizeof(struct outcome))),
                                   .count = count,
                                   .dry_run = writing->dry_run },
                       .folder = shared_folder(writing->output) };
    int status = EXIT_TROUBLE;

    if (!(writing->scoring.text && check_scoring(&writing->scoring, err)) &&
        !calibrate_for_refining(recipes, count, writing, err) && !make_plans(model, &job, plans, err)) {
        job.report.plans = plans;
        job.report.device = gk_device_name(job.device);
        status = carry_out(&job, err);
    }
    gk_device_close(job.device);
    for (size_t i = 0; i < count; i++) {
        json_decref(job.report.outcomes[i].verdict);
        json_decref(job.report.outcomes[i].entry);
        gk_plan_free(plans[i]);
    }
    remove_calibrations();
    remove_empty_folders(&job.new_folders);
    free(job.report.outcomes);
    free(job.folder);
    free(plans);
    return status;
}
