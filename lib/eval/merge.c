/* Merging calibration files. Their moments add, so the vectors of two summaries, weighed by their files'
 * sums, together are a summary of both. Its leading eigenvectors then bring it back to the rank of one. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "eval/algebra.h"
#include "eval/destination.h"
#include "eval/eval.h"
#include "eval/parallel.h"
#include "format/imatrix/correlations.h"
#include "format/imatrix/sum.h"

/* Columns that are taken at a time, so that all the vectors' share of them stays in the cache. */
#define STRIP 256
#define LANES 16

struct job {
    const struct gk_eval_options *options;
    struct gk_imatrix_sum sum;
    struct gk_destination destination;
};

/* One summary, as the files are added. */
struct blend {
    size_t cols, rank, held;
    float *vectors;
    double *sums; /* of the squares that they stand for */
    float *part_sums, *row;
    double count;
};

static int find_part(const struct gk_imatrix *file, const char *name, const struct gk_imatrix_entry **part,
                     struct gk_correlations *out, struct gk_error *err)
{
    *part = gk_imatrix_find(file, gk_text_of(name));
    *out = (struct gk_correlations){ 0 };
    return *part ? gk_correlations_find(file, *part, out, err) : 0;
}

/* An entry shares another's summaries only if it does in every file that has any for either. */
static int check_sharing(const struct job *job, struct gk_calibration_entry *entry, struct gk_error *err)
{
    for (size_t i = 0; entry->same_input && i < job->sum.count; i++) {
        const struct gk_imatrix_entry *part, *other;
        struct gk_correlations own, others;

        GK_TRY(find_part(job->sum.files[i], entry->name, &part, &own, err));
        GK_TRY(find_part(job->sum.files[i], entry->same_input, &other, &others, err));
        if (own.vectors != others.vectors || (others.rank && others.owner != other))
            entry->same_input = NULL;
    }
    return 0;
}

