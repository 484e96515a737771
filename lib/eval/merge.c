/* Merging calibration files and imatrices into one calibration file. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "eval/blend.h"
#include "eval/eval.h"
#include "eval/parallel.h"
#include "format/imatrix/correlations.h"
#include "format/imatrix/keys.h"
#include "format/imatrix/sum.h"
#include "model/model.h"

struct job {
    const struct gk_eval_options *options;
    struct gk_imatrix *sum;
    struct gk_calibration calibration; /* its entries are in step with the sum's */
    struct gk_destination destination;
};

/* So that a published file does not tell of its maker's machine. */
static int add_dataset(struct gk_calibration *calibration, struct gk_text path, struct gk_error *err)
{
    size_t start = path.size;

    while (start && path.bytes[start - 1] != '/' && path.bytes[start - 1] != '\\')
        start--;
    if (start == path.size)
        return 0;
    return gk_keep_string(&calibration->datasets, strndup(path.bytes + start, path.size - start), err);
}

static int add_unreached(struct job *job, struct gk_text name, struct gk_error *err)
{
    const char *listed;

    if (gk_imatrix_find(job->sum, name))
        return 0;
    for (size_t i = 0; (listed = gk_string_at(&job->calibration.unreached, i)); i++)
        if (gk_text_is(name, listed))
            return 0;
    return gk_keep_string(&job->calibration.unreached, strndup(name.bytes, name.size), err);
}

static struct gk_array find_array(const struct gk_imatrix *file, const char *name)
{
    const struct gk_key *key = gk_model_find_key(file->gguf, name);
    struct gk_array array;

    return key && gk_value_array(key->value, &array) ? array : (struct gk_array){ 0 };
}

static bool next_text(struct gk_array *array, struct gk_text *out)
{
    struct gk_value element;

    return gk_array_next(array, &element) && gk_value_text(element, out);
}

static int add_provenance(struct job *job, const struct gk_imatrix *file, struct gk_error *err)
{
    struct gk_calibration *calibration = &job->calibration;
    uint64_t chunk_size = GK_LEGACY_CHUNK_SIZE;
    struct gk_text name = { (const char *)file->dataset.bytes, file->dataset.size };

    if (file->gguf)
        gk_metadata_unsigned(gk_model_metadata(file->gguf), GK_KEY_CHUNK_SIZE, &chunk_size);
    calibration->chunk_size = (uint32_t)GK_MIN(GK_MAX(calibration->chunk_size, chunk_size), UINT32_MAX);
    if (!file->gguf)
        return add_dataset(calibration, name, err);
    for (struct gk_array array = find_array(file, GK_KEY_DATASETS); next_text(&array, &name);)
        GK_TRY(add_dataset(calibration, name, err));
    for (struct gk_array array = find_array(file, GK_KEY_UNREACHED); next_text(&array, &name);)
        GK_TRY(add_unreached(job, name, err));
    return 0;
}

static int find_part(const struct gk_imatrix *file, const char *name, const struct gk_imatrix_entry **part,
                     struct gk_correlations *out, struct gk_error *err)
{
    *part = gk_imatrix_find(file, gk_text_of(name));
    return gk_correlations_find(file, *part, out, err);
}

/* An entry shares another's summaries only if it does in every file that has any for either. */
static int check_sharing(const struct job *job, struct gk_calibration_entry *entry, struct gk_error *err)
{
    for (size_t i = 0; entry->same_input && i < job->sum->part_count; i++) {
        const struct gk_imatrix_entry *part, *other;
        struct gk_correlations own, others;

        GK_TRY(find_part(job->sum->parts[i], entry->name, &part, &own, err));
        GK_TRY(find_part(job->sum->parts[i], entry->same_input, &other, &others, err));
        if (own.vectors != others.vectors || (others.rank && others.owner != other))
            entry->same_input = NULL;
    }
    return 0;
}

static int plan_summaries(const struct job *job, struct gk_calibration_entry *entry, struct gk_error *err)
{
    for (size_t i = 0; i < job->sum->part_count; i++) {
        const struct gk_imatrix_entry *part;
        struct gk_correlations found;

        GK_TRY(find_part(job->sum->parts[i], entry->name, &part, &found, err));
        if (!found.rank || !job->options->rank)
            continue;
        if (found.cols != entry->cols || (entry->rank && found.summaries != entry->summaries))
            return gk_fail(err, GK_EUSAGE,
                           "%s: tensor %s: its correlations have another shape than in the other files",
                           job->sum->parts[i]->input.path, entry->name);
        entry->same_input = found.owner == part ? NULL : found.owner->name.bytes;
        entry->rank = GK_MAX(entry->rank, found.rank);
        entry->summaries = found.summaries;
    }
    GK_TRY(check_sharing(job, entry, err));
    if (job->options->rank != GK_AUTOMATIC)
        entry->rank = GK_MIN(entry->rank, (uint32_t)job->options->rank);
    if (entry->same_input)
        entry->rank = 0, entry->summaries = 0;
    return 0;
}

