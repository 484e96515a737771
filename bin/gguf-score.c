/* gguf-score: how far each file's predictions are from those of the model that it was made from. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/format.h"
#include "common/model_list.h"
#include "common/progress.h"
#include "common/words.h"
#include "options/eval_options.h"
#include "report/score_report.h"

/* A mean is warned of if its standard error is a larger share of it. */
#define WANTED_PRECISION 0.05

#define MOST_JOBS 64

/* Enough to have some loaded whenever the GPU is free. */
#define MOST_JOBS_BY_DEFAULT 6

enum {
    OPTION_TAP = OPTION_EVAL_OWN,
    OPTION_MAX_KL,
    OPTION_MIN_COSINE,
    OPTION_CARD,
    OPTION_JOBS,
    OPTION_STREAM
};

static void print_help(void)
{
    fputs("Usage: gguf-score [OPTION]... --text FILE REFERENCE FILE...\n"
          "Run models over a text in llama.cpp, and give each one's KL divergence from the reference. Each "
          "is one\n"
          "file, or any or all of a set of shards.\n"
          "\n"
          "      --max-kl X       fail a file whose mean KL divergence is above X\n"
          "      --min-cosine X   fail an embedding model whose mean cosine is below X\n"
          "      --card FILE      write the scores as a Markdown table\n"
          "      --jobs N         files to run at once; by default up to 6 on a GPU, as they fit\n"
          "      --stream         read the files' names from standard input, and answer each in JSON\n"
          "      --tap            print the result as TAP\n"
          "  -f, --force          score a file that is larger than a quantized reference, and let the table\n"
          "                       replace a file that this tool did not write\n",
          stdout);
    print_eval_help();
    fputs("\n"
          "Examples:\n"
          "  Compare quantized models with their source, which comes first:\n"
          "    gguf-score --text test.txt model-BF16.gguf model-Q*.gguf\n"
          "\n"
          "Exit status: 0 all passed, 1 a file failed, 2 trouble. The manual is gguf-score(1).\n",
          stdout);
}

static const struct tool this_tool = {
    .name = "gguf-score",
    .short_options = ":hqf",
    .long_options = (const struct option[]){ { "max-kl", required_argument, NULL, OPTION_MAX_KL },
                                             { "min-cosine", required_argument, NULL, OPTION_MIN_COSINE },
                                             { "card", required_argument, NULL, OPTION_CARD },
                                             { "jobs", required_argument, NULL, OPTION_JOBS },
                                             { "stream", no_argument, NULL, OPTION_STREAM },
                                             { "tap", no_argument, NULL, OPTION_TAP },
                                             EVAL_OPTIONS,
                                             { 0 } },
    .repeatable = (const char *const[]){ "text", NULL },
    .print_help = print_help,
};

/* A file that has been opened, and has no result yet. */
struct run {
    struct gk_model *model;     /* NULL if it did not open */
    struct gk_scoring *scoring; /* NULL unless it is running */
    struct gk_error failure;    /* to open it, or to begin */
    bool had_company;
};

struct job {
    struct gk_eval_options options;
    bool tap, streams, had_trouble;
    double max_kl, min_cosine; /* NAN unless given */
    const char *card;
    struct words new_folders; /* for it */
    const char *const *paths; /* that are still to be opened */
    size_t count;
    struct words names; /* from standard input */

    struct gk_corpus *corpus;
    struct gk_reference *reference;
    uint64_t most_bytes; /* in the tensors of a file that is made from it */
    struct score_report report;

    long jobs;           /* 0 for as many as fit */
    struct run *runs;    /* in step with the report's files */
    size_t ended, begun; /* of those */
};

static double parse_limit(const char *name, const char *text, double most)
{
    char *end;
    double limit = strtod(text, &end);

    if (end == text || *end || !(limit >= 0 && limit <= most))
        usage_error("--%s takes a number from 0 to %g, not '%s'", name, most, text);
    return limit;
}

