/* Finding an imatrix's entries, in the GGUF format or the legacy one. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/roles.h"
#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "codec/types.h"
#include "format/gguf/magic.h"
#include "format/imatrix/imatrix.h"
#include "format/imatrix/keys.h"
#include "format/unwrap.h"
#include "model/bounds.h"
#include "model/download.h"
#include "model/model.h"

/* Appends ENTRY under a copy of its name. The caller has made room. */
static int add_entry(struct gk_imatrix *imatrix, struct gk_imatrix_entry entry, struct gk_error *err)
{
    char *name = calloc(entry.name.size + 1, 1);

    if (!name)
        return gk_fail_memory(err);
    entry.name.bytes = memcpy(name, entry.name.bytes, entry.name.size);
    imatrix->entries[imatrix->entry_count++] = entry;
    return 0;
}

/* GGUF: an entry is the tensors NAME.in_sum2 and NAME.counts. */

static int find_half(const struct gk_model *file, struct gk_text name, const char *suffix,
                     const struct gk_tensor **out, struct gk_error *err)
{
    char full[GK_MAX_NAME_BYTES + sizeof GK_SUMS];

    snprintf(full, sizeof full, "%.*s%s", (int)name.size, name.bytes, suffix);
    *out = gk_model_find_tensor(file, full);
    if (*out && (*out)->type_id == GK_TYPE_F32 && (*out)->weights)
        return 0;
    return gk_fail(err, GK_EFORMAT, "%s: tensor %s: %s; make the imatrix again", gk_model_file(file, 0)->path,
                   full, *out ? "does not hold F32 values" : "is missing");
}

static int add_pair(struct gk_imatrix *imatrix, const struct gk_model *file, const struct gk_tensor *half,
                    struct gk_error *err)
{
    bool is_sums = gk_text_ends_with(half->name, GK_SUMS);
    const struct gk_tensor *sums, *counts;

    if (!is_sums && !gk_text_ends_with(half->name, GK_COUNTS))
        return 0;

    struct gk_text name = { half->name.bytes, half->name.size - strlen(is_sums ? GK_SUMS : GK_COUNTS) };
    GK_TRY(find_half(file, name, GK_SUMS, &sums, err));
    GK_TRY(find_half(file, name, GK_COUNTS, &counts, err));
    if (counts->weights != sums->rows)
        return gk_fail(err, GK_EFORMAT,
                       "%s: tensor %s: has %" PRIu64 " counts for %" PRIu64 " rows; make the imatrix again",
                       imatrix->input.path, counts->name.bytes, counts->weights, sums->rows);
    if (!is_sums)
        return 0;
    return add_entry(imatrix,
                     (struct gk_imatrix_entry){ .name = name,
                                                .values = sums->weights,
                                                .offset = sums->offset,
                                                .counts = counts->weights,
                                                .counts_offset = counts->offset },
                     err);
}

static void read_provenance(struct gk_imatrix *imatrix, const struct gk_metadata *metadata)
{
    const struct gk_key *key = gk_metadata_find(metadata, GK_KEY_DATASETS);
    struct gk_array datasets;
    struct gk_value first;
    struct gk_text name, digests = gk_metadata_text(metadata, GK_KEY_TEXT_DIGESTS);
    uint64_t chunks;

    gk_buffer_append(&imatrix->digests, digests.bytes, digests.size);
    if (key && gk_value_array(key->value, &datasets) && gk_array_next(&datasets, &first) &&
        gk_value_text(first, &name))
        gk_buffer_append(&imatrix->dataset, name.bytes, name.size);
    if (gk_metadata_unsigned(metadata, GK_KEY_CHUNK_COUNT, &chunks) && chunks <= UINT32_MAX)
        imatrix->chunks = (uint32_t)chunks;
}

