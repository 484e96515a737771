#include "eval/blend.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "eval/algebra.h"
#include "format/imatrix/correlations.h"

/* Columns that are taken at a time, so that all the vectors' share of them stays in the cache. */
#define STRIP 256
#define LANES 16

/* One summary, as the files are added. */
struct blend {
    size_t cols, rank, held;
    float *vectors;
    double *sums; /* of the squares that they stand for */
    float *part_sums, *row;
    double count;
};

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
    const struct gk_imatrix_entry *part = gk_imatrix_find(file, gk_text_of(entry->name));
    struct gk_correlations found;
    size_t cols = blend->cols, before = blend->held;
    float count;

    GK_TRY(gk_correlations_find(file, part, &found, err));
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

int gk_blend_summary(const struct gk_imatrix *sum, const struct gk_calibration_entry *entry, uint64_t summary,
                     const struct gk_destination *destination, struct gk_error *err)
{
    struct blend blend = { .cols = entry->cols,
                           .rank = entry->rank,
                           .sums = calloc(entry->cols, sizeof *blend.sums),
                           .part_sums = malloc(entry->cols * sizeof *blend.part_sums),
                           .row = malloc(entry->cols * sizeof *blend.row) };
    int status = blend.sums && blend.part_sums && blend.row ? 0 : gk_fail_memory(err);

    for (size_t i = 0; !status && i < sum->part_count; i++)
        status = add_file(&blend, sum->parts[i], entry, summary, err);
    if (!status)
        status =
            gk_destination_put_summary(destination, entry, summary, blend.vectors, (float)blend.count, err);
    free(blend.vectors);
    free(blend.sums);
    free(blend.part_sums);
    free(blend.row);
    return status;
}