static void parse_options(int argc, char **argv, struct job *job)
{
    for (int option; (option = next_eval_option(argc, argv, &job->options)) != -1;) {
        job->tap |= option == OPTION_TAP;
        job->streams |= option == OPTION_STREAM;
        if (option == OPTION_MAX_KL)
            job->max_kl = parse_limit("max-kl", optarg, 100);
        if (option == OPTION_MIN_COSINE)
            job->min_cosine = parse_limit("min-cosine", optarg, 1);
        if (option == OPTION_CARD)
            job->card = optarg;
        if (option == OPTION_JOBS &&
            (!parse_integer(optarg, &job->jobs) || job->jobs < 1 || job->jobs > MOST_JOBS))
            usage_error("--jobs takes a number from 1 to %d, not '%s'", MOST_JOBS, optarg);
    }
    if (job->tap && tool.json)
        usage_error("--json and --tap exclude each other");
    if (!job->options.text_count)
        usage_error("name a text with --text");
    job->paths = (const char *const *)argv + optind;
    job->count = (size_t)(argc - optind);
    if (job->streams && (job->tap || job->card))
        usage_error("--stream prints JSON as it goes, so it has no --tap or --card");
    if (job->count < (job->streams ? 1 : 2))
        usage_error("name the reference, and then the files to score");
}

/* A mistyped name must not cost the run of the reference. */
static int check_paths(struct job *job, struct gk_error *err)
{
    struct stat file;

    for (size_t i = 0; i < job->count; i++)
        if (strcmp(job->paths[i], "-") != 0 && stat(job->paths[i], &file))
            return fail_for_errno(err, job->paths[i]);
    if (!job->card)
        return 0;

    int status = make_folders(job->card, &job->new_folders, err);
    return status ? status : gk_check_score_card(job->card, job->options.force, job->corpus, err);
}

static int open_next(struct job *job, struct gk_model **model, struct gk_error *err)
{
    size_t taken;
    int status = open_first_model(job->paths, job->count, model, &taken, err);

    taken = status ? 1 : taken;
    job->paths += taken;
    job->count -= taken;
    return status;
}

static uint64_t tensor_bytes(const struct gk_model *model)
{
    const struct gk_tensor *tensor;
    uint64_t bytes = 0;

    for (size_t i = 0; (tensor = gk_model_tensor(model, i)); i++)
        bytes += tensor->bytes;
    return bytes;
}

/* A quantized file that comes first may have been put there by a pattern, or by swapped names. */
static bool is_surely_original(const struct job *job, const struct gk_model *reference)
{
    return job->options.force || job->streams || gk_model_file(reference, 0)->folder ||
           !is_quantized(reference);
}

static int run_reference(struct job *job, struct gk_error *err)
{
    struct gk_model *model;
    struct progress progress;

    job->report.reference = job->paths[0];

    int status = open_next(job, &model, err);
    if (status)
        return status;
    if (job->streams && job->count)
        usage_error("with --stream, name only the reference");
    if (!job->streams && !job->count)
        usage_error("those are all shards of the reference; name a file to score");
    job->most_bytes = is_surely_original(job, model) ? UINT64_MAX : tensor_bytes(model);
    progress_begin(&progress, job->options.host, "reference", 0);
    status = gk_reference_run(&job->options, model, job->corpus, &job->reference, err);
    progress_end(&progress);
    gk_model_close(model);
    if (status)
        return status;
    job->report.facts = gk_reference_facts(job->reference);
    if (job->report.facts->is_embedding ? !isnan(job->max_kl) : !isnan(job->min_cosine))
        return fail(err, GK_EUSAGE, "%s: %s", job->report.reference,
                    job->report.facts->is_embedding ? "is an embedding model, so its limit is --min-cosine"
                                                    : "is not an embedding model, so its limit is --max-kl");
    return 0;
}

static void warn_of_calibration(const struct job *job, const struct gk_model *model, struct scored_file *file)
{
    bool is_certain;
    const char *text = gk_corpus_find_calibration(job->corpus, model, &is_certain);

    file->was_calibrated_on_text = text != NULL;
    if (text)
        complain("warning: %s: was calibrated on %s%s, which flatters its score; score it on another text",
                 file->path, is_certain ? "" : "a text named as ", text);
}

static void open_run(struct job *job)
{
    struct run *run = &job->runs[job->report.count];
    struct scored_file *file = &job->report.files[job->report.count++];

    file->path = job->paths[0];
    if (open_next(job, &run->model, &run->failure))
        return;
    for (size_t i = 0; gk_model_file(run->model, i); i++)
        file->bytes += gk_model_file(run->model, i)->bytes;
    if (tensor_bytes(run->model) <= job->most_bytes) {
        warn_of_calibration(job, run->model, file);
        return;
    }
    fail(&run->failure, GK_EREJECTED,
         "%s: is larger than the reference, which is quantized; name the original first, or add --force",
         file->path);
    gk_model_close(run->model);
    run->model = NULL;
}

