/* gguf-info: what a model holds, and whether all of it can be read. */
#include <stdio.h>

#include "common/format.h"
#include "common/json.h"
#include "common/model_list.h"
#include "common/progress.h"
#include "common/tool.h"
#include "report/imatrix_report.h"
#include "report/info_report.h"
#include "report/key_report.h"

enum {
    OPTION_CHECK = OPTION_OWN,
    OPTION_GET
};

static void print_help(void)
{
    fputs("Usage: gguf-info [OPTION]... FILE...\n"
          "Describe a GGUF model: one file, or a set of shards named by any or all of them.\n"
          "Several models, or a folder of them, are listed in a table.\n"
          "\n"
          "  -m, --metadata       list the metadata\n"
          "  -t, --tensors        list the tensors\n"
          "  -a, --all            list both\n"
          "      --get KEY        print only this key's value, whole and as it is\n"
          "      --check          read all the data, and fail if it is damaged\n",
          stdout);
    print_common_help();
    fputs("\n"
          "Examples:\n"
          "  Show the summary, the metadata and the tensors:\n"
          "    gguf-info --all model.gguf\n"
          "  Read every weight, to see whether a download is complete:\n"
          "    gguf-info --check model.gguf\n"
          "  Print one key:\n"
          "    gguf-info --get general.architecture model.gguf\n"
          "  Get one figure in a script:\n"
          "    gguf-info --json model.gguf | jq .bits_per_weight\n"
          "\n"
          "Exit status: 0 fine, 1 the check found damage or --get no key, 2 trouble. The manual is "
          "gguf-info(1).\n",
          stdout);
}

static const struct tool this_tool = {
    .name = "gguf-info",
    .short_options = ":hqmta",
    .long_options = (const struct option[]){ { "metadata", no_argument, NULL, 'm' },
                                             { "tensors", no_argument, NULL, 't' },
                                             { "all", no_argument, NULL, 'a' },
                                             { "check", no_argument, NULL, OPTION_CHECK },
                                             { "get", required_argument, NULL, OPTION_GET },
                                             COMMON_OPTIONS,
                                             { 0 } },
    .print_help = print_help,
    .streams = true,
};

struct job {
    bool metadata, tensors, check;
    const char *key;
    struct gk_device *device; /* once a check has needed it */

    /* For several models. */
    bool is_list;
    int name_width;
    size_t printed;
};

static bool is_table(const struct job *job)
{
    return job->is_list && !tool.json && !job->metadata && !job->tensors;
}

/* Takes REPORT over. */
static void print_report(struct job *job, const char *path, json_t *report)
{
    if (!job->is_list) {
        print_json(allocated(report));
        return;
    }
    set_field(allocated(report), "file", text_json(text_of(path)));
    print_models_element(report, job->printed++);
}

/* In a list, a model that has nothing to show still has its place. */
static void print_failure(struct job *job, const char *path, const char *message)
{
    if (job->is_list && tool.json) {
        print_report(job, path, json_pack("{ss}", "error", message));
    } else if (is_table(job)) {
        print_text(text_of(path), job->name_width);
        puts("  (cannot be read)");
    }
}

static int check_model(struct job *job, const struct gk_model *model, struct gk_error *err)
{
    const struct gk_tensor *tensor;
    struct progress progress;
    uint64_t bytes = 0;
    int status = job->device ? 0 : open_device(&job->device, err);

    if (status)
        return status;
    for (size_t i = 0; (tensor = gk_model_tensor(model, i)); i++)
        bytes += tensor->stored_bytes;
    progress_begin(&progress, job->device, "checking", bytes);
    status = gk_check(model, job->device, err);
    progress_end(&progress);
    die_if_signalled();
    return status;
}

/* CHECK is NULL, or how that went. ERROR is NULL unless it went badly. */
static void print_model(struct job *job, const char *path, const struct gk_model *model,
                        const struct overview *overview, const char *check, const char *error)
{
    if (tool.json) {
        json_t *report = model_json(model, overview);

        if (overview->imatrix)
            set_field(report, "imatrix", json_incref(overview->imatrix));
        if (check)
            set_field(report, "check", check_json(error, overview->unchecked_tensors));
        print_report(job, path, report);
    } else if (is_table(job)) {
        print_table_row(path, job->name_width, model, overview, check);
    } else {
        fputs(job->printed++ ? "\n" : "", stdout);
        print_summary(model, overview);
        if (job->metadata)
            print_metadata(model);
        if (job->tensors)
            print_tensors(model);
        if (check)
            printf("\ncheck          %s\n", check);
    }
}

