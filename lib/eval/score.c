/* Scoring. The reference's child records its batches and what it made of them, in a file in memory. Each
 * other model's child then runs the same batches. */
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/error.h"
#include "base/util.h"
#include "eval/divergence.h"
#include "eval/parallel.h"
#include "eval/statistics.h"
#include "eval/windows.h"
#include "model/model.h"

#define MEMORY_ADVICE "--context or --tokens, or on a GPU --gpu-layers"

/* Neighbouring tokens share their context, and so much of their error. */
#define DEPENDENT_TOKENS 32

/* Two files take turns on a GPU: one has it while the other's logits are judged. The later ones load
 * meanwhile, and follow in order, since only the end of the oldest lets another begin to load.
 *
 * Turns are locks on the record's bytes. One stands for the GPU, and a file holds that of its number until it
 * has run. */
#define RUNNING_AT_ONCE 2
#define GPU_BYTE 0

/* Some back ends do not tell how much of their memory is in use. */
#define LEAST_OVERHEAD ((uint64_t)2 << 30)

/* In shared memory. */
struct gk_reference {
    struct gk_reference_facts facts;
    enum gk_runtime_kind kind;
    uint32_t width;
    int32_t vocabulary;
    int record;
    unsigned passes;
};

/* One scored token, or one window's embedding. */
struct output {
    const float *values;
    uint32_t next_token;
    void *kept; /* the reference's: a struct gk_prediction, or an embedding */
    struct gk_sample sample;
};

struct pass {
    const struct gk_eval_options *options;
    struct gk_reference *reference;
    struct gk_runnable runnable;
    struct gk_corpus *corpus;  /* for the reference */
    struct gk_sample *samples; /* for any other; in shared memory */
    unsigned number;           /* of the file, from 1 */

    struct gk_runtime runtime;
    FILE *record;
    struct output *outputs; /* of the batch */
    size_t output_count;
    uint32_t checksum; /* of its tokens, as the reference spells them */
    uint64_t done;     /* samples before the batch */
};

/* Only the tokens of the text must mean the same. Converters name a vocabulary's padding as they please. */
static uint32_t checksum_tokens(const struct gk_runtime *runtime)
{
    const struct gk_batch *batch = &runtime->batch;
    uint32_t checksum = 0;

    for (uint32_t window = 0; window < batch->windows; window++) {
        for (size_t at = (size_t)window * runtime->context, end = at + batch->lengths[window]; at < end;
             at++) {
            const char *text = llama_vocab_get_text(runtime->vocab, batch->tokens[at]);

            checksum ^= gk_checksum_at(at, text, strlen(text));
        }
    }
    return checksum;
}

static int begin_pass(struct pass *pass, struct gk_child *child, const char *mode, struct gk_error *err)
{
    struct gk_runtime *runtime = &pass->runtime;
    char path[32];

    GK_TRY(gk_runtime_load(runtime, child, pass->options, &pass->runnable, err));
    GK_TRY(gk_runtime_start(runtime, NULL, NULL, err));
    pass->outputs = calloc((size_t)runtime->most_windows * runtime->context, sizeof *pass->outputs);
    if (!pass->outputs)
        return gk_fail_memory(err);
    /* Opening it anew gives each child a position of its own. */
    snprintf(path, sizeof path, "/proc/self/fd/%d", pass->reference->record);
    pass->record = fopen(path, mode);
    return pass->record ? 0 : gk_fail_errno(err, "cannot open the reference's outputs");
}

static int add_output(struct pass *pass, const float *values, llama_token next, struct gk_error *err)
{
    struct output *output = &pass->outputs[pass->output_count++];

    if (!values)
        return gk_child_fail(pass->runtime.child, "llama.cpp gives no output for it", err);
    output->values = values;
    output->next_token = (uint32_t)next;
    if (!output->kept)
        output->kept = calloc(1, pass->runtime.kind == GK_EMBEDDER ? pass->runtime.width * sizeof(float)
                                                                   : sizeof(struct gk_prediction));
    return output->kept ? 0 : gk_fail_memory(err);
}

static int run_batch(struct pass *pass, struct gk_error *err)
{
    struct gk_runtime *runtime = &pass->runtime;
    const struct gk_batch *batch = &runtime->batch;

    GK_TRY(gk_runtime_run(runtime, false, err));
    pass->output_count = 0;
    for (uint32_t window = 0; window < batch->windows; window++) {
        size_t start = (size_t)window * runtime->context;

        if (runtime->kind == GK_EMBEDDER)
            GK_TRY(add_output(pass, gk_runtime_embedding(runtime, window), 0, err));
        for (size_t at = start; runtime->kind != GK_EMBEDDER && at < start + batch->lengths[window]; at++)
            if (batch->is_scored[at])
                GK_TRY(add_output(pass, gk_runtime_logits(runtime, at), batch->tokens[at + 1], err));
    }
    return 0;
}

