/* gguf-convert: write a model again in another type. */
#include <stdio.h>
#include <stdlib.h>

#include "plan_report.h"
#include "progress.h"
#include "tool.h"

enum {
    OPTION_SYNC = OPTION_OWN
};

static void print_help(void)
{
    fputs("Usage: gguf-convert [OPTION]... -t TYPE -o OUTPUT INPUT...\n"
          "Write a GGUF model in another type. INPUT is one file, or any or all of a set of shards.\n"
          "\n"
          "  -t, --type TYPE      the type to write\n"
          "  -o, --output FILE    where to write it\n"
          "  -n, --dry-run        print the plan, and write nothing\n"
          "      --sync           have the output on stable storage before exiting\n",
          stdout);
    print_common_help();
    fputs("\nTypes, in any case:", stdout);
    for (size_t i = 0; gk_preset_name(i); i++)
        printf(" %s", gk_preset_name(i));
    fputs("\n\nExit status: 0 fine, 2 trouble.\n", stdout);
}

struct tool tool = {
    .name = "gguf-convert",
    .short_options = ":hqt:o:n",
    .long_options = (const struct option[]){ { "type", required_argument, NULL, 't' },
                                             { "output", required_argument, NULL, 'o' },
                                             { "dry-run", no_argument, NULL, 'n' },
                                             { "sync", no_argument, NULL, OPTION_SYNC },
                                             COMMON_OPTIONS,
                                             { 0 } },
    .print_help = print_help,
};

struct request {
    const char *type, *output;
    const char *const *inputs;
    size_t input_count;
    bool dry_run;
    unsigned flags;
};

struct job {
    struct gk_recipe *recipe;
    struct gk_model *model;
    struct gk_plan *plan;
    struct gk_device *device;
};

static struct request parse_arguments(int argc, char **argv)
{
    struct request request = { 0 };

    for (int option; (option = next_option(argc, argv)) != -1;) {
        if (option == 't')
            request.type = optarg;
        else if (option == 'o')
            request.output = optarg;
        else if (option == 'n')
            request.dry_run = true;
        else if (option == OPTION_SYNC)
            request.flags |= GK_CONVERT_SYNC;
    }
    if (optind == argc)
        usage_error("name an input file");
    if (!request.type)
        usage_error("name the type to write, with -t");
    if (!request.output && !request.dry_run)
        usage_error("name the output file, with -o");
    request.inputs = (const char *const *)argv + optind;
    request.input_count = (size_t)(argc - optind);
    return request;
}

static bool run(const struct request *request, struct job *job, struct gk_error *err)
{
    if (gk_recipe_create(request->type, &job->recipe, err) ||
        gk_model_open(request->inputs, request->input_count, &job->model, err) ||
        gk_plan_create(job->model, job->recipe, request->output ? request->output : "-", &job->plan, err) ||
        open_device(&job->device, err))
        return false;
    for (size_t i = 0; gk_plan_warning(job->plan, i); i++)
        complain("warning: %s", gk_plan_warning(job->plan, i));

    struct plan_report report = { job->plan, gk_recipe_preset(job->recipe), gk_device_name(job->device),
                                  request->dry_run, 0 };
    if (!request->dry_run) {
        struct progress progress;

        progress_begin(&progress, job->device, "converting", plan_bytes(job->plan));
        int status = gk_convert(job->plan, job->device, request->flags, err);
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
    struct request request = parse_arguments(argc, argv);
    struct job job = { 0 };
    struct gk_error err;
    bool done = run(&request, &job, &err);

    if (!done)
        complain("%s", err.message);
    gk_device_close(job.device);
    gk_plan_free(job.plan);
    gk_model_close(job.model);
    gk_recipe_free(job.recipe);
    die_if_signalled();
    return finish(done ? EXIT_FINE : EXIT_TROUBLE);
}
