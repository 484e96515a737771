/* gguf-calibrate: what a model's matrices see as it reads a text, for quantizing it well. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/format.h"
#include "common/json.h"
#include "common/progress.h"
#include "common/words.h"
#include "options/adapters.h"
#include "options/eval_options.h"
#include "report/imatrix_report.h"

enum {
    OPTION_RANK = OPTION_EVAL_OWN,
    OPTION_MERGE,
    OPTION_MERGE_LORA
};

static void print_help(void)
{
    fputs(
        "Usage: gguf-calibrate [OPTION]... --text FILE... -o OUTPUT MODEL\n"
        "  or:  gguf-calibrate [OPTION]... --merge -o OUTPUT IMATRIX...\n"
        "Run a model over a text in llama.cpp, and write an importance matrix with the correlations of its\n"
        "inputs, for gguf-convert --imatrix or llama-quantize.\n"
        "\n"
        "  -o, --output FILE    the calibration file to write\n"
        "      --merge          add up calibration files and imatrices, and run no model\n"
        "      --merge-lora ADAPTER[:SCALE]  run the model with this adapter merged into it\n"
        "      --rank N         vectors in each summary of correlations; 0 for a plain imatrix\n"
        "  -f, --force          replace a file that this tool did not write\n",
        stdout);
    print_eval_help();
    fputs("\n"
          "Examples:\n"
          "  Calibrate on a text:\n"
          "    gguf-calibrate --text prose.txt -o calibration.gguf model-BF16.gguf\n"
          "  Add an imatrix from another:\n"
          "    gguf-calibrate --merge -o both.gguf calibration.gguf imatrix.gguf\n"
          "\n"
          "Exit status: 0 fine, 2 trouble. The manual is gguf-calibrate(1).\n",
          stdout);
}

static const struct tool this_tool = {
    .name = "gguf-calibrate",
    .short_options = ":hqfo:",
    .long_options = (const struct option[]){ { "output", required_argument, NULL, 'o' },
                                             { "merge", no_argument, NULL, OPTION_MERGE },
                                             { "merge-lora", required_argument, NULL, OPTION_MERGE_LORA },
                                             { "rank", required_argument, NULL, OPTION_RANK },
                                             EVAL_OPTIONS,
                                             { 0 } },
    .repeatable = (const char *const[]){ "text", "merge-lora", NULL },
    .print_help = print_help,
};

struct job {
    struct gk_eval_options options;
    bool merge;
    struct words adapters;
    const char *output;
    const char *const *paths;
    size_t count;
};

/* Every form of a model has a NUL near its start, or is a folder. A pipe cannot be looked into. */
static bool is_text(const char *path)
{
    char start[512];
    struct stat status;

    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return stat(path, &status) || !S_ISDIR(status.st_mode);

    FILE *file = fopen(path, "rb");
    size_t size = file ? fread(start, 1, sizeof start, file) : 0;
    if (file)
        fclose(file);
    return !memchr(start, 0, size) && !gk_is_part(path);
}

static void refuse_options_of_running(void)
{
    static const char *const names[] = { "text",   "context", "tokens",        "gpu-layers", "device",
                                         "member", "arch",    "pre-tokenizer", "merge-lora" };

    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (given_value(names[i]))
            usage_error("--merge runs no model, so it takes no --%s", names[i]);
}

static void parse_options(int argc, char **argv, struct job *job)
{
    for (int option; (option = next_eval_option(argc, argv, &job->options)) != -1;) {
        job->merge |= option == OPTION_MERGE;
        if (option == 'o')
            job->output = optarg;
        if (option == OPTION_MERGE_LORA)
            add_word(&job->adapters, new_string("%s", optarg));
        if (option == OPTION_RANK)
            job->options.rank = parse_amount("rank", optarg, 0, GK_MOST_RANK);
    }
    if (job->merge)
        refuse_options_of_running();
    else if (!job->options.text_count)
        usage_error("name a text with --text");
    if (!job->output)
        usage_error("name the file to write with -o");
    if (optind == argc)
        usage_error(job->merge ? "name the files to merge" : "name a model");
    /* A shell's glob after --text gives several. */
    while (!job->merge && optind + 1 < argc && is_text(argv[optind]))
        add_text(&job->options, argv[optind++]);
    job->paths = (const char *const *)argv + optind;
    job->count = (size_t)(argc - optind);
}

static int calibrate(const struct job *job, struct gk_error *err)
{
    struct gk_corpus *corpus = NULL;
    struct gk_model *model = NULL;
    struct progress progress;
    int status = gk_corpus_open(&job->options, &corpus, err);

    if (!status)
        status = open_model(job->paths, job->count, &model, err);
    if (!status)
        status = merge_adapters(model, (const char *const *)job->adapters.all, job->adapters.count, err);
    if (!status) {
        progress_begin(&progress, job->options.host, "calibrating", 0);
        status = gk_calibrate(&job->options, model, corpus, job->output, err);
        progress_end(&progress);
    }
    gk_model_close(model);
    gk_corpus_close(corpus);
    return status;
}

static int merge(const struct job *job, struct gk_error *err)
{
    struct progress progress;

    progress_begin(&progress, job->options.host, "merging", 0);
    int status = gk_merge_calibrations(&job->options, job->paths, job->count, job->output, err);
    progress_end(&progress);
    return status;
}

static void warn_of_unreached(const json_t *unreached)
{
    if (json_array_size(unreached))
        complain(
            "warning: the text never reached all or part of %zu of the tensors, starting with %s; gguf-info "
            "lists them, and more varied text may reach them",
            json_array_size(unreached),
            json_string_value(json_object_get(json_array_get(unreached, 0), "name")));
}

/* What was written is read back, so that it is described as gguf-info would. */
static int describe(const char *path, struct gk_error *err)
{
    struct gk_model *file;
    json_t *coverage = NULL;
    int status = gk_model_open(&path, 1, &file, err);

    if (status)
        return status;
    status = survey_imatrix(file, &coverage, err);
    if (!status && tool.json) {
        print_json(json_pack("{so so sO}", "path", text_json(text_of(path)), "bytes",
                             count_json(gk_model_file(file, 0)->bytes), "imatrix", coverage));
    } else if (!status && !tool.quiet) {
        fputs("wrote          ", stdout);
        print_text(text_of(path), 0);
        printf(" (%s)\n", format_bytes(gk_model_file(file, 0)->bytes).text);
        print_imatrix(coverage);
    }
    fflush(stdout);
    warn_of_unreached(json_object_get(coverage, "unreached"));
    json_decref(coverage);
    gk_model_close(file);
    return status;
}

int main(int argc, char **argv)
{
    tool = this_tool;

    struct job job = { .options = new_eval_options() };
    struct gk_error err;

    if (gk_is_asked_to_refine(argc, argv)) {
        if (gk_refine_for_parent(argc, argv, &err))
            usage_error("%s is for gguf-convert alone", argv[1]);
        return EXIT_FINE;
    }
    parse_options(argc, argv, &job);

    struct words new_folders = { 0 };
    int status = open_host(&job.options, &err);
    if (!status)
        status = make_folders(job.output, &new_folders, &err);
    if (!status)
        status = job.merge ? merge(&job, &err) : calibrate(&job, &err);
    remove_empty_folders(&new_folders);
    if (!status)
        status = describe(job.output, &err);
    if (status)
        complain("%s", err.message);
    free_eval_options(&job.options);
    free_words(&job.adapters);
    die_if_signalled();
    return finish(status ? EXIT_TROUBLE : EXIT_FINE);
}
