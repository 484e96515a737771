#include "format/imatrix/sum.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/imatrix/keys.h"
#include "model/model.h"

/* A legacy file counts chunks and does not say how long they were. This is llama-imatrix's default. */
#define LEGACY_CHUNK_SIZE 512

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct gk_calibration_entry *)a)->name,
                  ((const struct gk_calibration_entry *)b)->name);
}

/* A file may have a stack's importances as one long row, so the finest division is kept. */
static int unite(const struct gk_imatrix_sum *sum, struct gk_calibration_entry *entry, struct gk_error *err)
{
    const struct gk_imatrix *first = NULL;
    uint64_t values = 0;

    entry->slices = 1;
    for (size_t i = 0; i < sum->count; i++) {
        const struct gk_imatrix_entry *part = gk_imatrix_find(sum->files[i], gk_text_of(entry->name));

        if (!part)
            continue;
        if (first && (part->values != values ||
                      (part->counts > 1 && entry->slices > 1 && part->counts != entry->slices)))
            return gk_fail(err, GK_EUSAGE,
                           "%s: tensor %s: has another shape than in %s; merge only imatrices of one model",
                           sum->files[i]->input.path, entry->name, first->input.path);
        first = sum->files[i];
        values = part->values;
        entry->slices = GK_MAX(entry->slices, part->counts);
    }
    entry->cols = values / entry->slices;
    return entry->cols <= UINT32_MAX
               ? 0
               : gk_fail(err, GK_ELIMIT, "tensor %s: has too many importances", entry->name);
}

static int list_entries(struct gk_imatrix_sum *sum, struct gk_error *err)
{
    struct gk_buffer *list = &sum->calibration.entries;
    size_t kept = 0;

    for (size_t i = 0; i < sum->count; i++)
        for (size_t j = 0; j < sum->files[i]->entry_count; j++)
            gk_buffer_append(list,
                             &(struct gk_calibration_entry){ .name = sum->files[i]->entries[j].name.bytes },
                             sizeof(struct gk_calibration_entry));
    if (list->failed)
        return gk_fail_memory(err);

    struct gk_calibration_entry *entries = (struct gk_calibration_entry *)list->bytes;
    size_t count = list->size / sizeof *entries;
    qsort(entries, count, sizeof *entries, by_name);
    for (size_t i = 0; i < count; i++)
        if (!kept || by_name(&entries[kept - 1], &entries[i]) != 0)
            entries[kept++] = entries[i];
    list->size = kept * sizeof *entries;
    for (size_t i = 0; i < kept; i++)
        GK_TRY(unite(sum, &entries[i], err));
    return 0;
}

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

static int add_unreached(struct gk_imatrix_sum *sum, struct gk_text name, struct gk_error *err)
{
    const char *listed;

    for (size_t i = 0; i < sum->count; i++)
        if (gk_imatrix_find(sum->files[i], name))
            return 0;
    for (size_t i = 0; (listed = gk_string_at(&sum->calibration.unreached, i)); i++)
        if (gk_text_is(name, listed))
            return 0;
    return gk_keep_string(&sum->calibration.unreached, strndup(name.bytes, name.size), err);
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

static int add_provenance(struct gk_imatrix_sum *sum, const struct gk_imatrix *file, struct gk_error *err)
{
    struct gk_calibration *calibration = &sum->calibration;
    uint64_t chunk_size = LEGACY_CHUNK_SIZE;
    struct gk_text name;

    if (file->gguf)
        gk_metadata_unsigned(gk_model_metadata(file->gguf), GK_KEY_CHUNK_SIZE, &chunk_size);
    calibration->chunk_size = (uint32_t)GK_MIN(GK_MAX(calibration->chunk_size, chunk_size), UINT32_MAX);
    calibration->chunks += GK_MIN(file->chunks, UINT32_MAX - calibration->chunks);
    if (!file->gguf)
        return add_dataset(calibration,
                           (struct gk_text){ (const char *)file->dataset.bytes, file->dataset.size }, err);
    gk_calibration_add_digests(calibration,
                               gk_metadata_text(gk_model_metadata(file->gguf), GK_KEY_TEXT_DIGESTS));
    for (struct gk_array array = find_array(file, GK_KEY_DATASETS); next_text(&array, &name);)
        GK_TRY(add_dataset(calibration, name, err));
    for (struct gk_array array = find_array(file, GK_KEY_UNREACHED); next_text(&array, &name);)
        GK_TRY(add_unreached(sum, name, err));
    return 0;
}

int gk_imatrix_sum_open(struct gk_imatrix_sum *sum, const char *const *paths, size_t count,
                        struct gk_error *err)
{
    *sum = (struct gk_imatrix_sum){ .files = calloc(count, sizeof(void *)) };
    if (!sum->files)
        return gk_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        GK_TRY(gk_imatrix_open(paths[i], &sum->files[i], err));
        sum->count++;

        const struct gk_input *input = &sum->files[i]->input;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (sum->files[earlier]->input.device == input->device &&
                sum->files[earlier]->input.inode == input->inode)
                return gk_fail(err, GK_EUSAGE, "%s: is given twice, and would count double; keep one",
                               paths[i]);
    }
    for (size_t i = 0; i < count; i++)
        GK_TRY(add_provenance(sum, sum->files[i], err));
    return list_entries(sum, err);
}