static bool has_room_for_next(const struct job *job)
{
    const struct gk_reference_facts *facts = job->report.facts;
    uint64_t bytes = 0;

    for (size_t i = job->ended; i <= job->begun; i++)
        bytes += job->report.files[i].bytes + facts->overhead_bytes;
    return bytes < facts->gpu_bytes;
}

/* It opens the next file, if that is what it takes to tell. Only one at a time takes room in the temporary
 * folder. */
static bool may_begin(struct job *job)
{
    size_t running = job->begun - job->ended;
    size_t most = job->jobs ? (size_t)job->jobs : job->report.facts->gpu_bytes ? MOST_JOBS_BY_DEFAULT : 1;
    const struct gk_scoring *last = running ? job->runs[job->begun - 1].scoring : NULL;

    if (running && (running >= most || !last || gk_scoring_has_copy(last)))
        return false;
    if (job->begun == job->report.count && job->count)
        open_run(job);
    return job->begun < job->report.count && (!running || job->jobs || has_room_for_next(job));
}

static void begin_run(struct job *job)
{
    struct run *run = &job->runs[job->begun++];
    run->had_company = job->begun - job->ended > 1;
    if (run->had_company)
        run[-1].had_company = true;
    if (!run->model)
        return;

    struct progress progress;
    progress_begin(&progress, job->options.host, "copying", 0);
    gk_scoring_begin(&job->options, job->reference, run->model, &run->scoring, &run->failure);
    progress_end(&progress);
}

static void abandon_runs(struct job *job)
{
    for (; job->begun > job->ended; job->begun--) {
        struct run *run = &job->runs[job->begun - 1];

        if (run->scoring)
            gk_scoring_abandon(run->scoring);
        run->scoring = NULL;
    }
}

static int await_run(const struct job *job, struct run *run, struct gk_score *score, struct gk_error *err)
{
    if (!run->scoring) {
        *err = run->failure;
        return (int)err->status;
    }

    char *verb = new_string("file %zu", job->ended + 1);
    struct progress progress;
    progress_begin(&progress, job->options.host, verb, 0);

    int status = gk_scoring_end(run->scoring, score, err);
    run->scoring = NULL;
    progress_end(&progress);
    free(verb);
    return status;
}

static bool is_fault_of_file(int status)
{
    return status == GK_EREJECTED || status == GK_EFORMAT || status == GK_ETRUNCATED ||
           status == GK_EWRAPPING || status == GK_EUNSUPPORTED || status == GK_ELIMIT || status == GK_EVALUE;
}

/* Only a signal keeps the other files from being scored. */
static int end_run(struct job *job, struct gk_error *err)
{
    struct scored_file *file = &job->report.files[job->ended];
    struct run *run = &job->runs[job->ended];
    int status = await_run(job, run, &file->score, err);

    /* The others may have taken the memory or the GPU, which back ends report in many ways. */
    if (status && status != GK_ECANCELLED && run->model && run->had_company) {
        note("%s: failed beside other files, so they are now run one at a time", file->path);
        abandon_runs(job);
        job->jobs = 1;
        return 0;
    }
    gk_model_close(run->model);
    job->ended++;
    file->is_scored = !status;
    if (status)
        file->failure = new_string("%s", err->message);
    else if (file->score.mean > job->max_kl)
        file->failure = new_string("%s: its mean KL divergence is %g, above %g", file->path, file->score.mean,
                                   job->max_kl);
    else if (1 - file->score.mean < job->min_cosine)
        file->failure = new_string("%s: its mean cosine is %.8g, below %.8g", file->path,
                                   1 - file->score.mean, job->min_cosine);
    if (status && status != GK_ECANCELLED && !is_fault_of_file(status)) {
        complain("%s", err->message);
        job->had_trouble = true;
    }
    return status == GK_ECANCELLED ? status : 0;
}

static void warn_of_little_text(const struct score_report *report)
{
    double worst = 0, tokens = (double)report->facts->tokens;

    /* Below a millionth, a file is its reference but for rounding. */
    for (size_t i = 0; i < report->count; i++)
        if (report->files[i].is_scored && report->files[i].score.mean > 1e-6)
            worst = fmax(worst, report->files[i].score.error / report->files[i].score.mean);
    if (worst > WANTED_PRECISION)
        complain(
            "warning: %.0f tokens are too few: a mean is uncertain by %.1f%%, and %.0f%% needs about %.0f",
            tokens, 100 * worst, 100 * WANTED_PRECISION, ceil(tokens * pow(worst / WANTED_PRECISION, 2)));
}

