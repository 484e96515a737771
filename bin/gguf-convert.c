/* gguf-convert: write a model again in another type. */
#include "convert_request.h"
#include "plan_report.h"
#include "progress.h"
#include "tool.h"
#include "verify_report.h"

struct job {
    struct gk_recipe *recipe;
    struct gk_model *model;
    struct gk_plan *plan;
    struct gk_device *device;
    struct gk_report *verified;
};

static int convert(const struct request *request, struct job *job, double *seconds, struct gk_error *err)
{
    struct progress progress;

    progress_begin(&progress, job->device, "converting", plan_bytes(job->plan));
    progress.next_verb = "verifying";

    int status = request->verify ? gk_convert_verified(job->plan, job->device, request->convert_flags, NULL,
                                                       &job->verified, err)
                                 : gk_convert(job->plan, job->device, request->convert_flags, err);
    *seconds = progress_end(&progress);
    for (size_t i = 0; job->verified && i < FAULTS_SHOWN && gk_report_fault(job->verified, i); i++)
        complain("%s", gk_report_fault(job->verified, i)->message);
    return status;
}

static int run(struct request *request, struct job *job, struct gk_error *err)
{
    if (make_recipe(request, &job->recipe, err) || open_inputs(request, &job->model, err) ||
        gk_plan_create(job->model, job->recipe, request->output, &job->plan, err) ||
        open_device(&job->device, err))
        return EXIT_TROUBLE;
    for (size_t i = 0; gk_plan_warning(job->plan, i); i++)
        complain("warning: %s", gk_plan_warning(job->plan, i));

    double seconds = 0;
    int status = request->dry_run ? 0 : convert(request, job, &seconds, err);
    if (status && status != GK_EREJECTED)
        return EXIT_TROUBLE;

    struct plan_report report = {
        job->plan,    gk_recipe_preset(job->recipe), gk_device_name(job->device), request->dry_run, seconds,
        job->verified
    };
    if (tool.json)
        print_plan_json(&report);
    else if (!status && (request->dry_run || !tool.quiet))
        print_plan_summary(&report);
    return status ? EXIT_CHECK_FAILED : EXIT_FINE;
}

int main(int argc, char **argv)
{
    struct request request = parse_request(argc, argv);
    struct job job = { 0 };
    struct gk_error err;
    int status = run(&request, &job, &err);

    if (status != EXIT_FINE)
        complain("%s", err.message);
    gk_report_free(job.verified);
    gk_device_close(job.device);
    gk_plan_free(job.plan);
    gk_model_close(job.model);
    gk_recipe_free(job.recipe);
    free_request(&request);
    die_if_signalled();
    return finish(status);
}
