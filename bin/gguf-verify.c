/* gguf-verify: whether a model is fit to publish, alone or against the one it was made from. */
#include <stdio.h>
#include <string.h>

#include "common/progress.h"
#include "common/tool.h"
#include "report/verify_report.h"

/* X(option, has_arg) for those that go to the criteria. */
/* clang-format off */
#define CHECKS(X) \
    X("exact", no_argument) \
    X("imatrix", required_argument) \
    X("ignore-key", required_argument) \
    X("max-rmse", required_argument) \
    X("max-row-rmse", required_argument) \
    X("max-error", required_argument) \
    X("max-kernel-error", required_argument) \
    X("kernel", required_argument) \
    X("batch", required_argument) \
    X("seed", required_argument)

#define CHECK_OPTION(name, has_arg) { name, has_arg, NULL, OPTION_CHECK + __COUNTER__ },

enum {
    OPTION_TAP = OPTION_OWN,
    OPTION_CHECK
};

static const struct option long_options[] = {
    CHECKS(CHECK_OPTION)
    { "all", no_argument, NULL, 'a' },
    { "tap", no_argument, NULL, OPTION_TAP },
    COMMON_OPTIONS,
    { 0 }
};
/* clang-format on */

static void print_help(void)
{
    fputs(
        "Usage: gguf-verify [OPTION]... [REFERENCE] FILE\n"
        "Check a GGUF model's structure, values and products, against the model it was made from if that is\n"
        "given. Each is one file, or any or all of a set of shards.\n"
        "\n"
        "      --exact                 demand equal decoded values\n"
        "      --imatrix FILE          weigh errors by this importance matrix\n"
        "      --ignore-key PATTERN    let the metadata keys that match a shell pattern differ\n"
        "      --max-rmse X            the most relative RMS error in a tensor or an expert, as 0.05 or 5%\n"
        "      --max-row-rmse X        the same in a row\n"
        "      --max-error X           the most absolute error in a weight\n"
        "      --max-kernel-error X    the most normalised squared error of a kernel\n"
        "      --kernel KERNEL         all (the default), auto, dmmv, mmvq, mmq, mmq-dp4a, tile,\n"
        "                              tile-wgmma, tile-mma or tile-fma\n"
        "      --batch N               vectors to multiply by, from 1 to 128; 2 by default\n"
        "      --seed N                chooses those vectors\n"
        "\n"
        "  -a, --all            list every tensor and fault, not only the worst and the first\n"
        "      --tap            print the result as TAP\n",
        stdout);
    print_common_help();
    fputs("\n"
          "Examples:\n"
          "  Compare a quantized model with its source, which comes first:\n"
          "    gguf-verify model-BF16.gguf model-Q4_K_M.gguf\n"
          "  Also require every tensor's error to be within 15%:\n"
          "    gguf-verify --max-rmse 15% model-BF16.gguf model-Q4_K_M.gguf\n"
          "  Check a model whose source you do not have:\n"
          "    gguf-verify model-Q4_K_M.gguf\n"
          "\n"
          "Exit status: 0 it passed, 1 it failed, 2 trouble. The manual is gguf-verify(1).\n",
          stdout);
}

static const struct tool this_tool = {
    .name = "gguf-verify",
    .short_options = ":hqa",
    .long_options = long_options,
    .repeatable = (const char *const[]){ "ignore-key", NULL },
    .print_help = print_help,
};

struct job {
    bool all, tap;
    struct gk_criteria *criteria;
    struct gk_model *reference, *model;
    struct gk_device *device;
    struct gk_report *report;
};

static const char *name_of(int option)
{
    const struct option *entry = long_options;

    while (entry->val != option)
        entry++;
    return entry->name;
}

static void parse_options(int argc, char **argv, struct job *job)
{
    struct gk_error err;

    if (gk_criteria_create(&job->criteria, &err))
        allocated(NULL);
    for (int option; (option = next_option(argc, argv)) != -1;) {
        job->all |= option == 'a';
        job->tap |= option == OPTION_TAP;
        if (option != 'a' && option != OPTION_TAP &&
            gk_criteria_set(job->criteria, name_of(option), optarg, &err))
            usage_error("%s", err.message);
    }
    if (job->tap && tool.json)
        usage_error("--json and --tap exclude each other");
    if (optind == argc)
        usage_error("name a file");
}

/* Opens the model that PATHS start with, and says how many of them it takes up. Renamed shards open only all
 * together, and a shell's glob names shards that the first has already led to. */
