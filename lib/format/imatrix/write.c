#include "format/imatrix/write.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "codec/types.h"
#include "format/gguf/write.h"
#include "format/imatrix/keys.h"

#define MOST_TENSORS_AN_ENTRY 4

struct table {
    struct gk_metadata keys;
    struct gk_buffer names; /* char * */
    struct gk_tensor *shapes;
    struct gk_planned_tensor *tensors;
    uint64_t **places; /* to be told the tensors' offsets */
    size_t count;
};

struct gk_calibration_entry *gk_calibration_entry(const struct gk_calibration *calibration, size_t index)
{
    struct gk_calibration_entry *entries = (struct gk_calibration_entry *)calibration->entries.bytes;

    return index < calibration->entries.size / sizeof *entries ? entries + index : NULL;
}

static int set_text(struct table *table, const char *key, struct gk_text text, struct gk_error *err)
{
    return gk_metadata_set(&table->keys, key, GK_VALUE_STRING, text.bytes, text.size, err);
}

static int set_strings(struct table *table, const char *key, const struct gk_buffer *strings,
                       struct gk_error *err)
{
    struct gk_buffer encoded = { 0 };
    const char *string;

    gk_buffer_append(&encoded, key, strlen(key) + 1);
    gk_buffer_append(&encoded, &(uint32_t){ GK_VALUE_STRING }, sizeof(uint32_t));
    gk_buffer_append(&encoded, &(uint64_t){ strings->size / sizeof string }, sizeof(uint64_t));
    for (size_t i = 0; (string = gk_string_at(strings, i)); i++) {
        gk_buffer_append(&encoded, &(uint64_t){ strlen(string) }, sizeof(uint64_t));
        gk_buffer_append(&encoded, string, strlen(string));
    }
    return gk_metadata_adopt(&table->keys, &encoded, strlen(key), GK_VALUE_ARRAY, err);
}

static int add_keys(struct table *table, const struct gk_calibration *calibration, struct gk_error *err)
{
    struct gk_text digests = { (const char *)calibration->digests.bytes, calibration->digests.size };

    GK_TRY(set_text(table, "general.type", gk_text_of("imatrix"), err));
    GK_TRY(set_strings(table, GK_KEY_DATASETS, &calibration->datasets, err));
    GK_TRY(gk_metadata_set_u32(&table->keys, GK_KEY_CHUNK_COUNT, calibration->chunks, err));
    GK_TRY(gk_metadata_set_u32(&table->keys, GK_KEY_CHUNK_SIZE, calibration->chunk_size, err));
    GK_TRY(gk_metadata_set_u32(&table->keys, GK_KEY_CALIBRATION_VERSION, GK_CALIBRATION_VERSION, err));
    if (digests.size)
        GK_TRY(set_text(table, GK_KEY_TEXT_DIGESTS, digests, err));
    return calibration->unreached.size ? set_strings(table, GK_KEY_UNREACHED, &calibration->unreached, err)
                                       : 0;
}

/* NULL if memory ran out. */
static const char *join(struct table *table, const char *start, const char *end)
{
    struct gk_error ignored;
    char *name;

    return asprintf(&name, "%s%s", start, end) < 0 || gk_keep_string(&table->names, name, &ignored) ? NULL
                                                                                                    : name;
}

static int add_tensor(struct table *table, const char *name, uint32_t type_id, const uint64_t shape[3],
                      uint64_t *place, struct gk_error *err)
{
    const struct gk_type *type = gk_type_by_id(type_id);
    struct gk_tensor *source = &table->shapes[table->count];

    if (!name)
        return gk_fail_memory(err);
    source->rank = shape[2] > 1 ? 3 : shape[1] > 1 ? 2 : 1;
    memcpy(source->shape, shape, 3 * sizeof *shape);
    table->places[table->count] = place;
    table->tensors[table->count++] =
        (struct gk_planned_tensor){ .name = gk_text_of(name),
                                    .source = source,
                                    .type = type,
                                    .bytes = gk_row_bytes(type, shape[0]) * shape[1] * shape[2] };
    return 0;
}

static int add_entry(struct table *table, struct gk_calibration_entry *entry, struct gk_error *err)
{
    const char *name = entry->name;

    GK_TRY(add_tensor(table, join(table, name, GK_SUMS), GK_TYPE_F32,
                      (uint64_t[]){ entry->cols, entry->slices, 1 }, &entry->sums_at, err));
    GK_TRY(add_tensor(table, join(table, name, GK_COUNTS), GK_TYPE_F32, (uint64_t[]){ 1, entry->slices, 1 },
                      &entry->counts_at, err));
    if (entry->same_input) {
        const char *key = join(table, GK_KEY_SAME_INPUT, name);

        return key ? set_text(table, key, gk_text_of(entry->same_input), err) : gk_fail_memory(err);
    }
    if (!entry->rank)
        return 0;
    GK_TRY(add_tensor(table, join(table, name, GK_VECTORS), GK_TYPE_F16,
                      (uint64_t[]){ entry->cols, entry->rank, entry->summaries }, &entry->vectors_at, err));
    return add_tensor(table, join(table, name, GK_VECTOR_COUNTS), GK_TYPE_F32,
                      (uint64_t[]){ 1, entry->summaries, 1 }, &entry->vector_counts_at, err);
}

static int fill_table(struct table *table, struct gk_calibration *calibration, struct gk_error *err)
{
    struct gk_calibration_entry *entry;

    if (!table->shapes || !table->tensors || !table->places || calibration->entries.failed ||
        calibration->digests.failed)
        return gk_fail_memory(err);
    GK_TRY(add_keys(table, calibration, err));
    for (size_t i = 0; (entry = gk_calibration_entry(calibration, i)); i++)
        GK_TRY(add_entry(table, entry, err));
    GK_TRY(gk_gguf_write(&calibration->header, "the calibration", &table->keys, table->tensors, table->count,
                         &calibration->bytes, err));
    for (size_t i = 0; i < table->count; i++)
        *table->places[i] = table->tensors[i].offset;
    return calibration->header.failed ? gk_fail_memory(err) : 0;
}

int gk_calibration_lay_out(struct gk_calibration *calibration, struct gk_error *err)
{
    size_t most = MOST_TENSORS_AN_ENTRY * calibration->entries.size / sizeof(struct gk_calibration_entry) + 1;
    struct table table = { .shapes = calloc(most, sizeof *table.shapes),
                           .tensors = calloc(most, sizeof *table.tensors),
                           .places = calloc(most, sizeof *table.places) };
    int status = fill_table(&table, calibration, err);

    gk_metadata_free(&table.keys);
    gk_free_strings(&table.names);
    free(table.shapes);
    free(table.tensors);
    free(table.places);
    return status;
}

void gk_calibration_free(struct gk_calibration *calibration)
{
    gk_buffer_free(&calibration->entries);
    gk_free_strings(&calibration->datasets);
    gk_free_strings(&calibration->unreached);
    gk_buffer_free(&calibration->digests);
    gk_buffer_free(&calibration->header);
}