static int read_pairs(struct gk_imatrix *imatrix, const struct gk_model *file, struct gk_error *err)
{
    imatrix->big_endian = gk_model_file(file, 0)->big_endian;
    imatrix->entries = calloc(file->tensor_count + 1, sizeof *imatrix->entries);
    if (!imatrix->entries)
        return gk_fail_memory(err);
    for (size_t i = 0; i < file->tensor_count; i++)
        GK_TRY(add_pair(imatrix, file, file->tensors[i], err));
    if (!imatrix->entry_count || file->shard_count > 1)
        return gk_fail(
            err, GK_EFORMAT, "%s: is not an imatrix: %s; name a file from gguf-calibrate or llama-imatrix",
            imatrix->input.path,
            imatrix->entry_count ? "it is split into shards" : "no tensor's name ends in " GK_SUMS);
    read_provenance(imatrix, gk_model_metadata(file));
    return 0;
}

static int read_gguf(struct gk_imatrix *imatrix, struct gk_error *err)
{
    GK_TRY(gk_model_open(&(const char *){ imatrix->input.path }, 1, &imatrix->gguf, err));
    GK_TRY(read_pairs(imatrix, imatrix->gguf, err));
    return gk_model_check_source(imatrix->gguf, err);
}

/* Legacy: a count of entries; for each a name, its calls and its values; perhaps chunks and a dataset. */

struct cursor {
    const struct gk_input *input;
    struct gk_reader reader;
    uint64_t position;
};

static int refuse_legacy(const struct cursor *at, const char *why, struct gk_error *err)
{
    return gk_fail(err, GK_EFORMAT,
                   "%s: is not an imatrix, or is a damaged one: %s at byte %" PRIu64
                   "; name a file from gguf-calibrate or llama-imatrix",
                   at->input->path, why, at->position);
}

/* Skips the bytes if OUT is NULL. */
static int take(struct cursor *at, void *out, uint64_t size, struct gk_error *err)
{
    if (size > at->input->bytes - at->position)
        return refuse_legacy(at, "it is truncated in the field", err);
    if (out)
        GK_TRY(gk_read(&at->reader, at->input, at->position, out, size, err));
    at->position += size;
    return 0;
}

static int take_count(struct cursor *at, uint32_t least, uint64_t most, uint32_t *out, struct gk_error *err)
{
    GK_TRY(take(at, out, sizeof *out, err));
    return *out >= least && *out <= most ? 0 : refuse_legacy(at, "an impossible count ends", err);
}

static int take_entry(struct gk_imatrix *imatrix, struct cursor *at, struct gk_error *err)
{
    char name[GK_MAX_NAME_BYTES];
    uint32_t name_size, values;
    int32_t calls;

    GK_TRY(take_count(at, 1, sizeof name, &name_size, err));
    GK_TRY(take(at, name, name_size, err));
    GK_TRY(take(at, &calls, sizeof calls, err));
    GK_TRY(take_count(at, 1, INT32_MAX, &values, err));

    struct gk_imatrix_entry entry = {
        .name = { name, name_size }, .values = values, .offset = at->position, .calls = calls
    };
    GK_TRY(take(at, NULL, values * sizeof(float), err));
    return add_entry(imatrix, entry, err);
}

static int read_legacy(struct gk_imatrix *imatrix, struct cursor *at, struct gk_error *err)
{
    char dataset[PATH_MAX];
    uint32_t count, dataset_size;

    imatrix->legacy = true;
    GK_TRY(take_count(at, 1, GK_MAX_TENSORS, &count, err));
    imatrix->entries = calloc(count, sizeof *imatrix->entries);
    if (!imatrix->entries)
        return gk_fail_memory(err);
    for (uint32_t i = 0; i < count; i++)
        GK_TRY(take_entry(imatrix, at, err));
    if (at->position == at->input->bytes)
        return 0;
    GK_TRY(take_count(at, 0, INT32_MAX, &imatrix->chunks, err));
    GK_TRY(take_count(at, 0, sizeof dataset, &dataset_size, err));
    GK_TRY(take(at, dataset, dataset_size, err));
    gk_buffer_append(&imatrix->dataset, dataset, dataset_size);
    return 0;
}

