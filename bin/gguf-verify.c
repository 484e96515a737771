/* gguf-verify: whether a model is fit to publish, alone or against the one it was made from. */
#include <stdio.h>
#include <string.h>

#include "common/format.h"
#include "common/json.h"
#include "common/model_list.h"
#include "common/progress.h"
#include "common/tool.h"
#include "report/verify_report.h"

/* Under a model's line in a table. */
#define FAULTS_LISTED 3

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
    OPTION_NO_REFERENCE,
    OPTION_CHECK
};

static const struct option long_options[] = {
    CHECKS(CHECK_OPTION)
    { "all", no_argument, NULL, 'a' },
    { "no-reference", no_argument, NULL, OPTION_NO_REFERENCE },
    { "tap", no_argument, NULL, OPTION_TAP },
    COMMON_OPTIONS,
    { 0 }
};
/* clang-format on */

static void print_help(void)
{
    fputs(
        "Usage: gguf-verify [OPTION]... [REFERENCE] FILE...\n"
        "Check a GGUF model's structure, values and products, against the model it was made from if that is\n"
        "given. Each is one file, or any or all of a set of shards.\n"
        "Several models after the reference, or a folder of them, are listed in a table.\n"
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
        "      --no-reference   take the first of several models for one to check, too\n"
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
    bool all, tap, has_no_reference;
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
        job->has_no_reference |= option == OPTION_NO_REFERENCE;
        if (option >= OPTION_CHECK && gk_criteria_set(job->criteria, name_of(option), optarg, &err))
            usage_error("%s", err.message);
    }
    if (job->tap && tool.json)
        usage_error("--json and --tap exclude each other");
    if (optind == argc)
        usage_error("name a file");
}

/* Leaves *PATHS after the reference. If they are several models, none of those is opened. */
static int open_models(const char *const **paths, size_t *count, struct job *job, struct gk_error *err)
{
    size_t taken;

    if (job->has_no_reference || is_release_folder(**paths))
        return open_if_one_model(*paths, *count, &job->model, err);

    int status = open_first_model(*paths, *count, &job->model, &taken, err);
    if (status || taken == *count)
        return status;
    job->reference = job->model;
    *paths += taken;
    *count -= taken;
    return open_if_one_model(*paths, *count, &job->model, err);
}

