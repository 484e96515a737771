/* The process that convert/refiner.h starts: a child runs the text twice over, in one batch, past a watcher.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/error.h"
#include "base/util.h"
#include "eval/refine/watcher.h"
#include "eval/windows.h"

#define MEMORY_ADVICE "--refine-tokens, or on a GPU --gpu-layers"

/* Logits take more memory than all else. The last layer's matrices see only the tokens that have them. */
#define TOKENS_AN_OUTPUT 4

struct job {
    struct gk_eval_options options;
    struct gk_rounder rounder;
    struct gk_corpus *corpus;
    struct gk_runnable runnable;

    struct gk_runtime runtime;
    struct gk_watcher watcher;
    struct gk_buffer text; /* llama_token */
};

static int read_text(struct job *job, struct gk_error *err)
{
    const struct gk_batch *batch = &job->runtime.batch;
    struct gk_windows windows;

    GK_TRY(gk_windows_open(&windows, &job->runtime, job->corpus, &job->options, false, err));
    do {
        GK_TRY(gk_windows_next(&windows, err));
        for (size_t i = 0; i < batch->windows; i++)
            gk_buffer_append(&job->text, batch->tokens + i * job->runtime.context,
                             batch->lengths[i] * sizeof(llama_token));
    } while (batch->windows);
    return job->text.failed ? gk_fail_memory(err) : 0;
}

static int run_twice(struct job *job, uint32_t windows, uint32_t length, struct gk_error *err)
{
    struct gk_batch *batch = &job->runtime.batch;

    batch->windows = 2 * windows;
    for (size_t window = 0; window < batch->windows; window++) {
        batch->lengths[window] = length;
        for (size_t i = 0; i < length; i++) {
            size_t at = window * job->runtime.context + i;

            batch->tokens[at] = ((const llama_token *)job->text.bytes)[window % windows * length + i];
            batch->is_scored[at] = (length - 1 - i) % TOKENS_AN_OUTPUT == 0;
        }
    }

    int status = gk_runtime_run(&job->runtime, false, err);
    if (!job->watcher.failure.status)
        return status;
    *err = job->watcher.failure;
    return (int)err->status;
}

static int refuse(const struct job *job, const char *why, struct gk_error *err)
{
    return gk_fail(err, GK_EUNSUPPORTED, "%s: cannot be refined, since %s; leave out --refine",
                   job->runnable.name, why);
}

/* Windows of one length stay whole and in order in libllama's batch, so shorter ones are joined. */
static int refine(struct gk_child *child, void *context, struct gk_error *err)
{
    struct job *job = context;
    struct gk_runtime *runtime = &job->runtime;

    GK_TRY(gk_runtime_load(runtime, child, &job->options, &job->runnable, err));
    if (runtime->kind != GK_DECODER)
        return refuse(job, "it does not only predict the next token", err);
    GK_TRY(read_text(job, err));

    size_t tokens = GK_MIN(job->text.size / sizeof(llama_token), job->options.tokens);
    uint32_t length = (uint32_t)GK_MIN(tokens, runtime->context),
             windows = (uint32_t)GK_MIN(tokens / length, llama_max_parallel_sequences() / 2);
    job->watcher = (struct gk_watcher){
        .child = child, .rounder = &job->rounder, .model = job->runnable.model, .threads = runtime->threads
    };
    GK_TRY(gk_runtime_take_at_once(runtime, 2 * windows, err));
    GK_TRY(gk_runtime_start(runtime, gk_watch_twins, &job->watcher, err));
    GK_TRY(run_twice(job, 1, GK_MIN(length, 64), err));
    GK_TRY(gk_watcher_begin(&job->watcher, (int64_t)windows * length, err));
    GK_TRY(run_twice(job, windows, length, err));
    return job->watcher.has_seen_both ? 0 : refuse(job, "llama.cpp does not run its text in one batch", err);
}

static void ignore(const char *line)
{
    (void)line;
}

static int run_job(struct job *job, int argc, char **argv, struct gk_error *err)
{
    if (argc <= GK_REFINER_TEXTS || strcmp(argv[GK_REFINER_VERSION], gk_version()) != 0)
        return gk_fail(err, GK_EUNSUPPORTED,
                       "%s: is version %s; --refine needs the one of gguf-convert's version", argv[0],
                       gk_version());

    size_t texts = strtoul(argv[GK_REFINER_TEXT_COUNT], NULL, 10);
    static const struct gk_open_options opening;
    job->options = (struct gk_eval_options){ .texts = (const char *const *)argv + GK_REFINER_TEXTS,
                                             .text_count = texts,
                                             .tokens = strtoul(argv[GK_REFINER_TOKENS], NULL, 10),
                                             .device = argv[GK_REFINER_DEVICE],
                                             .gpu_layers = strtol(argv[GK_REFINER_GPU_LAYERS], NULL, 10),
                                             .threads = (unsigned)strtoul(argv[GK_REFINER_THREADS], NULL, 10),
                                             .opening = &opening,
                                             .warn = ignore };
    job->runnable = (struct gk_runnable){ .name = argv[GK_REFINER_NAME],
                                          .paths = (const char **)argv + GK_REFINER_TEXTS + texts,
                                          .count = (size_t)argc - GK_REFINER_TEXTS - texts };
    GK_TRY(gk_device_open("cpu", 1, &job->options.host, err));
    GK_TRY(gk_corpus_open(&job->options, &job->corpus, err));
    GK_TRY(gk_model_open(job->runnable.paths, job->runnable.count, &job->runnable.copy, err));
    job->runnable.model = job->runnable.copy;
    return gk_child_run(&job->options, (struct gk_errand){ job->runnable.name, MEMORY_ADVICE, refine, job },
                        err);
}

bool gk_is_asked_to_refine(int argc, char **argv)
{
    return argc > 1 && strcmp(argv[1], GK_REFINER_OPTION) == 0;
}

int gk_refine_for_parent(int argc, char **argv, struct gk_error *err)
{
    struct job job = { 0 };

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    GK_TRY(gk_rounder_open(&job.rounder, err));
    err->status = (enum gk_status)run_job(&job, argc, argv, err);
    gk_tell_result(&job.rounder, err);
    gk_model_close(job.runnable.copy);
    gk_corpus_close(job.corpus);
    gk_device_close(job.options.host);
    return 0;
}