static int by_name_then_offset(const void *a, const void *b)
{
    const struct gk_imatrix_entry *first = a, *second = b;
    int order = gk_imatrix_entry_order(a, b);

    return order ? order : GK_COMPARE(first->offset, second->offset);
}

/* Of entries with one name, the last in the file counts. */
static void index_entries(struct gk_imatrix *imatrix)
{
    struct gk_imatrix_entry *entries = imatrix->entries;
    size_t kept = 0;

    qsort(entries, imatrix->entry_count, sizeof *entries, by_name_then_offset);
    for (size_t i = 0; i < imatrix->entry_count; i++) {
        if (i + 1 < imatrix->entry_count && gk_imatrix_entry_order(&entries[i], &entries[i + 1]) == 0)
            free((void *)entries[i].name.bytes);
        else
            entries[kept++] = entries[i];
    }
    imatrix->entry_count = kept;
}

static int read_table(struct gk_imatrix *imatrix, struct cursor *at, struct gk_error *err)
{
    char magic[sizeof GK_MAGIC - 1];

    GK_TRY(take(at, magic, sizeof magic, err));
    at->position = 0;

    int status =
        memcmp(magic, GK_MAGIC, sizeof magic) == 0 ? read_gguf(imatrix, err) : read_legacy(imatrix, at, err);
    /* The legacy format has no magic, so its count may look like one. */
    if (status && gk_is_compressed((struct gk_text){ magic, sizeof magic }))
        return gk_fail(err, GK_EFORMAT, "%s: is compressed; unpack the imatrix first", imatrix->input.path);
    GK_TRY(status);
    index_entries(imatrix);
    return imatrix->dataset.failed || imatrix->digests.failed ? gk_fail_memory(err) : 0;
}

int gk_imatrix_open(const char *path, struct gk_imatrix **out, struct gk_error *err)
{
    struct gk_imatrix *imatrix = calloc(1, sizeof *imatrix);

    if (!imatrix)
        return gk_fail_memory(err);

    struct cursor at = { .input = &imatrix->input };
    int status = gk_input_init(&imatrix->input, path, err);
    if (!status)
        status = read_table(imatrix, &at, err);
    gk_reader_close(&at.reader);
    if (status)
        gk_imatrix_close(imatrix);
    else
        *out = imatrix;
    return status;
}

static void free_imatrix(struct gk_imatrix *imatrix)
{
    for (size_t i = 0; i < imatrix->entry_count; i++) {
        free((void *)imatrix->entries[i].name.bytes);
        free(imatrix->entries[i].divisors);
    }
    free(imatrix->entries);
    gk_model_close(imatrix->gguf);
    gk_buffer_free(&imatrix->dataset);
    gk_input_free(&imatrix->input);
    gk_buffer_free(&imatrix->digests);
    free(imatrix->parts);
    free(imatrix);
}

void gk_imatrix_close(struct gk_imatrix *imatrix)
{
    if (!imatrix)
        return;
    for (size_t i = 0; i < imatrix->part_count; i++)
        free_imatrix(imatrix->parts[i]);
    free_imatrix(imatrix);
}

struct gk_imatrix_entry *gk_imatrix_entry_for(const struct gk_imatrix *imatrix,
                                              const struct gk_tensor *tensor)
{
    struct gk_imatrix_entry *entry = gk_imatrix_find(imatrix, tensor->name);
    const char *part = gk_name_in_layer(tensor->name), *other;
    char name[2 * GK_MAX_NAME_BYTES];

    for (size_t i = 0; !entry && (other = gk_sharing_input(part, i)); i++) {
        snprintf(name, sizeof name, "%.*s%s", (int)(part - tensor->name.bytes), tensor->name.bytes, other);
        entry = gk_imatrix_find(imatrix, gk_text_of(name));
        if (entry && !gk_imatrix_fits(entry, tensor))
            entry = NULL;
    }
    return entry;
}