/* The record is read in the order that it was written, so one function serves both. */
static bool transfer(const struct pass *pass, void *bytes, size_t size)
{
    return (pass->corpus ? fwrite(bytes, 1, size, pass->record) : fread(bytes, 1, size, pass->record)) ==
           size;
}

static bool transfer_batch(struct pass *pass)
{
    struct gk_batch *batch = &pass->runtime.batch;
    bool is_whole = transfer(pass, &batch->windows, sizeof batch->windows) &&
                    transfer(pass, &pass->checksum, sizeof pass->checksum) &&
                    transfer(pass, batch->lengths, batch->windows * sizeof *batch->lengths);

    for (uint32_t window = 0; is_whole && window < batch->windows; window++) {
        size_t start = (size_t)window * pass->runtime.context, count = batch->lengths[window];

        is_whole = transfer(pass, batch->tokens + start, count * sizeof *batch->tokens) &&
                   transfer(pass, batch->is_scored + start, count * sizeof *batch->is_scored);
    }
    return is_whole;
}

static bool transfer_outputs(struct pass *pass)
{
    bool is_whole = true;

    for (size_t i = 0; is_whole && i < pass->output_count; i++) {
        struct gk_prediction *prediction = pass->outputs[i].kept;

        if (pass->runtime.kind == GK_EMBEDDER)
            is_whole = transfer(pass, pass->outputs[i].kept, pass->runtime.width * sizeof(float));
        else
            is_whole = transfer(pass, prediction, offsetof(struct gk_prediction, kept)) &&
                       transfer(pass, prediction->kept, prediction->count * sizeof *prediction->kept);
    }
    return is_whole;
}

static float cosine_distance(const float *a, const float *b, uint32_t count)
{
    double ab = 0, aa = 0, bb = 0;

    for (uint32_t i = 0; i < count; i++) {
        ab += (double)a[i] * b[i];
        aa += (double)a[i] * a[i];
        bb += (double)b[i] * b[i];
    }
    return (float)fabs(1 - ab / sqrt(aa * bb));
}

/* The reference keeps its output, and any other model is compared with that. */
static int judge_output(void *context, size_t index, struct gk_error *err)
{
    const struct pass *pass = context;
    struct output *output = &pass->outputs[index];
    struct gk_sample *sample = &output->sample;
    uint32_t width = pass->runtime.width;

    if (pass->runtime.kind == GK_EMBEDDER) {
        if (pass->corpus)
            memcpy(output->kept, output->values, width * sizeof(float));
        sample->distance = cosine_distance(output->kept, output->values, width);
    } else {
        struct gk_softmax softmax = gk_softmax_of(output->values, width);
        struct gk_prediction *prediction = output->kept;

        if (pass->corpus)
            gk_keep_prediction(softmax, pass->done + index, prediction);
        else
            sample->distance = (float)gk_divergence(prediction, softmax);
        sample->surprise = -gk_log_probability(softmax, output->next_token);
        sample->has_same_top = softmax.top == prediction->top;
    }
    if (isfinite(sample->distance) && isfinite(sample->surprise))
        return 0;
    return gk_fail(err, GK_EREJECTED,
                   "%s: its outputs in llama.cpp are not finite; check it with gguf-verify",
                   pass->runtime.name);
}

static int judge_outputs(struct pass *pass, struct gk_error *err)
{
    return gk_parallel_for(pass->output_count, pass->runtime.threads, NULL, judge_output, pass, err);
}

static int record_batches(struct pass *pass, struct gk_windows *windows, struct gk_error *err)
{
    struct gk_reference_facts *facts = &pass->reference->facts;
    double surprise = 0;

    for (;;) {
        GK_TRY(gk_windows_next(windows, err));
        if (!pass->runtime.batch.windows)
            break;
        GK_TRY(run_batch(pass, err));
        GK_TRY(judge_outputs(pass, err));
        pass->checksum = checksum_tokens(&pass->runtime);
        if (!transfer_batch(pass) || !transfer_outputs(pass))
            return gk_fail_memory(err);
        for (size_t i = 0; i < pass->output_count; i++)
            surprise += pass->outputs[i].sample.surprise;
        pass->done += pass->output_count;
        gk_child_progress(pass->runtime.child, gk_windows_share(windows));
    }
    facts->tokens = windows->tokens;
    facts->samples = pass->done;
    facts->perplexity = exp(surprise / (double)pass->done);
    return fflush(pass->record) ? gk_fail_memory(err) : 0;
}

