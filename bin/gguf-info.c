/* gguf-info: what a model holds, and whether all of it can be read. */
#include <stdio.h>

#include "common/json.h"
#include "common/progress.h"
#include "common/tool.h"
#include "report/info_report.h"

enum {
    OPTION_CHECK = OPTION_OWN
};

static void print_help(void)
{
    fputs("Usage: gguf-info [OPTION]... FILE...\n"
          "Describe a GGUF model: one file, or a set of shards named by any or all of them.\n"
          "\n"
          "  -m, --metadata       list the metadata\n"
          "  -t, --tensors        list the tensors\n"
          "  -a, --all            list both\n"
          "      --check          read all the data, and fail if it is damaged\n",
          stdout);
    print_common_help();
    fputs("\n"
          "Examples:\n"
          "  Show the summary, the metadata and the tensors:\n"
          "    gguf-info --all model.gguf\n"
          "  Read every weight, to see whether a download is complete:\n"
          "    gguf-info --check model.gguf\n"
          "  Get one figure in a script:\n"
          "    gguf-info --json model.gguf | jq .bits_per_weight\n"
          "\n"
          "Exit status: 0 fine, 1 the check found damage, 2 trouble. The manual is gguf-info(1).\n",
          stdout);
}

static const struct tool this_tool = {
    .name = "gguf-info",
    .short_options = ":hqmta",
    .long_options = (const struct option[]){ { "metadata", no_argument, NULL, 'm' },
                                             { "tensors", no_argument, NULL, 't' },
                                             { "all", no_argument, NULL, 'a' },
                                             { "check", no_argument, NULL, OPTION_CHECK },
                                             COMMON_OPTIONS,
                                             { 0 } },
    .print_help = print_help,
};

static int check_model(const struct gk_model *model, const struct overview *overview, struct gk_error *err)
{
    struct gk_device *device;
    struct progress progress;
    int status = open_device(&device, err);

    if (status)
        return status;
    progress_begin(&progress, device, "checking", overview->tally.total.bytes);
    status = gk_check(model, device, err);
    progress_end(&progress);
    gk_device_close(device);
    die_if_signalled();
    return status;
}

struct request {
    bool metadata, tensors, check;
};

static int describe(const struct gk_model *model, struct request request)
{
    struct overview overview = survey(model);
    struct gk_error err;
    int status = request.check ? check_model(model, &overview, &err) : 0;

    /* What was not read must not seem to have passed. */
    bool is_incomplete = request.check && !status && overview.unchecked_tensors;
    if (is_incomplete) {
        status = GK_EVALUE;
        snprintf(err.message, sizeof err.message,
                 "%zu of the tensors have unknown or interleaved types, and were not checked; compare the "
                 "file's SHA-256 with its publisher's",
                 overview.unchecked_tensors);
    }
    if (status)
        complain("%s", err.message);
    if (status && status != GK_EVALUE) {
        tally_free(&overview.tally);
        return EXIT_TROUBLE;
    }
    if (tool.json) {
        json_t *report = model_json(model, &overview);

        if (request.check)
            set_field(report, "check", check_json(status ? err.message : NULL, overview.unchecked_tensors));
        print_json(report);
    } else {
        print_summary(model, &overview);
        if (request.metadata)
            print_metadata(model);
        if (request.tensors)
            print_tensors(model);
        if (request.check)
            printf("\ncheck          %s\n", is_incomplete ? "incomplete" : status ? "failed" : "passed");
    }
    tally_free(&overview.tally);
    return is_incomplete ? EXIT_TROUBLE : status ? EXIT_CHECK_FAILED : EXIT_FINE;
}

int main(int argc, char **argv)
{
    tool = this_tool;

    struct request request = { 0 };
    struct gk_model *model;
    struct gk_error err;

    for (int option; (option = next_option(argc, argv)) != -1;) {
        request.metadata |= option == 'm' || option == 'a';
        request.tensors |= option == 't' || option == 'a';
        request.check |= option == OPTION_CHECK;
    }
    if (optind == argc)
        usage_error("name a file");
    if (!request.check && (given_value("device") || given_value("threads")))
        complain("warning: --device and --threads change nothing without --check");
    if (open_model((const char *const *)argv + optind, (size_t)(argc - optind), &model, &err)) {
        complain("%s", err.message);
        if (!request.check || err.status != GK_EWRAPPING)
            return EXIT_TROUBLE;
        if (tool.json)
            print_json(json_pack("{so}", "check", check_json(err.message, 0)));
        return finish(EXIT_CHECK_FAILED);
    }

    int status = describe(model, request);
    gk_model_close(model);
    return finish(status);
}
