#include "format/imatrix/sum.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"

int gk_imatrix_compare_files(const struct gk_imatrix *a, const struct gk_imatrix *b)
{
    for (size_t i = 0;; i++) {
        const struct gk_imatrix *first = a ? gk_imatrix_file(a, i) : NULL,
                                *second = b ? gk_imatrix_file(b, i) : NULL;

        if (!first || !second)
            return GK_COMPARE(first != NULL, second != NULL);
        if (first->input.inode != second->input.inode)
            return GK_COMPARE(first->input.inode, second->input.inode);
        if (first->input.device != second->input.device)
            return GK_COMPARE(first->input.device, second->input.device);
    }
}

bool gk_imatrix_has_file(const struct gk_imatrix *imatrix, const struct stat *file)
{
    for (size_t i = 0; gk_imatrix_file(imatrix, i); i++)
        if (gk_input_is(&gk_imatrix_file(imatrix, i)->input, file))
            return true;
    return false;
}

/* Adds the entry OWN of part number FIRST, unless an earlier part has it. A file may have a stack's
 * importances as one long row, so the finest division is kept. */
static int add_entry(struct gk_imatrix *sum, size_t first, const struct gk_imatrix_entry *own,
                     struct gk_error *err)
{
    struct gk_imatrix_entry entry = { .name = own->name, .values = own->values, .counts = 1 };

    for (size_t i = 0; i < sum->part_count; i++) {
        const struct gk_imatrix_entry *other = gk_imatrix_find(sum->parts[i], own->name);

        if (!other)
            continue;
        if (i < first)
            return 0;
        if (other->values != entry.values ||
            (other->counts > 1 && entry.counts > 1 && other->counts != entry.counts))
            return gk_fail(err, GK_EUSAGE,
                           "%s: tensor %s: has another shape than in %s; use only imatrices of one model",
                           sum->parts[i]->input.path, own->name.bytes, sum->parts[first]->input.path);
        entry.counts = GK_MAX(entry.counts, other->counts);
    }

    char *name = malloc(own->name.size + 1);
    if (!name)
        return gk_fail_memory(err);
    entry.name.bytes = memcpy(name, own->name.bytes, own->name.size + 1);
    sum->entries[sum->entry_count++] = entry;
    return 0;
}

static int list_entries(struct gk_imatrix *sum, struct gk_error *err)
{
    size_t most = 1;

    for (size_t i = 0; i < sum->part_count; i++)
        most += sum->parts[i]->entry_count;
    sum->entries = calloc(most, sizeof *sum->entries);
    if (!sum->entries)
        return gk_fail_memory(err);
    for (size_t i = 0; i < sum->part_count; i++)
        for (size_t j = 0; j < sum->parts[i]->entry_count; j++)
            GK_TRY(add_entry(sum, i, &sum->parts[i]->entries[j], err));
    qsort(sum->entries, sum->entry_count, sizeof *sum->entries, gk_imatrix_entry_order);
    return 0;
}

static int add_part(struct gk_imatrix *sum, const char *path, struct gk_error *err)
{
    struct stat file;

    if (sum->part_count && stat(path, &file) == 0 && gk_imatrix_has_file(sum, &file))
        return 0;
    GK_TRY(gk_imatrix_open(path, &sum->parts[sum->part_count], err));

    const struct gk_imatrix *part = sum->parts[sum->part_count++];
    if (!sum->dataset.size)
        gk_buffer_append(&sum->dataset, part->dataset.bytes, part->dataset.size);
    if (sum->digests.size && part->digests.size)
        gk_buffer_append(&sum->digests, " ", 1);
    gk_buffer_append(&sum->digests, part->digests.bytes, part->digests.size);
    sum->chunks += GK_MIN(part->chunks, UINT32_MAX - sum->chunks);
    return sum->dataset.failed || sum->digests.failed ? gk_fail_memory(err) : 0;
}

static int fill(struct gk_imatrix *sum, const char *const *paths, size_t count, struct gk_error *err)
{
    sum->parts = calloc(count, sizeof(void *));
    if (!sum->parts)
        return gk_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        GK_TRY(add_part(sum, paths[i], err));
    GK_TRY(gk_input_init(&sum->input, paths[0], err));
    return list_entries(sum, err);
}

int gk_imatrix_open_sum(const char *const *paths, size_t count, struct gk_imatrix **out, struct gk_error *err)
{
    struct gk_imatrix *sum = calloc(1, sizeof *sum);
    int status = sum ? fill(sum, paths, count, err) : gk_fail_memory(err);

    if (status)
        gk_imatrix_close(sum);
    else
        *out = sum;
    return status;
}