static void measure_room(const struct pass *pass)
{
    struct gk_reference_facts *facts = &pass->reference->facts;
    uint64_t weights = llama_model_size(pass->runtime.model), used;

    gk_runtime_gpu_memory(&pass->runtime, &facts->gpu_bytes, &used);
    facts->overhead_bytes = GK_MAX(used, weights + LEAST_OVERHEAD) - weights;
}

static int run_reference(struct gk_child *child, void *context, struct gk_error *err)
{
    struct pass *pass = context;
    struct gk_reference *reference = pass->reference;
    struct gk_runtime *runtime = &pass->runtime;
    struct gk_windows windows;

    GK_TRY(begin_pass(pass, child, "w", err));
    if (runtime->kind == GK_RERANKER)
        return gk_fail(err, GK_EUNSUPPORTED, "%s: is a reranker or a classifier, which cannot be scored",
                       runtime->name);
    gk_child_note(child, "device %s", runtime->device);
    reference->kind = runtime->kind;
    reference->width = runtime->width;
    reference->facts.is_embedding = runtime->kind == GK_EMBEDDER;
    reference->facts.context = runtime->context;
    memcpy(reference->facts.device, runtime->device, sizeof runtime->device);
    reference->vocabulary = llama_vocab_n_tokens(runtime->vocab);
    GK_TRY(gk_windows_open(&windows, runtime, pass->corpus, pass->options, true, err));
    GK_TRY(record_batches(pass, &windows, err));
    if (pass->options->gpu_layers == GK_AUTOMATIC)
        measure_room(pass);
    return 0;
}

static int refuse_vocabulary(const struct pass *pass, struct gk_error *err)
{
    return gk_fail(err, GK_EREJECTED, "%s: has another vocabulary than the reference", pass->runtime.name);
}

static int check_comparable(const struct pass *pass, struct gk_error *err)
{
    const struct gk_runtime *runtime = &pass->runtime;

    if (llama_vocab_n_tokens(runtime->vocab) != pass->reference->vocabulary)
        return refuse_vocabulary(pass, err);
    if (runtime->kind != pass->reference->kind || runtime->width != pass->reference->width)
        return gk_fail(err, GK_EREJECTED, "%s: has another kind of output than the reference", runtime->name);
    if (strcmp(runtime->device, pass->reference->facts.device) != 0)
        return gk_fail(err, GK_EDEVICE, "%s: the device that ran the reference is gone", runtime->name);
    return 0;
}

/* Failing to lock only costs time. */
static void lock_byte(const struct pass *pass, unsigned byte, short lock)
{
    fcntl(pass->reference->record, F_SETLKW, &(struct flock){ .l_type = lock, .l_start = byte, .l_len = 1 });
}

/* The first batch is mostly setting up, so it needs no turn. */
static int run_in_turn(struct pass *pass, struct gk_error *err)
{
    if (!pass->runtime.gpus[0] || !pass->done)
        return run_batch(pass, err);
    if (pass->number > RUNNING_AT_ONCE) {
        lock_byte(pass, pass->number - RUNNING_AT_ONCE, F_WRLCK);
        lock_byte(pass, pass->number - RUNNING_AT_ONCE, F_UNLCK);
    }
    lock_byte(pass, GPU_BYTE, F_WRLCK);

    int status = run_batch(pass, err);
    lock_byte(pass, GPU_BYTE, F_UNLCK);
    return status;
}

static int replay_batches(struct pass *pass, struct gk_error *err)
{
    uint64_t samples = pass->reference->facts.samples;

    while (pass->done < samples) {
        if (!transfer_batch(pass))
            return gk_fail_errno(err, "cannot read the reference's tokens");
        if (checksum_tokens(&pass->runtime) != pass->checksum)
            return refuse_vocabulary(pass, err);
        GK_TRY(run_in_turn(pass, err));
        if (!transfer_outputs(pass))
            return gk_fail_errno(err, "cannot read the reference's outputs");
        GK_TRY(judge_outputs(pass, err));
        for (size_t i = 0; i < pass->output_count; i++)
            pass->samples[pass->done++] = pass->outputs[i].sample;
        gk_child_progress(pass->runtime.child, (double)pass->done / (double)samples);
    }
    return 0;
}