static int plan_summaries(const struct job *job, struct gk_calibration_entry *entry, struct gk_error *err)
{
    for (size_t i = 0; i < job->sum.count; i++) {
        const struct gk_imatrix_entry *part;
        struct gk_correlations found;

        GK_TRY(find_part(job->sum.files[i], entry->name, &part, &found, err));
        if (!found.rank || !job->options->rank)
            continue;
        if (found.cols != entry->cols || (entry->rank && found.summaries != entry->summaries))
            return gk_fail(err, GK_EUSAGE,
                           "%s: tensor %s: its correlations have another shape than in the other files",
                           job->sum.files[i]->input.path, entry->name);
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

static float dot(const float *a, const float *b, size_t count)
{
    float lanes[LANES] = { 0 }, sum = 0;
    size_t i = 0;

    for (; i + LANES <= count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sum += a[i] * b[i];
    for (size_t lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

/* The first KEPT rows of MIXES say how much of each vector goes into a new one. STRIP has room for them. */
static void mix_vectors(const struct blend *blend, const float *mixes, size_t kept, float *restrict strip)
{
    for (size_t start = 0; start < blend->cols; start += STRIP) {
        size_t width = GK_MIN(blend->cols - start, STRIP);

        memset(strip, 0, kept * STRIP * sizeof *strip);
        for (size_t i = 0; i < kept; i++)
            for (size_t j = 0; j < blend->held; j++)
                for (size_t col = 0; col < width; col++)
                    strip[i * STRIP + col] +=
                        mixes[i * blend->held + j] * blend->vectors[j * blend->cols + start + col];
        for (size_t i = 0; i < kept; i++)
            memcpy(blend->vectors + i * blend->cols + start, strip + i * STRIP, width * sizeof *strip);
    }
}

static int reduce(struct blend *blend, struct gk_error *err)
{
    size_t held = blend->held, cols = blend->cols, kept = GK_MIN(held, blend->rank);
    float *products = calloc(held * held + kept * STRIP, sizeof *products);
    double *values = malloc(held * sizeof *values);
    int status = products && values ? 0 : gk_fail_memory(err);

    for (size_t start = 0; !status && start < cols; start += STRIP)
        for (size_t i = 0; i < held; i++)
            for (size_t j = 0; j <= i; j++)
                products[j * held + i] = products[i * held + j] +=
                    dot(blend->vectors + i * cols + start, blend->vectors + j * cols + start,
                        GK_MIN(cols - start, STRIP));
    if (!status)
        status = gk_diagonalize(products, held, values, err);
    if (!status)
        mix_vectors(blend, products, kept, products + held * held);
    blend->held = kept;
    free(products);
    free(values);
    return status;
}

/* The sums of squares of the COUNT inputs that a summary was made from. */
static int read_part_sums(const struct blend *blend, const struct gk_imatrix *file,
                          const struct gk_imatrix_entry *part, uint64_t first, uint64_t slices, float count,
                          struct gk_error *err)
{
    struct gk_reader reader = { 0 };
    double inputs = 0;
    int status = 0;

    memset(blend->part_sums, 0, blend->cols * sizeof *blend->part_sums);
    for (uint64_t slice = first; slice < first + slices; slice++)
        inputs += part->divisors[slice];
    for (uint64_t slice = first; !status && inputs > 0 && slice < first + slices; slice++) {
        status =
            gk_imatrix_read(file, part, slice * blend->cols, (uint32_t)blend->cols, &reader, blend->row, err);
        for (size_t col = 0; !status && col < blend->cols; col++)
            blend->part_sums[col] += blend->row[col] * (float)(count * part->divisors[slice] / inputs);
    }
    gk_reader_close(&reader);
    return status;
}

static int add_file(struct blend *blend, const struct gk_imatrix *file,
                    const struct gk_calibration_entry *entry, uint64_t summary, struct gk_error *err)
{
    const struct gk_imatrix_entry *part;
    struct gk_correlations found;
    size_t cols = blend->cols, before = blend->held;
    float count;

    GK_TRY(find_part(file, entry->name, &part, &found, err));
    if (!found.rank)
        return 0;

    float *vectors = realloc(blend->vectors, (before + found.rank) * cols * sizeof *vectors);
    if (!vectors)
        return gk_fail_memory(err);
    blend->vectors = vectors;
    blend->held += found.rank;
    GK_TRY(gk_correlations_read(file, &found, summary, vectors + before * cols, &count, err));
    GK_TRY(read_part_sums(blend, file, part, summary, entry->slices / entry->summaries, count, err));
    blend->count += count;
    for (size_t col = 0; col < cols; col++) {
        double total = blend->sums[col] + blend->part_sums[col],
               share = total > 0 ? blend->sums[col] / total : 0;

        blend->row[col] = (float)sqrt(share);
        blend->part_sums[col] = (float)sqrt(1 - share);
        blend->sums[col] = total;
    }
    for (size_t i = 0; i < blend->held; i++)
        for (size_t col = 0; col < cols; col++)
            vectors[i * cols + col] *= i < before ? blend->row[col] : blend->part_sums[col];
    if (before)
        return reduce(blend, err);
    blend->held = GK_MIN(blend->held, blend->rank);
    return 0;
}

static int merge_summary(const struct job *job, const struct gk_calibration_entry *entry, uint64_t summary,
                         struct gk_error *err)
{
    struct blend blend = { .cols = entry->cols,
                           .rank = entry->rank,
                           .sums = calloc(entry->cols, sizeof *blend.sums),
                           .part_sums = malloc(entry->cols * sizeof *blend.part_sums),
                           .row = malloc(entry->cols * sizeof *blend.row) };
    int status = blend.sums && blend.part_sums && blend.row ? 0 : gk_fail_memory(err);

    for (size_t i = 0; !status && i < job->sum.count; i++)
        status = add_file(&blend, job->sum.files[i], entry, summary, err);
    if (!status)
        status = gk_destination_put_summary(&job->destination, entry, summary, blend.vectors,
                                            (float)blend.count, err);
    free(blend.vectors);
    free(blend.sums);
    free(blend.part_sums);
    free(blend.row);
    return status;
}

static int merge_entry(void *context, size_t index, struct gk_error *err)
{
    const struct job *job = context;
    const struct gk_calibration_entry *entry = gk_calibration_entry(&job->sum.calibration, index);

    for (uint64_t summary = 0; summary < entry->summaries; summary++)
        GK_TRY(merge_summary(job, entry, summary, err));
    return 0;
}

static int put(void *output, uint64_t offset, const void *bytes, size_t size, struct gk_error *err)
{
    return gk_output_write(output, offset, bytes, size, err);
}

static uint64_t count_importances(const void *context, const char *name)
{
    const struct gk_imatrix_sum *sum = context;

    for (size_t i = 0; i < sum->count; i++) {
        const struct gk_imatrix_entry *entry = gk_imatrix_find(sum->files[i], gk_text_of(name));

        if (entry)
            return entry->values;
    }
    return 0;
}

static int merge(struct job *job, struct gk_error *err)
{
    struct gk_calibration *calibration = &job->sum.calibration;
    struct stat output;
    size_t count = 0;

    for (size_t i = 0; stat(job->destination.path, &output) == 0 && i < job->sum.count; i++)
        if (gk_input_is(&job->sum.files[i]->input, &output))
            return gk_fail(err, GK_EUSAGE, "%s: is an input; choose another name for the output",
                           job->destination.path);
    GK_TRY(gk_destination_open(&job->destination, err));
    for (; gk_calibration_entry(calibration, count); count++)
        GK_TRY(plan_summaries(job, gk_calibration_entry(calibration, count), err));
    GK_TRY(gk_calibration_lay_out(calibration, err));
    GK_TRY(gk_destination_begin(&job->destination, calibration, err));
    /* This also binds every entry, which the threads need. */
    GK_TRY(gk_imatrix_sum_write(&job->sum, put, job->destination.output, err));
    GK_TRY(gk_parallel_for(count, job->options->threads, job->options->host, merge_entry, job, err));
    for (size_t i = 0; i < job->sum.count; i++)
        GK_TRY(gk_imatrix_check_unchanged(job->sum.files[i], err));
    return gk_destination_publish(&job->destination, err);
}

int gk_merge_calibrations(const struct gk_eval_options *options, const char *const *paths, size_t count,
                          const char *output, struct gk_error *err)
{
    struct job job = { .options = options,
                       .destination = { output, options->force, { count_importances, &job.sum } } };
    int status = gk_imatrix_sum_open(&job.sum, paths, count, err);

    if (!status)
        status = merge(&job, err);
    gk_output_close(job.destination.output);
    gk_imatrix_sum_close(&job.sum);
    return status;
}
