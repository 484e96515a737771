#include "format/gguf/write.h"

#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "format/gguf/magic.h"
#include "model/bounds.h"

static void put_u32(struct gk_buffer *out, uint32_t number)
{
    gk_buffer_append(out, &number, sizeof number);
}

static void put_u64(struct gk_buffer *out, uint64_t number)
{
    gk_buffer_append(out, &number, sizeof number);
}

static void put_text(struct gk_buffer *out, struct gk_text text)
{
    put_u64(out, text.size);
    gk_buffer_append(out, text.bytes, text.size);
}

static void put_keys(struct gk_buffer *out, const struct gk_metadata *metadata)
{
    const struct gk_key *key;

    put_u64(out, gk_metadata_count(metadata));
    for (size_t i = 0; (key = gk_metadata_key(metadata, i)); i++) {
        put_text(out, key->name);
        put_u32(out, key->value.type);
        gk_buffer_append(out, key->value.bytes, key->value.size);
    }
}

/* Returns the size of the whole file, or 0 if it is past what a file can have. */
static uint64_t put_header(struct gk_buffer *out, const struct gk_metadata *metadata,
                           struct gk_planned_tensor *tensors, size_t count)
{
    uint64_t alignment = GK_DEFAULT_ALIGNMENT, data_bytes = 0;

    gk_metadata_unsigned(metadata, GK_KEY_ALIGNMENT, &alignment);
    gk_buffer_append(out, GK_MAGIC, strlen(GK_MAGIC));
    put_u32(out, GK_NEWEST_VERSION);
    put_u64(out, count);
    put_keys(out, metadata);
    for (size_t i = 0; i < count; i++) {
        const struct gk_tensor *source = tensors[i].source;

        tensors[i].offset = data_bytes;
        data_bytes += gk_round_up(tensors[i].bytes, alignment);
        if (data_bytes > INT64_MAX / 2)
            return 0;
        put_text(out, tensors[i].name);
        put_u32(out, source->rank);
        gk_buffer_append(out, source->shape, source->rank * sizeof *source->shape);
        put_u32(out, tensors[i].type->id + (tensors[i].layout == GK_LAYOUT_MMQ ? GK_TILED_IDS : 0));
        put_u64(out, tensors[i].offset);
    }

    uint64_t data_start = gk_round_up(out->size, alignment);
    for (size_t i = 0; i < count; i++)
        tensors[i].offset += data_start;
    return data_start + data_bytes;
}

/* We do not write what we would refuse to read. */
static int check_limit(const char *path, uint64_t count, uint64_t limit, const char *what,
                       struct gk_error *err)
{
    if (count <= limit)
        return 0;
    return gk_fail(err, GK_ELIMIT,
                   "%s: would have %" PRIu64 " %s, which exceeds the limit of %" PRIu64
                   "; remove some metadata from the input",
                   path, count, what, limit);
}

int gk_gguf_write(struct gk_buffer *out, const char *path, const struct gk_metadata *metadata,
                  struct gk_planned_tensor *tensors, size_t count, uint64_t *file_bytes, struct gk_error *err)
{
    GK_TRY(check_limit(path, gk_metadata_count(metadata), GK_MAX_KEYS, "keys", err));
    *file_bytes = put_header(out, metadata, tensors, count);
    if (out->failed)
        return gk_fail_memory(err);
    if (!*file_bytes)
        return gk_fail(err, GK_ELIMIT, "%s: would be too large for any file system", path);
    return check_limit(path, out->size, GK_MAX_HEADER_BYTES, "bytes of header", err);
}

int gk_gguf_replace_keys(struct gk_buffer *out, const struct gk_header *header, const uint8_t *bytes,
                         const struct gk_metadata *metadata, struct gk_error *err)
{
    size_t keys_start = strlen(GK_MAGIC) + sizeof(uint32_t) + sizeof(uint64_t);
    size_t table_start = keys_start + sizeof(uint64_t);
    const struct gk_key *key;

    GK_TRY(check_limit(header->file.path, gk_metadata_count(metadata), GK_MAX_KEYS, "keys", err));
    for (size_t i = 0; (key = gk_metadata_key(&header->metadata, i)); i++)
        table_start += sizeof(uint64_t) + key->name.size + sizeof(uint32_t) + key->value.size;
    gk_buffer_append(out, bytes, keys_start);
    put_keys(out, metadata);
    gk_buffer_append(out, bytes + table_start, header->table_end - table_start);
    if (out->failed)
        return gk_fail_memory(err);
    return check_limit(header->file.path, out->size, GK_MAX_HEADER_BYTES, "bytes of header", err);
}