static uint64_t model_bytes(const struct gk_model *model)
{
    uint64_t bytes = 0;

    for (size_t i = 0; model && gk_model_file(model, i); i++)
        bytes += gk_model_file(model, i)->bytes;
    return bytes;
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

/* Of the job's model. */
static int verify(struct job *job, const struct gk_model *reference, struct verify_report *out,
                  struct gk_error *err)
{
    struct progress progress;

    progress_begin(&progress, job->device, "verifying", model_bytes(reference) + model_bytes(job->model));
    int status = gk_verify(reference, job->model, job->criteria, job->device, &job->report, err);
    *out = (struct verify_report){ job->report, reference, job->model, gk_device_name(job->device),
                                   progress_end(&progress) };
    for (size_t i = 0; !status && gk_report_warning(job->report, i); i++)
        complain("warning: %s", gk_report_warning(job->report, i));
    return status;
}

static int give_up(const struct job *job, const struct gk_error *err)
{
    complain("%s", err->message);
    if (job->tap)
        printf("Bail out! %s\n", err->message);
    return EXIT_TROUBLE;
}

static int verify_one(struct job *job)
{
    struct verify_report report;
    struct gk_error err;

    if (check_opening(job->model, job->reference, &err) || open_device(&job->device, &err))
        return give_up(job, &err);
    warn_of_unused_options(job);
    if (verify(job, job->reference, &report, &err))
        return give_up(job, &err);
    if (tool.json)
        print_json(verify_json(&report));
    else if (job->tap)
        print_verify_tap(&report);
    else
        print_verify_summary(&report, job->all);
    fflush(stdout);
    suggest_a_cause(job);
    return gk_report_fault(job->report, 0) ? EXIT_CHECK_FAILED : EXIT_FINE;
}

/* REPORT is NULL if the checks could not be made. */
static void print_listed(const struct job *job, const struct listed_model *listed, size_t index,
                         int name_width, const struct verify_report *report)
{
    size_t faults = report ? count_faults(report->report) : 0;

    if (tool.json) {
        print_models_element(report
                                 ? verify_json(report)
                                 : json_pack("{sb so ss}", "passed", false, "file",
                                             text_json(text_of(listed->path)), "error", listed->err.message),
                             index);
        return;
    }
    if (job->tap) {
        printf("%sok %zu - ", report && !faults ? "" : "not ", index + 1);
        print_tap_description(text_of(listed->path));
        putchar('\n');
    } else if (!report) {
        print_text(text_of(listed->path), name_width);
        puts("  (cannot be checked)");
    } else if (faults || !tool.quiet) {
        print_verify_row(listed->path, name_width, report);
    }
    for (size_t i = 0; i < faults && (job->all || i < FAULTS_LISTED); i++)
        printf("%s %s\n", job->tap ? "#" : " ", gk_report_fault(report->report, i)->message);
}

/* What else a release folder holds was not made from the reference. */
static int verify_listed(struct job *job, struct listed_model *listed, size_t index, int name_width)
{
    const struct gk_model *reference = job->reference;
    struct verify_report report;

    job->model = listed->model;
    if (job->model && listed->is_from_folder && companion_kind(job->model) &&
        !(reference && companion_kind(reference)))
        reference = NULL;

    bool is_checked = job->model && verify(job, reference, &report, &listed->err) == 0;
    die_if_signalled();
    if (!is_checked)
        complain("%s", listed->err.message);
    print_listed(job, listed, index, name_width, is_checked ? &report : NULL);
    fflush(stdout);

    int status = !is_checked ? EXIT_TROUBLE : gk_report_fault(job->report, 0) ? EXIT_CHECK_FAILED : EXIT_FINE;
    gk_report_free(job->report);
    job->report = NULL;
    job->model = NULL;
    return status;
}

/* One that cannot be checked does not stop the others. The status is the worst. */
static int verify_all(struct job *job, const char *const *paths, size_t count)
{
    struct listed_model each;
    size_t done = 0, passed = 0;
    int worst = EXIT_FINE;

    if (open_device(&job->device, &each.err))
        return give_up(job, &each.err);
    if (job->reference && is_quantized(job->reference))
        note("the first model is the reference, although it is quantized; to check it with the rest, give "
             "--no-reference");

    struct model_list list = list_models(paths, count);
    bool is_table = !tool.json && !job->tap && !tool.quiet;
    if (is_table)
        print_verify_head(list.name_width);
    for (; next_model(&list, &each); gk_model_close(each.model)) {
        if (each.model && each.is_from_folder && is_imatrix(each.model))
            continue;

        int status = verify_listed(job, &each, done++, list.name_width);
        passed += status == EXIT_FINE;
        worst = status > worst ? status : worst;
    }
    free_model_list(&list);
    if (tool.json)
        end_models(done);
    if (job->tap)
        printf("1..%zu\n", done);
    if (is_table) {
        printf("%zu of %zu passed, %s", passed, done, job->reference ? "against " : "with no reference");
        print_text(text_of(job->reference ? gk_model_file(job->reference, 0)->path : ""), 0);
        putchar('\n');
    }
    if (!done)
        complain("there is no model to check");
    return done ? worst : EXIT_TROUBLE;
}

int main(int argc, char **argv)
{
    tool = this_tool;

    struct job job = { 0 };
    struct gk_error err;

    parse_options(argc, argv, &job);

    const char *const *paths = (const char *const *)argv + optind;
    size_t count = (size_t)(argc - optind);
    int status = open_models(&paths, &count, &job, &err) ? give_up(&job, &err)
                 : job.model                             ? verify_one(&job)
                                                         : verify_all(&job, paths, count);
    gk_report_free(job.report);
    gk_device_close(job.device);
    gk_model_close(job.model);
    gk_model_close(job.reference);
    gk_criteria_free(job.criteria);
    die_if_signalled();
    return finish(status);
}
