/* Calibrating: a child runs the text past a collector, and writes the file, which the caller then names. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "base/util.h"
#include "eval/collector.h"
#include "eval/destination.h"
#include "eval/parallel.h"
#include "eval/summary.h"
#include "eval/windows.h"
#include "io/space.h"
#include "model/model.h"

#define MEMORY_ADVICE "--context or --rank, or on a GPU --gpu-layers"

/* The bases are refined whenever the text so far has grown by this factor. */
#define REFINING_GROWTH 2

/* With fewer inputs for each column, chance correlations are as strong as most of those that are kept. */
#define WANTED_INPUTS_A_COLUMN 8

/* Each holds a whole summary. */
#define MOST_WRITERS 8

struct job {
    const struct gk_eval_options *options;
    struct gk_corpus *corpus;
    struct gk_runnable runnable;
    struct gk_destination destination;

    struct gk_runtime runtime;
    struct gk_windows windows;
    struct gk_collector collector;
    struct gk_calibration calibration;
    pthread_mutex_t device_lock; /* for the threads that write the file */
};

static struct gk_moments *const *all_moments(const struct job *job, size_t *count)
{
    *count = job->collector.moments.size / sizeof(void *);
    return (struct gk_moments *const *)job->collector.moments.bytes;
}

/* After one batch the size is known, so a full disk need not cost the whole run. */
static int check_space(struct job *job, struct gk_error *err)
{
    struct gk_output *output = job->destination.output;

    for (size_t i = 0; i < job->collector.weight_count; i++) {
        const struct gk_weight *weight = &job->collector.weights[i];
        const struct gk_moments *sums = weight->importances, *vectors = weight->correlations;

        if (sums)
            output->least_bytes += (uint64_t)(sums->cols * sums->slices) * sizeof(float);
        if (vectors && vectors->name == weight->tensor->name.bytes)
            output->least_bytes +=
                (uint64_t)(vectors->cols * vectors->rank * vectors->slices) * sizeof(uint16_t);
    }
    return gk_check_space(&output, 1, err);
}

static int run_text(struct job *job, struct gk_error *err)
{
    struct gk_moments *const *moments;
    size_t count;

    for (uint64_t refined = 0;; job->collector.batch++) {
        uint64_t done = job->windows.tokens;

        GK_TRY(gk_windows_next(&job->windows, err));
        moments = all_moments(job, &count);
        if (!job->runtime.batch.windows)
            return gk_summarize(moments, count, job->runtime.threads, err);
        if (done && done >= REFINING_GROWTH * refined) {
            GK_TRY(gk_refine_bases(moments, count, job->runtime.threads, err));
            refined = done;
        }

        int status = gk_runtime_run(&job->runtime, true, err);
        if (job->collector.failure.status) {
            *err = job->collector.failure;
            return (int)err->status;
        }
        GK_TRY(status);
        if (!job->collector.batch)
            GK_TRY(check_space(job, err));
        gk_child_progress(job->runtime.child, gk_windows_share(&job->windows));
    }
}

static void warn_of_little_text(const struct job *job)
{
    size_t count;
    struct gk_moments *const *all = all_moments(job, &count);
    double tokens = (double)job->windows.tokens, wanted = 0;

    for (size_t i = 0; i < count; i++) {
        double inputs = 0;

        for (int64_t slice = 0; slice < all[i]->slices; slice++)
            inputs += (double)all[i]->counts[slice] / (double)all[i]->slices;
        /* Importances alone need only about one. A matrix that reads one token a window does not decide. */
        if (inputs * (double)all[i]->slices >= tokens / 4)
            wanted = fmax(wanted, (all[i]->rank ? WANTED_INPUTS_A_COLUMN : 1) * (double)all[i]->cols *
                                      tokens / inputs);
    }
    if (tokens + 0.5 < wanted)
        gk_child_warn(
            job->runtime.child,
            "%.0f tokens are too few for this model, which needs %.0f; give it %.1f times as much text",
            tokens, ceil(wanted), ceil(10 * wanted / tokens) / 10);
}

static bool is_unreached(const struct gk_weight *weight)
{
    const struct gk_tensor *tensor = weight->tensor;

    return !weight->has_other_use && tensor->shape[0] > 1 && tensor->shape[1] > 1 &&
           gk_text_ends_with(tensor->name, ".weight");
}

/* Correlations are stored with the weight that they are named after. */
static struct gk_calibration_entry entry_of(const struct gk_weight *weight)
{
    const struct gk_moments *correlations = weight->correlations;
    struct gk_calibration_entry entry = { .name = weight->tensor->name.bytes,
                                          .cols = (uint64_t)weight->importances->cols,
                                          .slices = (uint64_t)weight->importances->slices };

    if (correlations && correlations->name != entry.name) {
        entry.same_input = correlations->name;
    } else if (correlations) {
        entry.rank = (uint32_t)correlations->rank;
        entry.summaries = (uint64_t)correlations->slices;
    }
    return entry;
}