static int report_unopened(struct job *job, const char *path, const struct gk_error *err)
{
    bool is_damage = job->check && err->status == GK_EWRAPPING;

    complain("%s", err->message);
    if (is_damage && tool.json)
        print_report(job, path, json_pack("{so}", "check", check_json(err->message, 0)));
    else
        print_failure(job, path, err->message);
    return is_damage ? EXIT_CHECK_FAILED : EXIT_TROUBLE;
}

/* A stream's size, and whether it is whole, are known only once it has been read. */
static int describe(struct job *job, const char *path, const struct gk_model *model)
{
    struct gk_error err;
    json_t *imatrix;
    int status = survey_imatrix(model, &imatrix, &err);

    if (!status)
        status = job->check ? check_model(job, model, &err) : gk_model_skip_weights(model, &err);
    if (status == GK_EWRAPPING) {
        json_decref(imatrix);
        return report_unopened(job, path, &err);
    }

    struct overview overview = survey(model);
    overview.imatrix = imatrix;

    /* What was not read must not seem to have passed. */
    bool is_incomplete = job->check && !status && overview.unchecked_tensors;
    if (is_incomplete) {
        status = GK_EVALUE;
        snprintf(err.message, sizeof err.message,
                 "%zu of the tensors have unknown or interleaved types, and were not checked; compare the "
                 "file's SHA-256 with its publisher's",
                 overview.unchecked_tensors);
    }
    if (status)
        complain("%s", err.message);

    bool is_unread = status && status != GK_EVALUE;
    const char *check = is_incomplete ? "incomplete" : status ? "failed" : "passed";
    if (is_unread)
        print_failure(job, path, err.message);
    else
        print_model(job, path, model, &overview, job->check ? check : NULL, status ? err.message : NULL);
    json_decref(overview.imatrix);
    tally_free(&overview.tally);
    return is_unread || is_incomplete ? EXIT_TROUBLE : status ? EXIT_CHECK_FAILED : EXIT_FINE;
}

static int get_key(struct job *job, const char *path, const struct gk_model *model)
{
    const struct gk_key *key = gk_model_find_key(model, job->key);
    const struct gk_key *nearest = key ? NULL : gk_model_nearest_key(model, job->key);

    if (!key && (nearest || !job->is_list))
        complain("%s: has no key %s; %s%s", path, job->key,
                 nearest ? "the nearest is " : "--metadata lists them", nearest ? nearest->name.bytes : "");
    if (tool.json) {
        print_report(job, path,
                     key ? key_json(key)
                         : json_pack("{so sn}", "key", text_json(text_of(job->key)), "value"));
    } else if (job->is_list) {
        print_text(text_of(path), job->name_width);
        fputs(key ? "  " : "  (absent)", stdout);
        if (key)
            print_short_value(stdout, key->value);
        putchar('\n');
    } else if (key) {
        print_raw_value(key);
    }
    return key ? EXIT_FINE : EXIT_CHECK_FAILED;
}

static int show(struct job *job, const char *path, const struct gk_model *model, const struct gk_error *err)
{
    return !model ? report_unopened(job, path, err) : (job->key ? get_key : describe)(job, path, model);
}

/* One that cannot be read does not stop the others. The status is the worst. */
static int show_all(struct job *job, const char *const *paths, size_t count)
{
    struct model_list list = list_models(paths, count);
    struct listed_model each;
    int worst = EXIT_FINE;

    job->is_list = true;
    job->name_width = list.name_width;
    if (is_table(job) && !job->key)
        print_table_head(list.name_width, job->check);
    while (next_model(&list, &each)) {
        int status = show(job, each.path, each.model, &each.err);

        worst = status > worst ? status : worst;
        gk_model_close(each.model);
        fflush(stdout);
    }
    if (tool.json)
        end_models(job->printed);
    free_model_list(&list);
    return worst;
}

int main(int argc, char **argv)
{
    tool = this_tool;

    struct job job = { 0 };
    struct gk_model *model;
    struct gk_error err;

    for (int option; (option = next_option(argc, argv)) != -1;) {
        job.metadata |= option == 'm' || option == 'a';
        job.tensors |= option == 't' || option == 'a';
        job.check |= option == OPTION_CHECK;
    }
    job.key = given_value("get");
    if (optind == argc)
        usage_error("name a file");
    if (job.key && (job.metadata || job.tensors || job.check))
        usage_error("--get prints one value and nothing else; leave out --metadata, --tensors and --check");
    if (!job.check && (given_value("device") || given_value("threads")))
        complain("warning: --device and --threads change nothing without --check");

    const char *const *paths = (const char *const *)argv + optind;
    size_t count = (size_t)(argc - optind);
    int status = open_if_one_model(paths, count, &model, &err);

    if (model)
        status = check_opening(model, NULL, &err);
    status =
        status || model ? show(&job, paths[0], status ? NULL : model, &err) : show_all(&job, paths, count);
    gk_device_close(job.device);
    gk_model_close(model);
    return finish(status);
}
