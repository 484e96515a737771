#include "writing.h"

#include <strings.h>

#include "format.h"
#include "plan_report.h"
#include "progress.h"
#include "tool.h"
#include "verify_report.h"

struct job {
    struct gk_plan *plan;
    struct gk_device *device;
    struct gk_report *verified;
};

enum gk_layout parse_layout(const char *text)
{
    for (enum gk_layout layout = GK_LAYOUT_GGUF; layout <= GK_LAYOUT_MMQ; layout++)
        if (strcasecmp(text, layout_name(layout)) == 0)
            return layout;
    usage_error("--layout takes mmq or gguf, not '%s'", text);
}

static int convert(const struct writing *writing, struct job *job, double *seconds, struct gk_error *err)
{
    struct progress progress;

    progress_begin(&progress, job->device, writing->verb, plan_bytes(job->plan));
    progress.next_verb = "verifying";

    int status = writing->verify
                     ? gk_convert_verified(job->plan, job->device, writing->flags, NULL, &job->verified, err)
                     : gk_convert(job->plan, job->device, writing->flags, err);
    *seconds = progress_end(&progress);
    for (size_t i = 0; job->verified && i < FAULTS_SHOWN && gk_report_fault(job->verified, i); i++)
        complain("%s", gk_report_fault(job->verified, i)->message);
    return status;
}

static int carry_out(const struct writing *writing, const char *preset, struct job *job, struct gk_error *err)
{
    for (size_t i = 0; gk_plan_warning(job->plan, i); i++)
        complain("warning: %s", gk_plan_warning(job->plan, i));

    double seconds = 0;
    int status = writing->dry_run ? 0 : convert(writing, job, &seconds, err);
    if (status && status != GK_EREJECTED)
        return EXIT_TROUBLE;

    struct plan_report report = { job->plan,        preset,  gk_device_name(job->device),
                                  writing->dry_run, seconds, job->verified };
    if (tool.json)
        print_plan_json(&report);
    else if (!status && (writing->dry_run || !tool.quiet))
        print_plan_summary(&report);
    return status ? EXIT_CHECK_FAILED : EXIT_FINE;
}

int write_model(const struct gk_model *model, const struct gk_recipe *recipe, const struct writing *writing,
                struct gk_error *err)
{
    struct job job = { 0 };
    int status =
        gk_plan_create(model, recipe, writing->output, &job.plan, err) || open_device(&job.device, err)
            ? EXIT_TROUBLE
            : carry_out(writing, gk_recipe_preset(recipe), &job, err);

    gk_report_free(job.verified);
    gk_device_close(job.device);
    gk_plan_free(job.plan);
    return status;
}