static int lay_out(struct job *job, struct gk_error *err)
{
    struct gk_calibration *calibration = &job->calibration;

    for (size_t i = 0; i < job->collector.weight_count; i++) {
        const struct gk_weight *weight = &job->collector.weights[i];

        if (weight->importances) {
            struct gk_calibration_entry entry = entry_of(weight);

            gk_buffer_append(&calibration->entries, &entry, sizeof entry);
        } else if (is_unreached(weight)) {
            GK_TRY(gk_keep_string(&calibration->unreached, strdup(weight->tensor->name.bytes), err));
        }
    }
    if (!calibration->entries.size)
        return gk_fail(err, GK_EUNSUPPORTED, "%s: llama.cpp multiplied by none of its tensors",
                       job->runtime.name);
    /* Texts take turns, so under --tokens the last may have had none. */
    for (size_t i = 0; i < GK_MIN(job->corpus->count, job->windows.count); i++) {
        GK_TRY(
            gk_keep_string(&calibration->datasets, strdup(gk_base_name(job->corpus->readers[i].path)), err));
        gk_buffer_append(&calibration->digests, " ", i > 0);
        gk_buffer_append(&calibration->digests, job->corpus->readers[i].digest, GK_SHA256_SIZE - 1);
    }
    calibration->chunks = (uint32_t)GK_MIN(job->windows.count, UINT32_MAX);
    calibration->chunk_size = job->runtime.context;
    return gk_calibration_lay_out(calibration, err);
}

/* ROOM has a place for every number of a summary, and for every importance. */
static int write_entry(struct job *job, const struct gk_weight *weight,
                       const struct gk_calibration_entry *entry, float *room, struct gk_error *err)
{
    size_t values = entry->cols * entry->slices, bytes = entry->cols * entry->rank * sizeof *room;

    for (size_t i = 0; i < values; i++)
        room[i] = (float)weight->importances->sums[i];
    GK_TRY(gk_output_write(job->destination.output, entry->sums_at, room, values * sizeof *room, err));
    for (size_t slice = 0; slice < entry->slices; slice++)
        room[slice] = (float)weight->importances->counts[slice];
    GK_TRY(
        gk_output_write(job->destination.output, entry->counts_at, room, entry->slices * sizeof *room, err));
    for (size_t summary = 0; summary < entry->summaries; summary++) {
        pthread_mutex_lock(&job->device_lock);
        ggml_backend_tensor_get(weight->correlations->sketch, room, summary * bytes, bytes);
        pthread_mutex_unlock(&job->device_lock);
        GK_TRY(gk_destination_put_summary(&job->destination, entry, summary, room,
                                          (float)weight->correlations->counts[summary], err));
    }
    return 0;
}

static int write_entry_at(void *context, size_t index, struct gk_error *err)
{
    struct job *job = context;
    const struct gk_calibration_entry *entry = gk_calibration_entry(&job->calibration, index);
    const struct gk_weight *weight = job->collector.weights;

    while (weight->tensor->name.bytes != entry->name)
        weight++;

    float *room = malloc(entry->cols * GK_MAX(entry->slices, entry->rank) * sizeof *room);
    int status = room ? write_entry(job, weight, entry, room, err) : gk_fail_memory(err);
    free(room);
    return status;
}

static int write_file(struct job *job, struct gk_error *err)
{
    GK_TRY(lay_out(job, err));
    GK_TRY(gk_destination_begin(&job->destination, &job->calibration, err));
    return gk_parallel_for(job->calibration.entries.size / sizeof(struct gk_calibration_entry),
                           GK_MIN(job->runtime.threads, MOST_WRITERS), NULL, write_entry_at, job, err);
}

static int calibrate(struct gk_child *child, void *context, struct gk_error *err)
{
    struct job *job = context;

    GK_TRY(gk_collector_open(&job->collector, child, job->options, job->runnable.model, err));
    GK_TRY(gk_runtime_load(&job->runtime, child, job->options, &job->runnable, err));
    GK_TRY(gk_runtime_start(&job->runtime, gk_collector_watch, &job->collector, err));
    gk_child_note(child, "device %s", job->runtime.device);
    GK_TRY(gk_windows_open(&job->windows, &job->runtime, job->corpus, job->options, false, err));
    GK_TRY(run_text(job, err));
    warn_of_little_text(job);
    return write_file(job, err);
}

static uint64_t count_importances(const void *model, const char *name)
{
    const struct gk_tensor *tensor = gk_model_find_tensor(model, name);

    return tensor ? tensor->shape[0] * tensor->shape[2] : 0;
}

static int run_job(struct job *job, const struct gk_model *model, struct gk_error *err)
{
    int status = gk_runnable_open(&job->runnable, model, job->options->opening, job->options->host, err);

    if (!status)
        status = gk_child_run(job->options,
                              (struct gk_errand){ job->runnable.name, MEMORY_ADVICE, calibrate, job }, err);
    gk_runnable_close(&job->runnable);
    GK_TRY(status);
    GK_TRY(gk_model_check_unchanged(model, err));
    return gk_destination_publish(&job->destination, err);
}

int gk_calibrate(const struct gk_eval_options *options, const struct gk_model *model,
                 struct gk_corpus *corpus, const char *output, struct gk_error *err)
{
    struct job job = { .options = options,
                       .corpus = corpus,
                       .device_lock = PTHREAD_MUTEX_INITIALIZER,
                       .destination = { output, options->force, { count_importances, model } } };

    if (gk_model_has_file(model, output) || gk_corpus_has_file(corpus, output))
        return gk_fail(err, GK_EUSAGE, "%s: is an input; choose another name for the output", output);

    int status = gk_destination_open(&job.destination, err);
    if (!status)
        status = run_job(&job, model, err);
    gk_output_close(job.destination.output);
    return status;
}