static int write_card(const struct job *job, struct gk_error *err)
{
    char *text = NULL;
    size_t size;
    FILE *out = allocated(open_memstream(&text, &size));

    print_score_card(out, job->card, &job->report);
    allocated(fclose(out) ? NULL : text);

    int status = gk_check_score_card(job->card, job->options.force, job->corpus, err);
    if (!status)
        status = gk_write_file(job->card, text, size, 0, err);
    free(text);
    return status;
}

static int score_named(struct job *job, struct gk_error *err)
{
    size_t most = job->report.count + job->count;
    int status = 0;

    job->report.files = allocated(reallocarray(job->report.files, most, sizeof *job->report.files));
    job->runs = allocated(reallocarray(job->runs, most, sizeof *job->runs));
    memset(job->report.files + job->report.count, 0, job->count * sizeof *job->report.files);
    memset(job->runs + job->report.count, 0, job->count * sizeof *job->runs);
    while (!status && (job->count || job->ended < job->report.count)) {
        size_t next = job->ended;

        while (may_begin(job))
            begin_run(job);
        status = end_run(job, err);
        if (!status && job->streams && job->ended > next)
            print_score_line(&job->report, &job->report.files[next]);
    }
    return status;
}

/* Returns false at the end of the input. */
static bool read_batch(struct job *job)
{
    size_t earlier = job->names.count, room;
    char *name = NULL;

    while (getdelim(&name, &room, '\0', stdin) > 0 && *name)
        add_word(&job->names, new_string("%s", name));
    free(name);
    job->count = job->names.count - earlier;
    job->paths = job->count ? (const char *const *)job->names.all + earlier : NULL;
    return !feof(stdin) && !ferror(stdin);
}

/* --member and --arch were for the reference. */
static int score_stream(struct job *job, struct gk_error *err)
{
    int status = 0;

    tool.opening.member = tool.opening.architecture = NULL;
    print_score_line(&job->report, NULL);
    for (bool goes_on = true; !status && goes_on;) {
        goes_on = read_batch(job);
        status = job->count ? score_named(job, err) : 0;
    }
    return status;
}

static int score_all(struct job *job, struct gk_error *err)
{
    int status = open_host(&job->options, err);

    if (!status)
        status = gk_corpus_open(&job->options, &job->corpus, err);
    if (!status)
        status = check_paths(job, err);
    if (!status)
        status = run_reference(job, err);
    if (!status)
        status = job->streams ? score_stream(job, err) : score_named(job, err);
    abandon_runs(job);
    for (size_t i = job->ended; i < job->report.count; i++)
        gk_model_close(job->runs[i].model);
    free(job->runs);
    return status;
}

static int report(const struct job *job)
{
    int status = EXIT_FINE;
    struct gk_error err;

    if (tool.json && !job->streams)
        print_score_json(&job->report);
    else if (job->tap)
        print_score_tap(&job->report);
    else if (!job->streams)
        print_score_table(&job->report);
    fflush(stdout);
    warn_of_little_text(&job->report);
    if (job->card && write_card(job, &err)) {
        complain("%s", err.message);
        return EXIT_TROUBLE;
    }
    for (size_t i = 0; i < job->report.count; i++)
        if (job->report.files[i].failure)
            status = EXIT_CHECK_FAILED;
    return job->had_trouble ? EXIT_TROUBLE : status;
}

int main(int argc, char **argv)
{
    tool = this_tool;

    struct job job = { .options = new_eval_options(), .max_kl = NAN, .min_cosine = NAN };
    struct gk_error err;
    int status = EXIT_TROUBLE;

    parse_options(argc, argv, &job);
    if (score_all(&job, &err)) {
        complain("%s", err.message);
        if (job.tap)
            printf("Bail out! %s\n", err.message);
    } else {
        status = report(&job);
    }
    for (size_t i = 0; i < job.report.count; i++) {
        free(job.report.files[i].score.run_means);
        free(job.report.files[i].failure);
    }
    free(job.report.files);
    free_words(&job.names);
    remove_empty_folders(&job.new_folders);
    gk_reference_free(job.reference);
    gk_corpus_close(job.corpus);
    free_eval_options(&job.options);
    die_if_signalled();
    return finish(status);
}