static int open_first(const char *const *paths, size_t count, struct gk_model **out, size_t *taken,
                      struct gk_error *err)
{
    int status = open_either_model(paths, *taken = 1, out, err);
    struct gk_error later = { .status = (enum gk_status)status };

    while (later.status == GK_EUSAGE && *taken < count)
        if (open_either_model(paths, ++*taken, out, &later) == 0)
            return 0;
    while (!status && *taken < count && (gk_model_file(*out, *taken) || gk_is_part(paths[*taken])) &&
           gk_model_has_file(*out, paths[*taken]) && strcmp(paths[*taken], paths[0]) != 0)
        ++*taken;
    return status;
}

static int open_models(const char *const *paths, size_t count, struct job *job, struct gk_error *err)
{
    size_t taken;
    int status = open_first(paths, count, &job->model, &taken, err);

    if (status || taken == count)
        return status;
    job->reference = job->model;
    job->model = NULL;
    return open_either_model(paths + taken, count - taken, &job->model, err);
}

static uint64_t model_bytes(const struct gk_model *model)
{
    uint64_t bytes = 0;

    for (size_t i = 0; model && gk_model_file(model, i); i++)
        bytes += gk_model_file(model, i)->bytes;
    return bytes;
}

static bool is_quantized(const struct gk_model *model)
{
    const struct gk_tensor *tensor;

    for (size_t i = 0; (tensor = gk_model_tensor(model, i)); i++)
        if (tensor->type && tensor->type->kind != GK_KIND_FLOAT && tensor->type->kind != GK_KIND_INTEGER)
            return true;
    return false;
}

/* The library refuses the limits that need a reference. These it cannot tell from its defaults. */
static void warn_of_unused_options(const struct job *job)
{
    static const char *const for_products[] = { "kernel", "batch", "seed", "max-kernel-error" };

    if (given_value("ignore-key") && !job->reference)
        complain("warning: --ignore-key changes nothing without a reference");
    for (size_t i = 0; i < sizeof for_products / sizeof *for_products; i++)
        if (given_value(for_products[i]) && !is_quantized(job->model))
            complain("warning: --%s changes nothing: there is no quantized tensor to multiply",
                     for_products[i]);
}

/* Failures that are likelier to be the command's than the file's. */
static void suggest_a_cause(const struct job *job)
{
    const struct gk_fault *fault;
    bool only_keys = true;

    if (!job->reference || !gk_report_fault(job->report, 0))
        return;
    for (size_t i = 0; (fault = gk_report_fault(job->report, i)); i++)
        only_keys &= fault->kind == GK_FAULT_METADATA;
    if (only_keys)
        note("only keys differ; name those that are meant to with --ignore-key");
    else if (is_quantized(job->reference) && !is_quantized(job->model))
        note("if the float model is the original, name it first");
}

static int verify(struct job *job, struct gk_error *err)
{
    struct progress progress;

    warn_of_unused_options(job);
    progress_begin(&progress, job->device, "verifying",
                   model_bytes(job->reference) + model_bytes(job->model));
    int status = gk_verify(job->reference, job->model, job->criteria, job->device, &job->report, err);
    struct verify_report report = { job->report, job->reference, job->model, gk_device_name(job->device),
                                    progress_end(&progress) };
    if (status)
        return status;
    for (size_t i = 0; gk_report_warning(job->report, i); i++)
        complain("warning: %s", gk_report_warning(job->report, i));
    if (tool.json)
        print_verify_json(&report);
    else if (job->tap)
        print_verify_tap(&report);
    else
        print_verify_summary(&report, job->all);
    fflush(stdout);
    suggest_a_cause(job);
    return 0;
}

int main(int argc, char **argv)
{
    tool = this_tool;

    struct job job = { 0 };
    struct gk_error err;
    int status = EXIT_TROUBLE;

    parse_options(argc, argv, &job);
    if (open_models((const char *const *)argv + optind, (size_t)(argc - optind), &job, &err) ||
        check_opening(job.model, job.reference, &err) || open_device(&job.device, &err) ||
        verify(&job, &err)) {
        complain("%s", err.message);
        if (job.tap)
            printf("Bail out! %s\n", err.message);
    } else {
        status = gk_report_fault(job.report, 0) ? EXIT_CHECK_FAILED : EXIT_FINE;
    }
    gk_report_free(job.report);
    gk_device_close(job.device);
    gk_model_close(job.model);
    gk_model_close(job.reference);
    gk_criteria_free(job.criteria);
    die_if_signalled();
    return finish(status);
}