static int run_other(struct gk_child *child, void *context, struct gk_error *err)
{
    struct pass *pass = context;

    lock_byte(pass, pass->number, F_WRLCK);
    GK_TRY(begin_pass(pass, child, "r", err));
    GK_TRY(check_comparable(pass, err));

    int status = replay_batches(pass, err);
    /* The result may have to wait until an earlier file has been heard. */
    lock_byte(pass, pass->number, F_UNLCK);
    return status;
}

static int await_reference(struct pass *pass, const struct gk_model *model, struct gk_error *err)
{
    int status = gk_runnable_open(&pass->runnable, model, pass->options->opening, pass->options->host, err);
    struct gk_errand errand = { pass->runnable.name, MEMORY_ADVICE, run_reference, pass };

    if (!status)
        status = gk_child_run(pass->options, errand, err);
    if (!status)
        status = gk_model_check_unchanged(model, err);
    gk_runnable_close(&pass->runnable);
    return status;
}

int gk_reference_run(const struct gk_eval_options *options, const struct gk_model *model,
                     struct gk_corpus *corpus, struct gk_reference **out, struct gk_error *err)
{
    struct pass pass = { .options = options, .corpus = corpus };

    pass.reference = gk_shared_alloc(sizeof *pass.reference);
    if (!pass.reference)
        return gk_fail_memory(err);
    pass.reference->record = memfd_create("reference", MFD_CLOEXEC);

    int status = pass.reference->record < 0 ? gk_fail_errno(err, "cannot keep the reference's outputs")
                                            : await_reference(&pass, model, err);
    if (status)
        gk_reference_free(pass.reference);
    else
        *out = pass.reference;
    return status;
}

const struct gk_reference_facts *gk_reference_facts(const struct gk_reference *reference)
{
    return &reference->facts;
}

void gk_reference_free(struct gk_reference *reference)
{
    if (reference && reference->record >= 0)
        close(reference->record);
    gk_shared_free(reference, sizeof *reference);
}

struct gk_scoring {
    struct gk_eval_options options; /* with the reference's context */
    const struct gk_model *model;
    struct pass pass;
    struct gk_child *child;
};

static size_t sample_bytes(const struct gk_reference *reference)
{
    return reference->facts.samples * sizeof(struct gk_sample);
}

static void free_scoring(struct gk_scoring *scoring)
{
    gk_runnable_close(&scoring->pass.runnable);
    gk_shared_free(scoring->pass.samples, sample_bytes(scoring->pass.reference));
    free(scoring);
}

int gk_scoring_begin(const struct gk_eval_options *options, struct gk_reference *reference,
                     const struct gk_model *model, struct gk_scoring **out, struct gk_error *err)
{
    struct gk_scoring *scoring = malloc(sizeof *scoring);

    if (!scoring)
        return gk_fail_memory(err);
    *scoring = (struct gk_scoring){ *options,
                                    model,
                                    { .options = &scoring->options,
                                      .reference = reference,
                                      .number = ++reference->passes,
                                      .samples = gk_shared_alloc(sample_bytes(reference)) },
                                    NULL };
    scoring->options.context = reference->facts.context;

    struct pass *pass = &scoring->pass;
    int status = gk_runnable_open(&pass->runnable, model, options->opening, options->host, err);
    if (!status && !pass->samples)
        status = gk_fail_memory(err);
    if (!status)
        status = gk_child_start((struct gk_errand){ pass->runnable.name, MEMORY_ADVICE, run_other, pass },
                                &scoring->child, err);
    if (status)
        free_scoring(scoring);
    else
        *out = scoring;
    return status;
}

int gk_scoring_end(struct gk_scoring *scoring, struct gk_score *out, struct gk_error *err)
{
    const struct gk_reference_facts *facts = &scoring->pass.reference->facts;
    int status = gk_child_await(&scoring->options, scoring->child, err);

    if (!status)
        status = gk_model_check_unchanged(scoring->model, err);
    if (!status)
        status = gk_summarize_samples(scoring->pass.samples, facts->samples,
                                      facts->is_embedding ? 1 : DEPENDENT_TOKENS, out, err);
    free_scoring(scoring);
    return status;
}

void gk_scoring_abandon(struct gk_scoring *scoring)
{
    gk_child_abandon(scoring->child);
    free_scoring(scoring);
}

bool gk_scoring_has_copy(const struct gk_scoring *scoring)
{
    bool has_copy = scoring->pass.runnable.copy;

    for (size_t i = 0; i < scoring->model->shard_count; i++)
        has_copy |= scoring->model->shards[i].input.is_private;
    return has_copy;
}