static int lay_out(struct job *job, struct gk_error *err)
{
    struct gk_imatrix *sum = job->sum;

    for (size_t i = 0; i < sum->part_count; i++)
        GK_TRY(add_provenance(job, sum->parts[i], err));
    gk_buffer_append(&job->calibration.digests, sum->digests.bytes, sum->digests.size);
    job->calibration.chunks = sum->chunks;
    for (struct gk_imatrix_entry *summed = sum->entries; summed < sum->entries + sum->entry_count; summed++) {
        struct gk_calibration_entry entry = { .name = summed->name.bytes,
                                              .cols = summed->values / summed->counts,
                                              .slices = summed->counts };

        if (entry.cols > INT32_MAX)
            return gk_fail(err, GK_ELIMIT, "tensor %s: has too many importances in a row", entry.name);
        GK_TRY(gk_imatrix_bind(sum, summed, entry.cols, err));
        GK_TRY(plan_summaries(job, &entry, err));
        gk_buffer_append(&job->calibration.entries, &entry, sizeof entry);
    }
    return gk_calibration_lay_out(&job->calibration, err);
}

/* ROW has a place for each column. */
static int write_sums(const struct job *job, size_t index, float *row, struct gk_reader *reader,
                      struct gk_error *err)
{
    const struct gk_calibration_entry *entry = gk_calibration_entry(&job->calibration, index);
    const struct gk_imatrix_entry *summed = &job->sum->entries[index];
    size_t bytes = entry->cols * sizeof *row;

    for (uint64_t slice = 0; slice < entry->slices; slice++) {
        GK_TRY(
            gk_imatrix_read(job->sum, summed, slice * entry->cols, (uint32_t)entry->cols, reader, row, err));
        for (uint64_t col = 0; col < entry->cols; col++) {
            row[col] *= summed->divisors[slice];
            if (!isfinite(row[col]))
                return gk_fail(err, GK_EVALUE, "tensor %s: its importances are too large to be added",
                               entry->name);
        }
        GK_TRY(gk_output_write(job->destination.output, entry->sums_at + slice * bytes, row, bytes, err));
    }
    return gk_output_write(job->destination.output, entry->counts_at, summed->divisors,
                           entry->slices * sizeof *summed->divisors, err);
}

static int merge_entry(void *context, size_t index, struct gk_error *err)
{
    const struct job *job = context;
    const struct gk_calibration_entry *entry = gk_calibration_entry(&job->calibration, index);
    struct gk_reader reader = { 0 };
    float *row = malloc(entry->cols * sizeof *row);
    int status = row ? write_sums(job, index, row, &reader, err) : gk_fail_memory(err);

    gk_reader_close(&reader);
    free(row);
    for (uint64_t summary = 0; !status && summary < entry->summaries; summary++)
        status = gk_blend_summary(job->sum, entry, summary, &job->destination, err);
    return status;
}

static uint64_t count_importances(const void *sum, const char *name)
{
    const struct gk_imatrix_entry *entry = gk_imatrix_find(sum, gk_text_of(name));

    return entry ? entry->values : 0;
}

static int merge(struct job *job, struct gk_error *err)
{
    struct stat output;

    if (stat(job->destination.path, &output) == 0 && gk_imatrix_has_file(job->sum, &output))
        return gk_fail(err, GK_EUSAGE, "%s: is an input; choose another name for the output",
                       job->destination.path);
    GK_TRY(gk_destination_open(&job->destination, err));
    GK_TRY(lay_out(job, err));
    GK_TRY(gk_destination_begin(&job->destination, &job->calibration, err));
    GK_TRY(gk_parallel_for(job->sum->entry_count, job->options->threads, job->options->host, merge_entry, job,
                           err));
    GK_TRY(gk_imatrix_check_unchanged(job->sum, err));
    return gk_destination_publish(&job->destination, err);
}

int gk_merge_calibrations(const struct gk_eval_options *options, const char *const *paths, size_t count,
                          const char *output, struct gk_error *err)
{
    struct job job = { .options = options };

    GK_TRY(gk_imatrix_open_sum(paths, count, &job.sum, err));
    job.destination = (struct gk_destination){ .path = output,
                                               .force = options->force,
                                               .calibrated = { count_importances, job.sum } };

    int status = merge(&job, err);
    gk_output_close(job.destination.output);
    gk_calibration_free(&job.calibration);
    gk_imatrix_close(job.sum);
    return status;
}
