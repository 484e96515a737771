#include "format/imatrix/damping.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "codec/types.h"
#include "format/imatrix/correlations.h"

/* A column's diagonal gets this share of its own importance and of the median one, and as much more as there
 * are columns for each input. So chance correlations in a short text count for little, and a column that the
 * text hardly used does not take errors larger than its weights. */
#define LEAST_DAMPING 0.2

/* Those that one of the files has for the entry, if they fit it. */
static int find_in_file(const struct gk_imatrix *file, const struct gk_imatrix_entry *entry,
                        struct gk_correlations *out, struct gk_error *err)
{
    GK_TRY(gk_correlations_find(file, gk_imatrix_find(file, entry->name), out, err));
    if (out->cols != entry->cols)
        *out = (struct gk_correlations){ 0 };
    return 0;
}

int gk_find_correlated(const struct gk_imatrix *imatrix, const struct gk_imatrix_entry *entry,
                       struct gk_correlated_entry *out, struct gk_error *err)
{
    struct gk_imatrix_entry *owner = NULL;
    struct gk_correlations found;
    uint64_t rank = 0;

    *out = (struct gk_correlated_entry){ 0 };
    if (!entry || entry->cols % GK_STEP || entry->cols > GK_ROW_PIECE)
        return 0;
    for (size_t i = 0; gk_imatrix_file(imatrix, i); i++) {
        GK_TRY(find_in_file(gk_imatrix_file(imatrix, i), entry, &found, err));
        rank += found.rank;
        if (found.rank && !owner)
            owner = gk_imatrix_find(imatrix, found.owner->name);
    }
    if (!rank)
        return 0;
    if (owner && owner->values == entry->values && owner->values == entry->cols) {
        GK_TRY(gk_imatrix_bind(imatrix, owner, entry->cols, err));
        entry = owner;
    }
    rank = GK_MIN(gk_round_up(rank, GK_STEP), GK_MIN(entry->cols, GK_MOST_USED_RANK));
    *out = (struct gk_correlated_entry){ imatrix, entry, (uint32_t)rank };
    return 0;
}

/* Moments add, so the files' vectors stand side by side, each times the root of its count of inputs. The
 * strongest come first, so those are kept that there is room for. */
static int read_vectors(struct gk_correlated_entry source, uint64_t slice, float *vectors, double *inputs,
                        struct gk_error *err)
{
    size_t cols = source.entry->cols, all = 0, held = 0;
    const struct gk_imatrix *file;
    struct gk_correlations found;

    for (size_t i = 0; (file = gk_imatrix_file(source.imatrix, i)); i++) {
        GK_TRY(find_in_file(file, source.entry, &found, err));
        all += found.rank;
    }
    for (size_t i = 0; (file = gk_imatrix_file(source.imatrix, i)); i++) {
        float *own = vectors + held * cols, count;

        GK_TRY(find_in_file(file, source.entry, &found, err));
        found.rank = (uint32_t)(found.rank * (size_t)source.rank / GK_MAX(all, source.rank));
        if (!found.rank)
            continue;
        GK_TRY(gk_correlations_read(file, &found, slice % found.summaries, own, &count, err));
        for (size_t at = 0; at < found.rank * cols; at++)
            own[at] *= sqrtf(count);
        held += found.rank;
        *inputs += count;
    }
    memset(vectors + held * cols, 0, (source.rank - held) * cols * sizeof *vectors);
    return 0;
}

static int by_value(const void *a, const void *b)
{
    return GK_COMPARE(*(const float *)a, *(const float *)b);
}

/* Scales the importances to a largest of 1, and returns the median of those above 0. SPARE has room for all.
 */
static float find_median(float *importance, size_t cols, float *spare)
{
    float largest = 0;
    size_t active = 0;

    for (size_t col = 0; col < cols; col++)
        largest = fmaxf(largest, importance[col]);
    for (size_t col = 0; col < cols; col++)
        if (importance[col] > 0)
            spare[active++] = importance[col] /= largest;
    qsort(spare, active, sizeof *spare, by_value);
    return active ? fmaxf(spare[active / 2], 0x1p-30f) : 1;
}

/* The vectors become those of the moments, and the diagonal gets what they leave. SCALES has room for a
 * vector. */
static void damp(const struct gk_damped_moments *moments, size_t cols, size_t rank, double inputs,
                 float *scales)
{
    float median = find_median(moments->importance, cols, scales), *explained = moments->diagonal;
    float damping = (float)(LEAST_DAMPING + (double)cols / fmax(inputs, 1));

    for (size_t t = 0; t < rank; t++)
        for (size_t col = 0; col < cols; col++)
            explained[col] += moments->vectors[t * cols + col] * moments->vectors[t * cols + col];
    for (size_t col = 0; col < cols; col++) {
        float importance = moments->importance[col], whole = fmaxf((float)fmax(inputs, 1), explained[col]);

        scales[col] = sqrtf(importance / whole);
        moments->diagonal[col] = importance * (1 - explained[col] / whole) + damping * (importance + median);
    }
    for (size_t t = 0; t < rank; t++)
        for (size_t col = 0; col < cols; col++)
            moments->vectors[t * cols + col] *= scales[col];
}

int gk_read_damped_moments(struct gk_correlated_entry source, uint64_t slice, float *vectors,
                           struct gk_damped_moments *out, struct gk_error *err)
{
    size_t cols = source.entry->cols;
    float *room = calloc(3 * cols, sizeof *room);
    struct gk_reader reader = { 0 };
    double inputs = 0;

    if (!room)
        return gk_fail_memory(err);
    *out = (struct gk_damped_moments){ room, room + cols, vectors };

    int status =
        gk_imatrix_read(source.imatrix, source.entry, slice * cols, (uint32_t)cols, &reader, room, err);
    gk_reader_close(&reader);
    if (!status)
        status = read_vectors(source, slice, out->vectors, &inputs, err);
    if (status)
        free(room);
    else
        damp(out, cols, source.rank, inputs, room + 2 * cols);
    return status;
}

int gk_estimate_cancelled(struct gk_correlated_entry source, uint64_t slice, double *out,
                          struct gk_error *err)
{
    const struct gk_imatrix *file;
    double explained = 0, inputs = 0;

    for (size_t i = 0; source.rank && (file = gk_imatrix_file(source.imatrix, i)); i++) {
        struct gk_correlations found;
        double share;
        float count;

        GK_TRY(find_in_file(file, source.entry, &found, err));
        if (!found.rank)
            continue;
        GK_TRY(gk_correlations_explain(file, &found, slice % found.summaries, &share, &count, err));
        explained += share * count;
        inputs += count;
    }
    /* A short text is damped more, and so cancels less. */
    *out = explained > 0 ? explained / (inputs + (double)source.entry->cols / (1 + LEAST_DAMPING)) : 0;
    return 0;
}