void gk_imatrix_sum_close(struct gk_imatrix_sum *sum)
{
    gk_calibration_free(&sum->calibration);
    for (size_t i = 0; i < sum->count; i++)
        gk_imatrix_close(sum->files[i]);
    free(sum->files);
}

/* One slice of one entry. */
struct tally {
    const struct gk_calibration_entry *entry;
    uint64_t slice;
    float *row;
    double *sums, *tokens; /* for each column */
    double count;
};

static int add_file(struct tally *tally, const struct gk_imatrix *file, struct gk_error *err)
{
    struct gk_imatrix_entry *part = gk_imatrix_find(file, gk_text_of(tally->entry->name));
    uint64_t cols = tally->entry->cols;
    struct gk_reader reader = { 0 };

    if (!part)
        return 0;
    GK_TRY(gk_imatrix_bind(file, part, cols, err));

    int status = gk_imatrix_read(file, part, tally->slice * cols, (uint32_t)cols, &reader, tally->row, err);
    gk_reader_close(&reader);
    GK_TRY(status);

    double tokens = (double)part->divisors[tally->slice] * (file->legacy ? LEGACY_CHUNK_SIZE : 1);
    tally->count += tokens;
    for (uint64_t col = 0; col < cols; col++) {
        /* A legacy file has ones for an expert that no token reached, and may not show where that starts. */
        if (file->legacy && tally->row[col] == 1)
            continue;
        tally->sums[col] += tokens * tally->row[col];
        tally->tokens[col] += tokens;
    }
    return 0;
}

static int write_slice(const struct gk_imatrix_sum *sum, struct tally *tally, gk_put_fn *put, void *context,
                       struct gk_error *err)
{
    const struct gk_calibration_entry *entry = tally->entry;
    size_t row_bytes = entry->cols * sizeof *tally->row;

    memset(tally->sums, 0, 2 * entry->cols * sizeof *tally->sums);
    tally->count = 0;
    for (size_t i = 0; i < sum->count; i++)
        GK_TRY(add_file(tally, sum->files[i], err));
    for (uint64_t col = 0; col < entry->cols; col++) {
        tally->row[col] =
            (float)(tally->count * (tally->tokens[col] > 0 ? tally->sums[col] / tally->tokens[col] : 1));
        if (!isfinite(tally->row[col]))
            return gk_fail(err, GK_EVALUE, "tensor %s: its importances are too large to be added",
                           entry->name);
    }
    GK_TRY(put(context, entry->sums_at + tally->slice * row_bytes, tally->row, row_bytes, err));
    return put(context, entry->counts_at + tally->slice * sizeof(float), &(float){ (float)tally->count },
               sizeof(float), err);
}

static int write_entry(const struct gk_imatrix_sum *sum, const struct gk_calibration_entry *entry,
                       gk_put_fn *put, void *context, struct gk_error *err)
{
    struct tally tally = { .entry = entry,
                           .row = malloc(entry->cols * sizeof *tally.row),
                           .sums = malloc(2 * entry->cols * sizeof *tally.sums) };
    int status = tally.row && tally.sums ? 0 : gk_fail_memory(err);

    for (; !status && tally.slice < entry->slices; tally.slice++) {
        tally.tokens = tally.sums + entry->cols;
        status = write_slice(sum, &tally, put, context, err);
    }
    free(tally.row);
    free(tally.sums);
    return status;
}

int gk_imatrix_sum_write(const struct gk_imatrix_sum *sum, gk_put_fn *put, void *context,
                         struct gk_error *err)
{
    const struct gk_calibration_entry *entry;

    for (size_t i = 0; (entry = gk_calibration_entry(&sum->calibration, i)); i++)
        GK_TRY(write_entry(sum, entry, put, context, err));
    return 0;
}
