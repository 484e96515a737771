/* gguf-convert: write a model again in another type. */
#include "convert_request.h"
#include "plan_report.h"
#include "progress.h"
#include "tool.h"

struct job {
    struct gk_recipe *recipe;
    struct gk_model *model;
    struct gk_plan *plan;
    struct gk_device *device;
};

static bool run(struct request *request, struct job *job, struct gk_error *err)
{
    if (make_recipe(request, &job->recipe, err) || open_inputs(request, &job->model, err) ||
        gk_plan_create(job->model, job->recipe, request->output, &job->plan, err) ||
        open_device(&job->device, err))
        return false;
    for (size_t i = 0; gk_plan_warning(job->plan, i); i++)
        complain("warning: %s", gk_plan_warning(job->plan, i));

    struct plan_report report = { job->plan, gk_recipe_preset(job->recipe), gk_device_name(job->device),
                                  request->dry_run, 0 };
    if (!request->dry_run) {
        struct progress progress;

        progress_begin(&progress, job->device, "converting", plan_bytes(job->plan));
        int status = gk_convert(job->plan, job->device, request->convert_flags, err);
        report.seconds = progress_end(&progress);
        if (status)
            return false;
    }
    if (tool.json)
        print_plan_json(&report);
    else if (request->dry_run || !tool.quiet)
        print_plan_summary(&report);
    return true;
}

int main(int argc, char **argv)
{
    struct request request = parse_request(argc, argv);
    struct job job = { 0 };
    struct gk_error err;
    bool done = run(&request, &job, &err);

    if (!done)
        complain("%s", err.message);
    gk_device_close(job.device);
    gk_plan_free(job.plan);
    gk_model_close(job.model);
    gk_recipe_free(job.recipe);
    free_request(&request);
    die_if_signalled();
    return finish(done ? EXIT_FINE : EXIT_TROUBLE);
}
